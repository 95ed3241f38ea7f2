/* fractions.h: a pod's GPU annotations, in KAI Scheduler's and the GPU Fractioning Operator's spellings.
 * docs/requests.md lists the keys and how they combine. */
#pragma once

#include "kube/containers.h"

/* Adds one ask for each container that has a fraction; none if the pod has no fraction. The error names the
 * annotation at fault and the fix, and then nothing has been added. */
int tess_fractions_read(yyjson_val *annotations, const struct tess_containers *containers,
                        struct tess_request *request, struct tess_error *err);
