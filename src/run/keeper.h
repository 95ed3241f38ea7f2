/* keeper.h: the command's parent, and the owner of the limit's folder.
 *
 * It adopts every orphan, so it knows when the last descendant has ended, and only then removes the folder.
 * It lives in a session of its own with none of the caller's descriptors, so nobody waits for it and no
 * signal to the job ends it. If the front process dies first, it kills the command. */
#pragma once

#include <signal.h>

#include "gpu/limit_files.h"

struct tess_job {
    char **command; /* the tail of the program's own arguments */
    const char *preload;
    const struct tess_limits *limits;
};

/* The signal state that the command must start with. */
struct tess_inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

struct tess_keeper_report {
    enum {
        TESS_NOT_STARTED,
        TESS_STARTED,
        TESS_STOPPED,
        TESS_ENDED,
    } event;
    pid_t command;
    int wait_status;
    bool is_last; /* the keeper is about to exit */
    struct tess_error err;
};

/* Call in a new child, with every signal blocked. It sends reports on the channel, and passes each int that
 * it receives to the command as a signal. The command starts once nobody has the gate's writing end open. */
_Noreturn void tess_keeper_main(const struct tess_job *job, const struct tess_inheritance *inheritance,
                                int channel, const int gate[2]);
