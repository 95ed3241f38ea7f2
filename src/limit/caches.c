#include "limit/caches.h"

#include <stdlib.h>

#include "limit/account.h"
#include "limit/driver.h"
#include "limit/fork.h"

static struct tess_lock lock;
static struct tess_cache *caches;
static atomic_bool
    any_in_use; /* lets a process with no pools pass through the synchronising hooks untouched */

struct tess_lock *tess_caches_lock(void)
{
    tess_prepare_for_forks();
    return &lock;
}

struct tess_cache *tess_cache_of_pool(cu_handle pool)
{
    for (struct tess_cache *cache = caches; cache; cache = cache->next)
        if (cache->kind != TESS_GRAPH_MEMORY && cache->pool == pool && !cache->destroyed)
            return cache;
    return NULL;
}

struct tess_cache *tess_cache_add(enum tess_cache_kind kind, cu_handle pool, const struct tess_place *place)
{
    struct tess_cache *cache = malloc(sizeof *cache);
    if (cache) {
        *cache = (struct tess_cache){ kind, pool, place->gpu, place->device, .next = caches };
        caches = cache;
    }
    return cache;
}

struct tess_cache *tess_cache_of_graphs(const struct tess_place *place)
{
    for (struct tess_cache *cache = caches; cache; cache = cache->next)
        if (cache->kind == TESS_GRAPH_MEMORY && cache->gpu == place->gpu)
            return cache;
    return tess_cache_add(TESS_GRAPH_MEMORY, NULL, place);
}

static bool ask_driver(const struct tess_cache *cache, int of_pool, int of_graphs, uint64_t *bytes)
{
    cu_result result = cache->kind == TESS_GRAPH_MEMORY
                           ? REAL(cuDeviceGetGraphMemAttribute)(cache->device, of_graphs, bytes)
                           : REAL(cuMemPoolGetAttribute)(cache->pool, of_pool, bytes);
    return result == CU_OK && *bytes <= TESS_MOST_BYTES;
}

static uint64_t reserved_bytes(const struct tess_cache *cache)
{
    uint64_t bytes = 0;
    if (cache->destroyed) /* it can no longer be asked */
        return cache->block_bytes > 0 ? cache->charged : 0;
    if (ask_driver(cache, CU_POOL_RESERVED_NOW, CU_GRAPH_MEMORY_RESERVED_NOW, &bytes))
        return bytes;
    return cache->kind == TESS_GRAPH_MEMORY ? cache->charged : cache->block_bytes;
}

uint64_t tess_cache_idle_bytes(const struct tess_cache *cache)
{
    uint64_t used = 0;
    if (!ask_driver(cache, CU_POOL_USED_NOW, CU_GRAPH_MEMORY_USED_NOW, &used))
        used = cache->block_bytes;
    return cache->charged - TESS_MIN(used, cache->charged);
}

bool tess_cache_settle(struct tess_cache *cache, uint64_t *prepaid)
{
    cache->in_use = true;
    atomic_store(&any_in_use, true);
    uint64_t before = cache->charged;
    cache->charged = reserved_bytes(cache);
    if (cache->charged <= before) {
        tess_give(cache->gpu, before - cache->charged);
        return false;
    }
    uint64_t growth = cache->charged - before, covered = TESS_MIN(growth, *prepaid);
    *prepaid -= covered;
    if (growth > covered)
        tess_take_regardless(cache->gpu, growth - covered);
    return growth > covered;
}

static void recount(struct tess_cache *cache)
{
    uint64_t none = 0;
    if (cache->in_use)
        tess_cache_settle(cache, &none);
}

static void recount_and_forget_if_gone(struct tess_cache *cache)
{
    recount(cache);
    if (!cache->destroyed || cache->block_bytes > 0 || cache->callers > 0)
        return;
    struct tess_cache **link = &caches;
    while (*link != cache)
        link = &(*link)->next;
    *link = cache->next;
    free(cache);
}

void tess_cache_destroy(struct tess_cache *cache)
{
    cache->destroyed = true;
    recount_and_forget_if_gone(cache);
}

void tess_cache_block_freed(struct tess_cache *cache, uint64_t bytes)
{
    TESS_LOCKED_SCOPE(&lock);
    cache->block_bytes -= bytes;
    recount_and_forget_if_gone(cache);
}

void tess_cache_leave(struct tess_cache **cache)
{
    if (!*cache)
        return;
    TESS_LOCKED_SCOPE(&lock);
    if (--(*cache)->callers == 0 && (*cache)->destroyed)
        recount_and_forget_if_gone(*cache);
}

void tess_caches_recount(void)
{
    if (!atomic_load(&any_in_use))
        return;
    TESS_LOCKED_SCOPE(&lock);
    for (struct tess_cache *cache = caches; cache; cache = cache->next)
        recount(cache);
}

/* While any thread captures a graph, the driver treats some calls as errors that spoil the capture, unless
 * the calling thread says that it knows what it is doing. */
static int relax_capture_rules(void)
{
    int mode = CU_CAPTURE_MODE_RELAXED;
    REAL(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

static void restore_capture_rules(int *mode)
{
    REAL(cuThreadExchangeStreamCaptureMode)(mode);
}

bool tess_caches_trim(const struct tess_gpu *gpu)
{
    if (!atomic_load(&any_in_use))
        return false;
    tess_cleanup(restore_capture_rules) TESS_UNUSED int mode = relax_capture_rules();
    TESS_LOCKED_SCOPE(&lock);
    bool shrank = false;
    for (struct tess_cache *cache = caches; cache; cache = cache->next) {
        uint64_t before = cache->charged;
        if (cache->gpu != gpu || before == 0 || cache->destroyed)
            continue;
        if (cache->kind == TESS_GRAPH_MEMORY)
            REAL(cuDeviceGraphMemTrim)(cache->device);
        else
            REAL(cuMemPoolTrimTo)(cache->pool, 0);
        recount(cache);
        shrank |= cache->charged < before;
    }
    return shrank;
}

void tess_caches_shrink_back(const struct tess_gpu *gpu, cu_handle stream)
{
    tess_cleanup(restore_capture_rules) TESS_UNUSED int mode = relax_capture_rules();
    REAL(cuStreamSynchronize)(stream);
    tess_caches_trim(gpu);
}

void tess_caches_after_fork(void)
{
    lock = (struct tess_lock){ 0 };
    caches = NULL;
    atomic_store(&any_in_use, false);
}

/* A cache may shrink during each of these. Another process under the same limit cannot ask our driver, so the
 * ledger must be told at once. */

static cu_result then_recount(cu_result result)
{
    tess_caches_recount();
    return result;
}

cu_result cuMemPoolTrimTo(cu_handle pool, size_t keep)
{
    return then_recount(REAL(cuMemPoolTrimTo)(pool, keep));
}

cu_result cuDeviceGraphMemTrim(cu_device device)
{
    return then_recount(REAL(cuDeviceGraphMemTrim)(device));
}

cu_result cuStreamSynchronize(cu_handle stream)
{
    return then_recount(REAL(cuStreamSynchronize)(stream));
}

cu_result cuStreamSynchronize_ptsz(cu_handle stream)
{
    return then_recount(REAL(cuStreamSynchronize_ptsz)(stream));
}

cu_result cuEventSynchronize(cu_handle event)
{
    return then_recount(REAL(cuEventSynchronize)(event));
}

cu_result cuCtxSynchronize(void)
{
    return then_recount(REAL(cuCtxSynchronize)());
}

cu_result cuCtxSynchronize_v2(cu_handle context)
{
    return then_recount(REAL(cuCtxSynchronize_v2)(context));
}
