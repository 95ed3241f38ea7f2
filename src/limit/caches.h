/* caches.h: memory that the driver takes in chunks and keeps for reuse: each pool, and each device's graph
 * memory. What is charged is the driver's own figure for what it has reserved, read again whenever that may
 * have changed. */
#pragma once

#include "limit/devices.h"
#include "limit/host.h"

enum tess_cache_kind {
    TESS_DEVICE_POOL,
    TESS_GRAPH_MEMORY,
    TESS_HOST_POOL,    /* never charged */
    TESS_MANAGED_POOL, /* its blocks are charged one by one */
};

struct tess_cache {
    enum tess_cache_kind kind;
    cu_handle pool;
    struct tess_gpu *gpu; /* NULL for a pool that is on no device */
    cu_device device;

    uint64_t charged;
    uint64_t block_bytes; /* of the pool's live blocks */
    size_t callers;       /* threads that are allocating from it now */
    cu_handle stream;     /* that its first block was for */
    bool several_streams;
    bool in_use;    /* the process has taken from it, so it has a slot in the ledger to charge */
    bool destroyed; /* it lingers until its last block is freed */
    struct tess_cache *next;
};

/* Held across a call that makes a cache grow, so that the growth is put down to that call. Never wait under
 * it. */
struct tess_lock *tess_caches_lock(void);

/* These need the lock. The second and third give NULL when out of memory. */
struct tess_cache *tess_cache_of_pool(cu_handle pool); /* NULL if it has not been added */
struct tess_cache *tess_cache_add(enum tess_cache_kind kind, cu_handle pool, const struct tess_place *place);
struct tess_cache *tess_cache_of_graphs(const struct tess_place *place);
uint64_t tess_cache_idle_bytes(const struct tess_cache *cache);
void tess_cache_destroy(struct tess_cache *cache);

/* Needs the lock. Brings the charge up to date, paying for growth out of what was taken in advance, and
 * lowering that. Returns true if it grew by more, which is charged regardless. */
bool tess_cache_settle(struct tess_cache *cache, uint64_t *prepaid);

/* These take the lock. */
void tess_cache_block_freed(struct tess_cache *cache, uint64_t bytes);
void tess_cache_leave(struct tess_cache **cache); /* for a caller that has finished; accepts NULL */
void tess_caches_recount(void);
bool tess_caches_trim(const struct tess_gpu *gpu); /* true if anything came back */

/* After growth past the limit has been undone in stream order: waits for that, and trims. */
void tess_caches_shrink_back(const struct tess_gpu *gpu, cu_handle stream);

void tess_caches_after_fork(void);
