/* call.h: one command to MPS, on the loop. */
#pragma once

#include "base/loop.h"
#include "mps/control.h"

/* Its owner must not move. Fill in the first five members and zero the rest. */
struct tess_mps_call {
    struct event_base *loop;
    const struct tess_mps_control *control;
    int64_t timeout;
    void (*done)(void *context, const char *output, const struct tess_error *failure);
    void *context;

    bool is_busy;
    struct tess_mps_command command;
    pid_t pid;
    int output;
    int64_t started;
    struct tess_error failure;
    struct tess_timer timer;
};

/* done() comes from the loop, and may start the call again or free its owner. */
void tess_mps_call_start(struct tess_mps_call *call, struct tess_mps_command command);
void tess_mps_call_cancel(struct tess_mps_call *call); /* calls nothing; an idle call is fine */
