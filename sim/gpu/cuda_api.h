/* cuda_api.h: prototypes for programs that link the simulated libcuda.so.1. Not for use beside cuda.h. */
#pragma once

#include "cuda_types.h"
#include "probe.h"

#define X(symbol, name, since, needs, body, count, types) SIM_EXPORT sim_result symbol types;
#include "cuda_functions.def"
#undef X
