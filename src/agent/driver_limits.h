/* driver_limits.h: keeps the driver's limit on each container's cgroup in step with its grant. */
#pragma once

#include "agent/state.h"

/* For a container that the hook has held before its first instruction. If it has no unified cgroup of its
 * own, it is left to the library. */
void tess_driver_limits_start(struct tess_workload *workload, int32_t pid);

/* The driver holds what it should, or the container is left to the library. */
bool tess_driver_limits_are_set(const struct tess_workload *workload);

void tess_driver_limits_clear(struct tess_workload *workload);
void tess_driver_limits_forget(struct tess_workload *workload); /* leaves the limit in force */
void tess_driver_limits_reconcile(struct tess_agent *agent);
