/* graph_needs.h: how much memory a graph's allocation nodes will take on each device, worked out before it
 * runs. */
#pragma once

#include "limit/devices.h"

struct tess_graph_needs {
    atomic_bool has_run;
    size_t count;
    struct tess_graph_need {
        struct tess_place place;
        uint64_t bytes; /* 0 if the graph could not be read, and must be watched as it runs */
    } items[TESS_LIMIT_MAX_GPUS];
};

/* Gives NULL for a graph that allocates nothing; the caller frees any other. False if out of memory. */
bool tess_graph_needs_find(cu_handle graph, struct tess_graph_needs **needs);
