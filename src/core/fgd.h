/* fgd.h: Fragmentation Gradient Descent (Weng et al., USENIX ATC 2023), the best published baseline. */
#pragma once

#include "core/strategy.h"

extern const struct tess_strategy tess_fgd_strategy;
