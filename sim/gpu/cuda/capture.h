/* capture.h: streams that record their work in a graph, and the calls that are forbidden meanwhile. */
#pragma once

#include "cuda/stream.h"

struct sim_capture {
    struct sim_capture *next;
    uint64_t id;
    uint64_t thread;
    int mode;
    bool spoiled;
    sim_graph *graph;
    sim_stream **streams; /* the first began it */
    size_t stream_count;
};

struct sim_capture *sim_capture_find(uint64_t id); /* NULL once it has ended */

/* Fails, and spoils the captures concerned, if their modes and the thread's forbid such a call. */
sim_result sim_capture_check_unsafe_call(void);

/* Spoils the captures that have a stream of the context in them, and says whether there were any. */
bool sim_captures_spoil(const sim_context *context, bool blocking_streams_only);

sim_result sim_capture_join(struct sim_capture *capture, sim_stream *stream, struct sim_node_list after);
void sim_capture_leave(sim_stream *stream); /* for a stream that is about to go */

/* Adds a node after the work of a stream that is in capture. */
sim_result sim_capture_add(sim_stream *stream, sim_node_parameters *parameters);

void sim_node_list_add(struct sim_node_list *list, struct sim_node_list more); /* those that it lacks */
