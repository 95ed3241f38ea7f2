/* run.h: runs a command and all its descendants under one memory limit on each GPU. */
#pragma once

#include "gpu/limit_files.h"

struct tess_run_options {
    int64_t memory_bytes; /* one of these two is above 0 */
    int64_t billionths;   /* of each card */
    int64_t context_bytes;
    enum tess_managed_policy managed;
    char **command; /* ends with NULL */
};

/* Returns the command's exit status, or dies of the signal that it died of. Fails if no limit could be set,
 * and then the command has not run: with -EDOM if the options are at fault. */
int tess_run(const struct tess_run_options *options, struct tess_error *err);
