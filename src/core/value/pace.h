/* pace.h: when to reprice. Repricing visits every node and makes every ranking stale, so it waits until the
 * cluster has drifted by some share of its size. The cost for each pod then stays level as clusters grow. */
#pragma once

#include "core/value/forecast.h"

/* A zeroed value is due at once. */
struct tess_pace {
    uint64_t version; /* changes up to here have been counted */
    uint64_t due_at_version;
    uint64_t due_at_arrival;
    int64_t changes_left[TESS_MODEL_SLOTS];
};

bool tess_pace_is_due(struct tess_pace *pace, const struct tess_cluster *cluster,
                      const struct tess_demand *demand);
void tess_pace_restart(struct tess_pace *pace, const struct tess_cluster *cluster,
                       const struct tess_demand *demand, const struct tess_forecast *forecast);
