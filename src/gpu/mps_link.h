/* mps_link.h: the agent's line to `tessera mps`, which runs apart so that MPS outlives any agent.
 *
 * It connects, and connects again, by itself. Nothing here blocks. Callbacks come from the loop, and none may
 * free the link. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "gpu/edits.h"
#include "gpu/mps_uses.h"

#define TESS_MPS_SOCKET "mps.sock" /* in the run folder that the two share */

struct tess_mps_link;

struct tess_mps_status {
    int protocol;        /* 2 or 3; 0 while the supervisor cannot be reached or has no driver */
    bool running;        /* or starting, or stopping: something of it may hold the driver */
    uint64_t restarts;   /* after failures */
    const char *problem; /* why it does not run although wanted, or why the protocol is 0; else NULL */
};

/* changed() is called when the status, or what is served, has changed. */
struct tess_mps_link *tess_mps_link_new(struct event_base *loop, const char *socket_path,
                                        void (*changed)(void *context), void *context);
void tess_mps_link_free(struct tess_mps_link *link); /* MPS runs on; calls nothing; accepts NULL */

struct tess_mps_status tess_mps_link_status(const struct tess_mps_link *link); /* until the loop turns */

/* Every use that is needed now; repeats are fine, and so is saying the same again. With none, MPS is stopped:
 * after it has been idle for a while, or at once and whatever its clients if `release_driver`. Until this is
 * first called the supervisor carries on as it was. */
void tess_mps_link_want(struct tess_mps_link *link, const struct tess_mps_use *uses, size_t count,
                        bool release_driver);

/* It is among those wanted, and a client of that kind could connect now. */
bool tess_mps_link_serves(const struct tess_mps_link *link, struct tess_mps_use use);

/* Adds the mount and the variables, and makes the mount's source if MPS has not yet. Fails with the cause if
 * the protocol is unknown or has no such use. */
int tess_mps_link_add_edits(const struct tess_mps_link *link, struct tess_mps_use use,
                            struct tess_edits *edits, struct tess_error *err);

/* Ends those processes' GPU work, so that killing them cannot fault their neighbours. done(), unless it is
 * NULL, is always called once, within two seconds. */
void tess_mps_link_end_clients(struct tess_mps_link *link, const int32_t *pids, size_t count,
                               void (*done)(void *context), void *context);
