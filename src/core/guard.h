/* guard.h: keeps the containers on one card to their memory. It corrects what the library charges, lends what
 * is idle, calls it back, and names those that must be stopped. Sizes are bytes, times microseconds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TESS_GUARD_UNKNOWN INT64_C(-1)

struct tess_guard_rules {
    int64_t margin;        /* by which a container must be over its limit, */
    int strikes;           /* in this many samples in a row */
    int64_t context_bytes; /* what the library charges for a context */
};

enum tess_guard_verdict {
    TESS_GUARD_FINE,
    TESS_GUARD_OVERRUN,     /* stop it: it is over its limit */
    TESS_GUARD_CALLED_BACK, /* stop it: `caller` needs what it borrowed */
    TESS_GUARD_TAKEN_BACK,  /* the driver has ended a process of it for a neighbour's sake; only report it */
};

/* What the guard remembers of a guest between samples. */
struct tess_guest_history {
    bool is_sampled;
    int64_t used; /* in the sample before */
    int32_t processes;
    int64_t last_known_used;

    int64_t gap, settled_gap; /* NVML's figure less the ledger's */
    int agreements, doubts;

    bool is_calling;
    int64_t called_at, next_sample_at;
    int64_t unhindered_since; /* the card has seemed to have room for its call; or 0 */
    int64_t kept, kept_until; /* room that is not lent because it has called for it */
    bool may_proceed;         /* that room is free now */
    bool has_had_its_chance;  /* and has long been */
    int generous_samples;     /* in a row, in which lent_out was higher than it need be */

    /* Of the card, and so the same in all its guests. */
    struct tess_card_history {
        int64_t free;
        int64_t strangers;         /* memory that has for some time been no guest's */
        int64_t unexplained_since; /* there has been more than that; or 0 */
        int blind_samples;
    } card;
};

/* One container on the card. Start it with tess_guest_init() and keep it between samples. */
struct tess_guest {
    /* From the grant. A container that is on the card without one has all three at 0. */
    int64_t request, limit;
    int64_t ceiling; /* what it is stopped for passing: the limit, or the earlier one while it shrinks */
    bool may_borrow;
    bool may_be_stopped;
    bool is_stopping;      /* its memory is about to come back */
    bool has_driver_limit; /* so the driver, not the library, would be the first to find the card full */

    /* From NVML, before each sample is judged. */
    int64_t used; /* or TESS_GUARD_UNKNOWN */
    int32_t processes;

    /* From its ledger, so it may be lying. */
    int64_t held, wanted;
    int32_t holders;

    /* For its limit file. */
    int64_t allowed;    /* from the request to the limit */
    int64_t correction; /* to add to what the library has charged */
    int64_t lent_out;   /* the top of its request that it must ask for before the driver is tried */

    /* The outcome of the latest judgement. */
    enum tess_guard_verdict verdict;
    const struct tess_guest *caller;

    /* The guard's own. */
    int strikes;
    struct tess_guest_history history;
};

struct tess_guarded_card {
    int64_t capacity; /* without what the driver reserves */
    int64_t free;     /* from NVML, or TESS_GUARD_UNKNOWN */
    struct tess_guest *const *guests;
    size_t guest_count;
};

/* It holds nothing yet, may borrow up to its limit, and may be stopped. */
struct tess_guest tess_guest_init(int64_t request, int64_t limit);

/* Sets `allowed` and `lent_out` alone, from the figures that the guests last had: for when one has come, gone
 * or been resized between samples. A free of TESS_GUARD_UNKNOWN lends nothing new. */
void tess_guard_lend(const struct tess_guarded_card *card);

/* Judges a new sample, and lends. Samples may come at any pace: strikes are counted only for a `regular` one,
 * so that a neighbour's call-backs cannot hurry a verdict. Read the ledgers after NVML has answered. */
void tess_guard_judge(const struct tess_guard_rules *rules, const struct tess_guarded_card *card,
                      bool regular, int64_t now);

/* Whether the guest's `wanted` is a call that a sample taken now could answer. */
bool tess_guard_is_calling(const struct tess_guest *guest, int64_t now);
