/* supervisor.h: `tessera mps`, which runs MPS for the node's agent; see docs/mps.md. */
#pragma once

#include "base/error.h"
#include "mps/options.h"

/* Returns when it has been told to stop and MPS has gone. Bad options give -EINVAL. */
int tess_mps_supervise(const struct tess_mps_options *options, struct tess_error *err);
