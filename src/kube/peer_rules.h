/* peer_rules.h: a Pod's affinity and anti-affinity to other pods, its topology spread and its host ports. */
#pragma once

#include "kube/containers.h"

/* Fills zeroed rules. It fails on what the API server would refuse, but still reads all that it can: a
 * selector that it reads in part picks more pods, never fewer. */
int tess_peer_rules_read(yyjson_val *pod, const struct tess_containers *containers, const char *namespace,
                         const struct tess_labels *labels, struct tess_peer_rules *rules,
                         struct tess_error *err);

/* The weight of a preferred term, from 1 to 100. */
int tess_weight_read(yyjson_val *term, int32_t *weight, struct tess_error *err);
