/* stopper.h: stops containers. The kubelet then restarts them as their pods' policy says. */
#pragma once

#include "agent/state.h"

/* Tells the pod's owner, once, and keeps trying until it has ended. It does nothing to a container that may
 * not be stopped. The cause follows "Stopping container NAME: ". */
void tess_stop(struct tess_workload *workload, enum tess_stop_reason reason, const char *format, ...)
    TESS_PRINTF(3, 4);

/* Stops it if it got GPUs, or should have, while we were away. */
void tess_stopper_audit(struct tess_workload *workload);

void tess_stopper_reconcile(struct tess_agent *agent);
