/* host.h: page-locked host memory, which is real memory and takes nothing from a card. */
#pragma once

#include "cuda/address.h"

bool sim_host_describe(sim_address address, struct sim_range *range);
