/* account.h: whether memory may be taken, and what programs are told is left. Any thread may call.
 *
 * Memory is charged before the driver is asked for it, and given back after the driver has freed it:
 *
 *     if (!tess_take(gpu, bytes))
 *         return CU_OUT_OF_MEMORY;
 *     TESS_PATIENTLY(result, gpu, bytes, REAL(cuMemAlloc_v2)(address, bytes));
 *     if (result != CU_OK)
 *         tess_give(gpu, bytes);
 */
#pragma once

#include "limit/gpus.h"

/* Before it refuses, it rereads the limit, forgets dead processes and trims this one's pools. For
 * bytes that the limit file says are lent out, it asks, and may wait. */
bool tess_take(struct tess_gpu *gpu, uint64_t bytes);
bool tess_try_take(struct tess_gpu *gpu, uint64_t bytes); /* with none of that, and no refusal is counted */
void tess_count_refusal(struct tess_gpu *gpu);
void tess_give(struct tess_gpu *gpu, uint64_t bytes);

/* Managed memory, by the limit file's policy, which may make the charge 0. */
bool tess_take_managed(struct tess_gpu *gpu, uint64_t *bytes);

/* Sizes that overflow become one that is sure to be refused. */
static inline uint64_t tess_times(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* For memory that the driver has already taken. Then tess_take() of 0 tells whether it may be kept. */
void tess_take_regardless(struct tess_gpu *gpu, uint64_t bytes);

/* A zeroed value has not begun. */
struct tess_wait {
    uint64_t uncharged; /* what the call needs but is not charged for between tries */
    int64_t deadline;
    int64_t wanted;
};

/* True if a call that had this result should be made again: the card is full although the limit's processes
 * are within their request, so someone who has borrowed is about to be stopped. Call it until it gives false.
 */
bool tess_wait_for_card(struct tess_wait *wait, struct tess_gpu *gpu, uint64_t bytes, cu_result result);

#define TESS_PATIENTLY(result, gpu, bytes, call)                         \
    do {                                                                 \
        struct tess_wait patience = { 0 };                               \
        do                                                               \
            (result) = (call);                                           \
        while (tess_wait_for_card(&patience, (gpu), (bytes), (result))); \
    } while (0)

/* The GPU as it should look. used + free <= total. */
struct tess_view {
    uint64_t total, used, free;
};

/* From the card's usable and free memory. False if the GPU has no limit, and the driver's answer stands. */
bool tess_view(struct tess_gpu *gpu, uint64_t card_total, uint64_t card_free, struct tess_view *view);
