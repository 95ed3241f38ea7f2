/* graph_memory.h: the memory behind allocation nodes.
 *
 * A node's address is fixed when the node is made. The card is asked only at upload or launch. All graphs on
 * a device share one reserve, which grows in chunks and shrinks only when it is trimmed. */
#pragma once

#include "cuda/driver.h"

/* One address. Allocation nodes of a graph share it if each comes after the free node of the last. */
struct sim_block {
    sim_address address;
    sim_device device;
    uint64_t size;       /* of the first node, which no later one exceeds */
    unsigned references; /* from nodes, from executable graphs, and one while it is allocated */
    bool allocated;
    uint64_t graph_id;        /* of the graph that allocates it */
    const sim_node *freed_by; /* in that graph, since the last allocation node */
    bool freed_elsewhere;     /* another graph has a free node for it */
};

sim_result sim_block_new(struct sim_block **block, sim_device device, uint64_t size); /* with no reference */
void sim_block_release(struct sim_block *block);

void sim_block_allocate(struct sim_block *block);
sim_result sim_block_free(struct sim_block *block);

/* Makes room for that many bytes beside the blocks that are allocated. */
sim_result sim_graph_memory_reserve(sim_device device, uint64_t bytes);
