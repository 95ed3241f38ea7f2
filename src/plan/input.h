/* input.h: files, folders and standard input, of any format that a plan reads, as one scenario. */
#pragma once

#include "plan/objects.h"

struct tess_source {
    const char *path; /* a file, a folder, or "-" */
    enum tess_wanted wanted;
};

/* Fills an empty scenario, which the caller frees even after a failure. Every failure is the input's fault,
 * and says where. A source given once for nodes and once for pods is read once, so it may be a pipe. */
int tess_input_read(const struct tess_source *sources, size_t count, struct tess_read_options options,
                    struct tess_scenario *scenario, struct tess_error *err);
