/* growth.h: whether a pod that is on a node may hold more of the cards that it already has. */
#pragma once

#include "core/pod.h"

/* What `wanted` holds beyond `held`, as a pod that can be added to the node to take that room; NULL if
 * nothing. `held` is in a cluster, and both have the same cards in the same order. */
struct tess_pod *tess_growth_of(const struct tess_pod *held, const struct tess_pod *wanted);

/* If it does not fit, adds the cause. */
bool tess_growth_fits(const struct tess_node *node, const struct tess_pod *growth, struct tess_buffer *why);
