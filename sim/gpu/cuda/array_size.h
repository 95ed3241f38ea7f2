/* array_size.h: an array takes just the bytes of its elements, with no padding. */
#pragma once

#include "cuda/driver.h"

sim_result sim_array_size(const sim_array3d_shape *shape, unsigned levels, uint64_t *bytes);
