/* compute.h: has MPS run while containers need it, and lets none of them be killed in mid-work. */
#pragma once

#include "agent/state.h"

void tess_compute_reconcile(struct tess_agent *agent);

/* Ends an sm-sharing container's GPU work. False until it is safe to kill. */
bool tess_compute_leave(struct tess_workload *workload);
