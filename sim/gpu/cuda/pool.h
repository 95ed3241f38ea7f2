/* pool.h: pools for stream-ordered memory.
 *
 * A pool takes whole chunks from the card and never fragments. What a stream frees can be allocated again at
 * once, but cannot go back to the card until a synchronisation has covered that free. */
#pragma once

#include "cuda/address.h"
#include "cuda/stream.h"

struct sim_pool {
    struct sim_object object; /* its bytes are what the pool has reserved */
    sim_pool *next;
    sim_pool_properties properties;
    bool is_default, is_current, imported, destroyed;
    uint64_t used, used_high, reserved_high, release_threshold;
    int reuse_policies[3]; /* kept, without effect */
    struct sim_pending_free {
        struct sim_progress point;
        uint64_t bytes;
    } * pending;
    size_t pending_count;
    uint64_t pending_bytes;
};

sim_pool *sim_pool_new(const sim_pool_properties *properties, sim_device device);
sim_pool *sim_pool_find(const sim_pool *handle); /* NULL if there is none, or it has been destroyed */
sim_pool *sim_pools(void);                       /* the first, including those that await their end */

sim_result sim_pool_allocate(sim_pool *pool, uint64_t size, sim_address *address);
void sim_pool_free(struct sim_range *range, const sim_stream *stream); /* with no stream, at once */

void sim_pools_complete(struct sim_progress done);    /* those frees are no longer pending */
void sim_pools_synchronise(struct sim_progress done); /* and every pool shrinks to its threshold */
void sim_pools_trim(sim_device device);               /* when the card is full */
