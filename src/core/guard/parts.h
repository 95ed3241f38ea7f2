/* parts.h: what the guard's own files share. Each step sees the new sample in the guests' figures, and the
 * one before in their history. */
#pragma once

#include "core/guard.h"

#define TESS_GUARD_MIB (INT64_C(1) << 20)

/* A difference between NVML and a ledger that is put down to the driver's rounding. */
#define TESS_GUARD_NOISE (8 * TESS_GUARD_MIB)

/* Regular samples with figures missing, after which the last known ones are no longer relied on. */
#define TESS_GUARD_BLIND_SAMPLES 2

static inline bool tess_guest_is_known(const struct tess_guest *guest)
{
    return guest->used >= 0;
}

static inline bool tess_guest_is_leaving(const struct tess_guest *guest)
{
    return guest->is_stopping || guest->verdict == TESS_GUARD_OVERRUN ||
           guest->verdict == TESS_GUARD_CALLED_BACK;
}

/* Memory in use that is in no guest's figure. */
struct tess_unlisted {
    int64_t bytes;
    int64_t in_flight; /* the part that is new, and so may be a process's that has just ended */
};

void tess_guard_correct(const struct tess_guard_rules *rules, struct tess_guest *guest, bool regular);

/* Names the borrowers to stop, and sets what is kept for each caller. */
void tess_guard_answer_calls(const struct tess_guard_rules *rules, const struct tess_guarded_card *card,
                             struct tess_unlisted unlisted, int64_t now);

void tess_guard_set_loans(const struct tess_guarded_card *card, bool regular);
