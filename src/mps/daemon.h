/* daemon.h: the processes of one run of MPS. They outlive a supervisor that is killed, so they are recorded
 * in a file, and known by more than a pid. */
#pragma once

#include "mps/control.h"

struct tess_mps_daemon {
    pid_t pid;
    uint64_t birth; /* in the kernel's ticks since boot */
    int protocol;
    struct tess_mps_uses capped; /* protocol 3's namespaces that exist and have their cap */
};

/* Starts it, with the record written first. Set `capped` beforehand. */
int tess_mps_daemon_start(struct tess_mps_daemon *daemon, const struct tess_mps_control *control, int way,
                          const char *record, struct tess_error *err);

int tess_mps_daemon_save(const struct tess_mps_daemon *daemon, const char *record, struct tess_error *err);
bool tess_mps_daemon_load(struct tess_mps_daemon *daemon, const char *record);

/* 0 while it lives; else a failure that says how it ended. */
int tess_mps_daemon_check(const struct tess_mps_daemon *daemon, struct tess_error *err);

/* Sends SIGKILL to it and its servers. True once there are none. */
bool tess_mps_daemon_kill(const struct tess_mps_daemon *daemon);
