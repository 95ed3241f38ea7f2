/* hook_server.h: lets a container start once the driver holds its limit and MPS is ready for it. That can
 * take longer than NRI allows, so it is a hook that waits. */
#pragma once

#include "agent/state.h"

/* Also keeps a second agent off the node. */
int tess_hook_server_start(struct tess_agent *agent, struct tess_error *err);
void tess_hook_server_stop(struct tess_agent *agent);
void tess_hook_server_reconcile(struct tess_agent *agent);

void tess_hook_add(const struct tess_workload *workload, struct tess_edits *edits);
