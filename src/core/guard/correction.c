/* The library charges a fixed guess for each context, and nothing for code. The gap between NVML's figure and
 * the ledger's is what that misses, plus whatever was allocated or freed between the two readings. So a gap
 * is believed only once samples agree on it, and it takes more of them for a guest whose gap comes and goes.
 */
#include <stdlib.h>

#include "base/macros.h"
#include "core/guard/parts.h"

enum {
    DOUBTS_PER_FALL = 4,
    MOST_DOUBTS = 16,
};

static int64_t whole_mib_above(int64_t bytes)
{
    int64_t towards_zero = bytes / TESS_GUARD_MIB * TESS_GUARD_MIB;
    return towards_zero < bytes ? towards_zero + TESS_GUARD_MIB : towards_zero;
}

static void weigh(struct tess_guest_history *history, int64_t gap)
{
    if (llabs(gap - history->gap) < TESS_GUARD_NOISE) {
        history->agreements = TESS_MIN(history->agreements + 1, MOST_DOUBTS + 2);
    } else {
        /* Loading code only widens the gap. */
        if (history->agreements > 0 && gap < history->gap)
            history->doubts = TESS_MIN(history->doubts + DOUBTS_PER_FALL, MOST_DOUBTS);
        history->gap = gap;
        history->agreements = 1;
    }
    if (history->agreements >= history->doubts + 2 && llabs(gap - history->settled_gap) >= TESS_GUARD_NOISE)
        history->settled_gap = whole_mib_above(gap);
}

void tess_guard_correct(const struct tess_guard_rules *rules, struct tess_guest *guest, bool regular)
{
    struct tess_guest_history *history = &guest->history;
    if (!tess_guest_is_known(guest)) {
        history->agreements = 0;
        return;
    }
    int64_t gap = guest->used - guest->held;
    if (guest->processes != history->processes)
        history->agreements = history->doubts = 0;
    if (guest->processes < history->processes) /* their contexts have gone with them */
        history->settled_gap = TESS_MIN(history->settled_gap, whole_mib_above(TESS_MAX(gap, 0)));

    if (guest->processes == 0)
        history->settled_gap = 0;
    else if (guest->strikes > 0 && gap >= history->settled_gap + TESS_GUARD_NOISE)
        history->settled_gap = whole_mib_above(gap); /* there is no time to wait for agreement */
    else if (regular && guest->wanted == 0)          /* what it waits for is charged already */
        weigh(history, gap);

    /* Managed memory is charged though NVML may not see it, so only the charge for contexts is handed back.
     */
    int64_t contexts = rules->context_bytes * TESS_MIN(guest->holders, guest->processes);
    guest->correction = TESS_MAX(history->settled_gap, -contexts);
}
