/* bound_pod.h: what a Pod that is already on a node holds there, whoever scheduled it. */
#pragma once

#include "kube/grant_record.h"

/* Succeeded or Failed: it holds nothing. A terminating pod still holds everything. */
bool tess_pod_is_finished(yyjson_val *pod);

/* Never fails: where a record cannot be read, the pod is taken to hold the most that it might. */
struct tess_pod *tess_bound_pod_read(yyjson_val *pod);

/* The same, and fills a zeroed grant if the Pod has a sound one. */
struct tess_pod *tess_bound_pod_read_with_grant(yyjson_val *pod, struct tess_grant *grant);
