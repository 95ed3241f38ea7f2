/* mixes.h: made-up workloads on a fleet of 80 GB and 24 GB cards, mostly asking by memory size. */
#pragma once

#include "workload.h"

/* Fills in the workload and returns true, until the index is past the last mix. */
bool workload_make_mix(struct workload *workload, size_t index);
