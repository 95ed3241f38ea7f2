/* rig.h: one simulated card, much larger than the one limit on it, in a folder that is removed at exit. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "board.h"

#define HANG_AFTER (60 * TESS_SECOND)

/* Finds the library, the card and the worker from this program's own place in the build folder. */
void rig_set_up(void);
void rig_cut_lifeline(void);

/* Starts kill-worker under the limit. Both arguments may be NULL. */
pid_t rig_start_worker(const char *seat, const char *seed);

/* Asks the card for "used" or "peak" bytes, from a process with no limiter. The answer must be collected. */
struct rig_question {
    pid_t asker;
    int output;
};
struct rig_question rig_ask_card(const char *question);
bool rig_is_answered(struct rig_question question, int64_t patience);
int64_t rig_answer(struct rig_question question);

/* All that the ledger shows as claimed, held or wanted, read from the file without the library's help. */
uint64_t rig_ledger_bytes(void);
