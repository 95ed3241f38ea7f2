/* bound_pod.h: what a Pod that is already on a node holds there, whoever scheduled it. */
#pragma once

#include "base/json.h"
#include "core/pod.h"

/* Succeeded or Failed: it holds nothing. A terminating pod still holds everything. */
bool tess_pod_is_finished(yyjson_val *pod);

/* Never fails: where a record cannot be read, the pod is taken to hold the most that it might. */
struct tess_pod *tess_bound_pod_read(yyjson_val *pod);
