/* graph.h: graphs and their nodes. Only the nodes that allocate, free or hold a graph have any effect. */
#pragma once

#include "cuda/graph_memory.h"
#include "cuda/stream.h"

struct sim_node {
    struct sim_object object;
    sim_node_parameters parameters;
    struct sim_node_list after;
    struct sim_block *block; /* of an allocation or free node */
    uint64_t search;         /* the last that reached it */
};

struct sim_graph {
    struct sim_object object;
    struct sim_node_list nodes; /* each comes after those that it depends on */
    bool is_child;
    bool has_memory_nodes;      /* its children's count */
    sim_executable *executable; /* the latest, which may have gone */
    uint64_t executable_id;
};

sim_graph *sim_graph_find(const sim_graph *handle); /* NULL if there is none */
