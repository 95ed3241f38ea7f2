/* choice.h: asks the placer about a waiting pod, in the light of how its claims have fared. */
#pragma once

#include "scheduler/queue.h"

/* Tries the preferred node first, or with NULL the one that the pod's room was held on, if that is known;
 * then the nodes that have not failed it; then all. */
bool tess_choose_for(const struct tess_queue *queue, struct tess_waiter *waiter, const char *preferred,
                     struct tess_placement *placement);

/* Its claims could not be bound for that node. */
void tess_choice_shun(struct tess_waiter *waiter, const char *node_name);
