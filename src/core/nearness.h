/* nearness.h: keeps a pod's cards close to each other: joined by NVLink, or else on one NUMA node. */
#pragma once

#include "core/node.h"

/* Exchanges chosen cards, one set for each ask, for others that have just the same room, so the placement's
 * cost does not change. Of equally close choices it takes the one that parts the fewest idle cards from their
 * neighbours. */
void tess_draw_cards_together(const struct tess_node *node, size_t ask_count, tess_card_set *cards);
