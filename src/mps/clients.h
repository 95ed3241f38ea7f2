/* clients.h: finding MPS's clients, and ending the GPU work of some. */
#pragma once

#include "mps/call.h"

struct tess_mps_roll;

/* The control must outlive the roll. Of `pids`, which are copied, those that are clients are ended. done()
 * gets the number of clients found, and then the roll is gone. Its failure means that MPS could not be asked.
 */
struct tess_mps_roll_options {
    const struct tess_mps_control *control;
    int64_t timeout; /* for each command */
    const int32_t *pids;
    size_t pid_count;
    void (*done)(void *context, size_t clients, const struct tess_error *failure);
    void *context;
};

struct tess_mps_roll *tess_mps_roll_start(struct event_base *loop,
                                          const struct tess_mps_roll_options *options);
void tess_mps_roll_cancel(struct tess_mps_roll *roll); /* calls nothing; accepts NULL */
