/* service_state.h: what service.c, which starts and stops MPS, shares with upkeep.c, which tends it
 * meanwhile. */
#pragma once

#include "base/backoff.h"
#include "base/clock.h"
#include "gpu/nvml_worker.h"
#include "mps/daemon.h"
#include "mps/service.h"

#define TESS_MPS_SOON (50 * TESS_MILLISECOND)

enum tess_mps_phase {
    TESS_MPS_IDLE,
    TESS_MPS_PROBING, /* NVML is asked for the driver's version */
    TESS_MPS_STARTING,
    TESS_MPS_RUNNING,
    TESS_MPS_QUITTING,
    TESS_MPS_KILLING,
};

struct tess_mps_service {
    struct event_base *loop;
    const struct tess_mps_options *options;
    void (*stepped)(void *context);
    void *context;
    char *record, *library_folder;
    struct tess_timer step;

    struct tess_mps_wish wish;
    int64_t unwanted_since;
    int farewells;

    enum tess_mps_phase phase;
    int64_t phase_since;
    int protocol;              /* 0: not known */
    struct tess_error problem; /* its code is 0 if there is none */
    struct tess_backoff backoff;
    int64_t retry_at;
    uint64_t restarts;

    struct tess_nvml_worker *probe;
    int probed; /* the protocol, -1 after a failure, 0 until then */

    struct tess_mps_control control;
    struct tess_mps_daemon daemon;
    int way;
    struct tess_mps_call call; /* for a namespace, or to quit */

    struct tess_mps_upkeep {
        struct tess_mps_roll *roll;
        bool has_answered;
        int missed; /* checks in a row */
        struct tess_error miss;
        int64_t checked_at; /* when the last check began */
        size_t clients;
        int capping; /* the percentage that the call is about */
        int64_t cap_at;
    } upkeep;
};

/* Starts the next check if the last began `interval` ago, and makes the namespaces that are wished for.
 * Returns the time until it has more to do. Whatever finishes meanwhile starts the service's step. */
int64_t tess_mps_upkeep_run(struct tess_mps_service *service, int64_t interval);
void tess_mps_upkeep_stop(struct tess_mps_service *service);

struct tess_mps_uses tess_mps_upkeep_served(const struct tess_mps_service *service);
