/* creation.h: what a new container gets. It runs while the runtime waits, so it waits for nothing. */
#pragma once

#include "agent/state.h"

/* A failure's message is for the pod's owner. */
int tess_creation_adjust(struct tess_workload *workload, struct tess_edits *edits, struct tess_error *err);
