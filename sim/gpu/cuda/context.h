/* context.h: contexts, and each thread's stack of current ones. */
#pragma once

#include "cuda/driver.h"

#define SIM_LIMIT_COUNT 7

/* Never freed, since another thread's stack may still point to it. One that has ended is used again under a
 * new id; a primary context keeps its id. */
struct sim_context {
    uint64_t id;
    enum {
        SIM_CONTEXT_CREATED,
        SIM_CONTEXT_PRIMARY,
        SIM_CONTEXT_GREEN
    } origin;
    bool active;
    sim_device device;
    unsigned flags;
    unsigned references; /* retains, or attaches */
    uint64_t bytes;
    size_t limits[SIM_LIMIT_COUNT];
    sim_stream *legacy_stream;
    sim_green *green; /* the other handle of a green context */
};

bool sim_context_exists(const sim_context *handle); /* a primary context does even while inactive */
sim_context *sim_primary(sim_device device);

sim_result sim_current_check(void);
sim_context *sim_current(void); /* NULL unless sim_current_check() succeeds */

/* A handle, or the current context for NULL. */
sim_result sim_context_resolve(sim_context **context);

void sim_limits_reset(sim_context *context);
