/* trial.h: one strategy on one schedule, in simulation. A pod that does not fit when it comes is dropped. */
#pragma once

#include "core/strategy.h"
#include "workload.h"

/* Each is a percentage, and more is better. */
enum measure {
    ALLOCATION_AT_FULL,   /* of capacity, over the arrivals at which demand so far rounds to 100 % of it */
    ALLOCATION_OVER_TIME, /* of capacity, averaged over time after the first quarter */
    DEMAND_PLACED,        /* of the demand that arrived */
    DENSITY,              /* of the cards that are in use, averaged over time after the first quarter */
    NODE_DENSITY,         /* of the cards on nodes that hold any pod, at the end */
    MEASURES,
};

struct trial {
    double measures[MEASURES];
};

struct trial trial_run(const struct schedule *schedule, const struct tess_strategy *strategy);
