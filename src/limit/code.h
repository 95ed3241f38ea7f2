/* code.h: calls that take device memory without saying how much. The context's charge stands for it. They are
 * wrapped only so that, within the request, they wait for a full card as allocations do. */
#pragma once

#include "limit/account.h"

/* tess_wait_for_card() on the thread's GPU, if it has one. */
bool tess_wait_to_load(struct tess_wait *wait, cu_result result);

#define TESS_LOAD_PATIENTLY(result, call)               \
    do {                                                \
        struct tess_wait patience = { 0 };              \
        do                                              \
            (result) = (call);                          \
        while (tess_wait_to_load(&patience, (result))); \
    } while (0)
