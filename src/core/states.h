/* states.h: numbers nodes so that those with the same room left get the same number, and are scored once.
 * For the cluster alone. A zeroed value is empty and ready. */
#pragma once

#include "base/map.h"
#include "core/node.h"

struct tess_states {
    uint32_t *of_node; /* by node index */
    size_t node_count;
    struct tess_state **by_number; /* NULL where a number is spare */
    size_t limit;
    uint32_t *spare;
    size_t spare_count;
    struct tess_map by_key;
    struct tess_buffer scratch;
};

void tess_states_update(struct tess_states *states, const struct tess_node *node);
void tess_states_free(struct tess_states *states);
