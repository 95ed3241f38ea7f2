/* nvml_api.h: prototypes for programs that link the simulated libnvidia-ml.so.1. Not for use beside nvml.h.
 */
#pragma once

#include "nvml_types.h"
#include "probe.h"

#define X(result, symbol, types) SIM_EXPORT result symbol types;
#include "nvml_functions.def"
#undef X
