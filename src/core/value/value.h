/* value.h: the default strategy. docs/packing.md explains it. */
#pragma once

#include "core/strategy.h"

extern const struct tess_strategy tess_value_strategy;
