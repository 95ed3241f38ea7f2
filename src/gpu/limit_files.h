/* limit_files.h: makes the two files that libtessera-limit.so works from; see docs/limit-files.md. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "limit/format.h"

#define TESS_EVERY_GPU "*"

enum tess_managed_policy {
    TESS_MANAGED_CHARGE,
    TESS_MANAGED_IGNORE,
    TESS_MANAGED_REFUSE,
};

/* Takes charge, ignore or refuse. Returns 0 or -EINVAL. */
int tess_managed_policy_parse(const char *name, enum tess_managed_policy *policy);

/* In bytes, with lent_out <= request <= allowed <= limit. */
struct tess_gpu_limit {
    const char *uuid; /* or TESS_EVERY_GPU */
    int64_t request, allowed, limit;
    int64_t correction; /* added to what the library has charged; may be negative */
    int64_t lent_out;   /* the top of the request that the card lacks just now, so it must be asked for */
};

struct tess_limits {
    int64_t context_bytes;
    int wait_ms;
    bool has_agent;
    enum tess_managed_policy managed;
    size_t gpu_count;
    struct tess_gpu_limit gpus[TESS_LIMIT_MAX_GPUS];
};

/* Makes or replaces the read-only file in one step. ledger_path is as the limited processes see it. What
 * the format cannot hold gives -EINVAL. A failure leaves the old file as it was. */
int tess_limit_file_write(const char *path, const char *ledger_path, const struct tess_limits *limits,
                          struct tess_error *err);

/* Makes a new, empty ledger with exactly that mode. Its blocks are allocated now, because a full disk would
 * otherwise show later as SIGBUS in the workload. A failure leaves no file. */
int tess_ledger_file_create(const char *path, uint32_t gpu_capacity, mode_t mode, struct tess_error *err);
