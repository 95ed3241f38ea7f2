/* pod_volumes.h: the claims and disks in a Pod's spec.volumes. */
#pragma once

#include "base/json.h"
#include "core/request.h"

void tess_bound_pod_volumes_read(yyjson_val *pod, struct tess_claim_refs *refs);

/* Holds a pod that has too many. */
void tess_request_volumes_read(yyjson_val *pod, struct tess_request *request);
