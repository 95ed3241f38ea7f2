/* card_search.h: cards for a pod with several slices, on one node. */
#pragma once

#include "core/fit.h"

/* Gives one card set for each ask, and what that leaves; false if no arrangement is found. */
bool tess_card_search(const struct tess_judge *judge, const struct tess_node *node,
                      const struct tess_request *request, tess_card_set *cards, struct tess_outcome *outcome);
