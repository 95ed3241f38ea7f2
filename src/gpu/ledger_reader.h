/* ledger_reader.h: looks into a container's ledger. The container can write anything there, so the figures
 * are hints, and reading them costs a bounded time whatever the file holds. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* For one GPU, over all processes. None is negative, and sums of them cannot overflow. */
struct tess_ledger_figures {
    int64_t held_bytes;
    int64_t wanted_bytes; /* what processes within their request are waiting for */
    int64_t refusals;
    int32_t holders; /* processes that hold anything */
};

/* Follows no link, and takes only a regular file. The caller closes the result. */
int tess_ledger_reader_open(const char *path, int *fd, struct tess_error *err);

/* Fills one item for each of the container's GPUs, which is what the ledger was made with room for. A file
 * that has grown is cut back. On failure all are zero. */
int tess_ledger_reader_read(int fd, const char *const *uuids, size_t count,
                            struct tess_ledger_figures *figures, struct tess_error *err);
