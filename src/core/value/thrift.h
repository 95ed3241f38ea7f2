/* thrift.h: the other terms plan for a cluster that fills up. While most of it is idle, that may never
 * happen, and what counts is how few cards and nodes are in use. These premiums fade as the cluster fills. */
#pragma once

#include "core/value/forecast.h"

struct tess_thrift {
    float per_idle_milli;
    float per_idle_node; /* the cost of giving a pod to a node with no card in use */
};

void tess_thrift_reprice(struct tess_thrift *thrift, const struct tess_forecast *forecast);

/* Idle cards gain, and remainders lose as far as slices are shut out of them for lack of CPU or memory. */
static inline float tess_thrift_worth(const struct tess_thrift *thrift, float idle, float remainders,
                                      float shut_out)
{
    return thrift->per_idle_milli * (idle - 0.5F * remainders * shut_out);
}
