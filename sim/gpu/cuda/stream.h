/* stream.h: streams, and points in their work. */
#pragma once

#include "cuda/object.h"

struct sim_node_list {
    sim_node **nodes;
    size_t count;
};

struct sim_stream {
    struct sim_object object;
    sim_context *context;
    bool blocking;               /* the legacy stream waits for it */
    uint64_t thread;             /* whose default stream it is, or 0 */
    uint64_t events_recorded;    /* divides its work into stretches */
    struct sim_capture *capture; /* or NULL */
    struct sim_node_list ends;   /* what the next captured node depends on */
};

/* The work of a context; or of one of its streams, up to and including a stretch. */
struct sim_progress {
    const sim_context *context;
    uint64_t stream_id; /* 0 for every stream */
    uint64_t stretch;
};

struct sim_progress sim_stream_progress(const sim_stream *stream); /* all that is queued so far */

/* Turns a handle, which may name a default stream of the current context, into the stream. */
sim_result sim_stream_resolve(sim_stream **stream);

/* The same for a call that queues work, which a capture may forbid. */
sim_result sim_stream_use(sim_stream **stream);

/* The same for work that cannot be captured. */
sim_result sim_stream_use_uncaptured(sim_stream **stream);
