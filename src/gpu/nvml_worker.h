/* nvml_worker.h: NVML in a process of its own.
 *
 * A call into the driver can hang for ever, and a process that has loaded NVML keeps the driver from being
 * unloaded. So a child makes the calls, and is killed and replaced, with back-off, if it dies or overruns a
 * deadline. Nothing here blocks. Callbacks come from the loop, and none may free the worker. */
#pragma once

#include "base/loop.h"
#include "gpu/nvml.h"

#define TESS_NVML_WORKER_COMMAND "nvml-worker" /* the subcommand that the child runs */
#define TESS_UNAVAILABLE INT64_C(-1)           /* in place of any figure */

struct tess_nvml_worker;

struct tess_found_card {
    struct tess_nvml_card card;
    unsigned index;
    int compute_major; /* 0 if unknown */
    bool in_mig_mode;
    bool has_cgroup_limits; /* the driver answers for memory limits on our own unified cgroup */
};

struct tess_discovery {
    const char *driver_version;
    const struct tess_found_card *cards; /* a card that cannot be read is left out */
    size_t card_count;
};

struct tess_process_sample {
    int32_t pid;
    int64_t used_bytes;
    int32_t sm_percent; /* since the sample before */
    bool is_mps_server; /* its figures may be those of all its clients */
};

enum tess_card_condition {
    TESS_CARD_ANSWERS,
    TESS_CARD_IS_LOST,
    TESS_CARD_NEEDS_RESET,
};

struct tess_card_sample {
    const char *uuid;
    enum tess_card_condition condition;
    int64_t used_bytes, free_bytes; /* without what the driver reserves */
    int32_t sm_percent;
    bool lists_processes;                        /* false: who uses the card is unknown */
    const struct tess_process_sample *processes; /* compute and MPS clients, each pid once */
    size_t process_count;
};

/* What they are given lasts until they return. */
struct tess_nvml_worker_options {
    const char *driver_root; /* as we see it; NULL: only the loader's own paths are searched for NVML */
    int64_t deadline;        /* for any one request */

    void (*discovered)(void *context, const struct tess_discovery *discovery); /* after each start */
    void (*sampled)(void *context, const struct tess_card_sample *cards, size_t count);
    void (*xid)(void *context, const char *uuid, unsigned xid);  /* a double-bit ECC error comes as 48 */
    void (*failed)(void *context, const struct tess_error *why); /* no answers until discovered() again */
    void *context;
};

struct tess_nvml_worker *tess_nvml_worker_new(struct event_base *loop,
                                              const struct tess_nvml_worker_options *options);
void tess_nvml_worker_free(struct tess_nvml_worker *worker); /* ends the child, calls nothing; accepts NULL */

/* False while there is no child, or its oldest unanswered request is already slow. */
bool tess_nvml_worker_is_prompt(const struct tess_nvml_worker *worker);

/* Asks for one sampled(). Asked during a sample, it takes one more afterwards; with no child, none. */
void tess_nvml_worker_sample(struct tess_nvml_worker *worker);

struct tess_cgroup_limit {
    const char *uuid;
    const char *cgroup; /* the folder's full path */
    int64_t soft_bytes;
    int64_t hard_bytes; /* TESS_UNAVAILABLE: none */
};

/* Requests are served in order. done(), unless it is NULL, is always called once. The failure is NULL, or has
 * -ENOTSUP if this driver, card or cgroup takes no limit, -ETIMEDOUT, or another code of nvml.h. */
void tess_nvml_worker_set_limit(struct tess_nvml_worker *worker, const struct tess_cgroup_limit *limit,
                                void (*done)(void *context, const struct tess_error *failure), void *context);

/* The child's side. Returns its exit status. */
int tess_nvml_worker_main(int argc, char **argv);
