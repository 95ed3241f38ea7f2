/* limit_file.h: reads the text of a limit file. No I/O and no state. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "limit/cuda_abi.h"
#include "limit/format.h"

#define TESS_NO_LIMIT UINT64_MAX

enum tess_managed_policy {
    TESS_MANAGED_CHARGE,
    TESS_MANAGED_IGNORE,
    TESS_MANAGED_REFUSE,
};

struct tess_sizes {
    uint64_t request, allowed, limit, lent_out;
    int64_t correction;
};

struct tess_settings {
    uint64_t context_bytes;
    uint64_t wait_ms;
    enum tess_managed_policy managed;
    bool agent;
};

struct tess_limit_file {
    char ledger[PATH_MAX];
    struct tess_settings settings;
    struct tess_limit_line {
        struct cu_uuid uuid;
        bool any; /* the line for each GPU that is not listed */
        struct tess_sizes sizes;
    } gpus[TESS_LIMIT_MAX_GPUS];
    size_t gpu_count;
};

/* Returns NULL, or what is wrong and on which line. After a failure the result must not be used. */
const char *tess_limit_file_parse(const char *text, size_t length, struct tess_limit_file *file,
                                  size_t *line);

/* All zero for a GPU that no line covers. */
struct tess_sizes tess_limit_file_sizes(const struct tess_limit_file *file, const struct cu_uuid *uuid);

/* GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx, or the same with MIG. */
bool tess_uuid_parse(const char *text, size_t length, struct cu_uuid *uuid);
