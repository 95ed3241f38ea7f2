/* workloads.h: which containers the runtime has. After each connection they are rebuilt from its list, from
 * the stamps that we put on them, and from their folders. */
#pragma once

#include "agent/state.h"

#define TESS_STAMP_WITHOUT_GPU "none" /* any other stamp is the pod's grant */

void tess_workloads_connect(struct tess_agent *agent);
void tess_workloads_disconnect(struct tess_agent *agent); /* and forget them, touching none */

/* Gives it its kind, and a stake on each card of its pod's grant for it. */
void tess_workload_take_stakes(struct tess_workload *workload, const struct tess_granted *granted);

struct tess_stake *tess_workload_stake(const struct tess_workload *workload, const char *uuid); /* or NULL */
struct tess_stake *tess_workload_add_stake(struct tess_workload *workload, const char *uuid); /* of no size */

static inline bool tess_workload_is_limited(const struct tess_workload *workload)
{
    return workload->kind == TESS_WITH_FRACTIONS && !workload->has_ended;
}

/* False for system pods, adopted containers, and those that are not ours. */
bool tess_workload_may_be_stopped(const struct tess_workload *workload);

/* Ends those that will never start, and frees those that have been removed. */
void tess_workloads_sweep(struct tess_agent *agent);
