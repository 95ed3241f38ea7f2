#include "cuda/pool.h"

static sim_pool *pools;

static void finish(void *object)
{
    sim_pool *pool = object;
    sim_pool **link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    free(pool->pending);
}

static const struct sim_kind pool_kind = { sizeof(sim_pool), finish };

sim_pool *sim_pool_new(const sim_pool_properties *properties, sim_device device)
{
    sim_pool *pool = sim_object_new(&pool_kind, NULL);
    pool->object.device = device;
    pool->properties = *properties;
    for (size_t i = 0; i < TESS_COUNT(pool->reuse_policies); i++)
        pool->reuse_policies[i] = 1;
    pool->next = pools;
    return pools = pool;
}

sim_pool *sim_pool_find(const sim_pool *handle)
{
    sim_pool *pool = sim_object_find(&pool_kind, handle);
    return pool && !pool->destroyed ? pool : NULL;
}

sim_pool *sim_pools(void)
{
    return pools;
}

static uint64_t whole_chunks(uint64_t bytes)
{
    return sim_round_up(bytes, sim_described()->pool_chunk_bytes);
}

static void shrink(sim_pool *pool, uint64_t bytes_to_keep)
{
    if (pool->destroyed || pool->imported || bytes_to_keep >= pool->object.bytes)
        return;
    const uint64_t kept = whole_chunks(TESS_MAX(bytes_to_keep, pool->used + pool->pending_bytes));
    sim_device_give(pool->object.device, pool->object.bytes - kept);
    pool->object.bytes = kept;
}

static void end_if_finished(sim_pool *pool)
{
    if (pool->destroyed && pool->used == 0 && pool->pending_bytes == 0)
        sim_object_end(pool);
}

static sim_result grow(sim_pool *pool, uint64_t needed)
{
    const uint64_t wanted = whole_chunks(needed);
    if (pool->properties.max_size &&
        wanted > whole_chunks(TESS_MIN(pool->properties.max_size, SIM_LARGEST_SIZE)))
        return SIM_ERROR_OUT_OF_MEMORY;
    /* A full card trims every pool, and this one must keep what it has. */
    const uint64_t used = pool->used;
    pool->used = pool->object.bytes - pool->pending_bytes;
    const sim_result result = sim_device_take(pool->object.device, wanted - pool->object.bytes);
    pool->used = used;
    if (result == SIM_SUCCESS) {
        pool->object.bytes = wanted;
        pool->reserved_high = TESS_MAX(pool->reserved_high, wanted);
    }
    return result;
}

static void reuse_pending(sim_pool *pool, uint64_t bytes)
{
    while (bytes > 0 && pool->pending_count > 0) {
        struct sim_pending_free *last = &pool->pending[pool->pending_count - 1];
        const uint64_t reused = TESS_MIN(bytes, last->bytes);
        bytes -= reused;
        pool->pending_bytes -= reused;
        last->bytes -= reused;
        if (last->bytes == 0)
            pool->pending_count--;
    }
}

sim_result sim_pool_allocate(sim_pool *pool, uint64_t size, sim_address *address)
{
    struct sim_range range = {
        .size = size, .owner = pool, .use = SIM_RANGE_POOLED, .device = (int8_t)pool->object.device
    };
    SIM_TRY(sim_range_place(&range, SIM_64_BITS));
    if (!pool->imported && pool->used + size > pool->object.bytes &&
        grow(pool, pool->used + size) != SIM_SUCCESS) {
        sim_range_end(sim_range_at(range.start));
        return SIM_ERROR_OUT_OF_MEMORY;
    }
    reuse_pending(pool, size);
    pool->used += size;
    pool->used_high = TESS_MAX(pool->used_high, pool->used);
    *address = range.start;
    return SIM_SUCCESS;
}

static void add_pending(sim_pool *pool, struct sim_progress point, uint64_t bytes)
{
    struct sim_pending_free *last = pool->pending_count ? &pool->pending[pool->pending_count - 1] : NULL;
    if (!last || last->point.stream_id != point.stream_id || last->point.stretch != point.stretch) {
        last = TESS_APPEND(pool->pending, pool->pending_count);
        last->point = point;
    }
    last->bytes += bytes;
    pool->pending_bytes += bytes;
}

void sim_pool_free(struct sim_range *range, const sim_stream *stream)
{
    sim_pool *pool = range->owner;
    pool->used -= range->size;
    if (stream)
        add_pending(pool, sim_stream_progress(stream), range->size);
    sim_range_end(range);
    end_if_finished(pool);
}

static bool includes(struct sim_progress done, struct sim_progress point)
{
    return point.context == done.context &&
           (done.stream_id == 0 || (point.stream_id == done.stream_id && point.stretch <= done.stretch));
}

void sim_pools_complete(struct sim_progress done)
{
    for (sim_pool *pool = pools, *next = NULL; pool; pool = next) {
        next = pool->next;
        size_t kept = 0;
        for (size_t i = 0; i < pool->pending_count; i++) {
            if (includes(done, pool->pending[i].point))
                pool->pending_bytes -= pool->pending[i].bytes;
            else
                pool->pending[kept++] = pool->pending[i];
        }
        pool->pending_count = kept;
        end_if_finished(pool);
    }
}

void sim_pools_synchronise(struct sim_progress done)
{
    sim_pools_complete(done);
    for (sim_pool *pool = pools; pool; pool = pool->next)
        shrink(pool, pool->release_threshold);
}

void sim_pools_trim(sim_device device)
{
    for (sim_pool *pool = pools; pool; pool = pool->next)
        if (pool->object.device == device)
            shrink(pool, 0);
}

sim_result sim_cuda_pool_trim(sim_pool *pool, size_t bytes_to_keep)
{
    if (!sim_pool_find(pool))
        return SIM_ERROR_INVALID_VALUE;
    shrink(pool, bytes_to_keep);
    return SIM_SUCCESS;
}

sim_result sim_cuda_pool_destroy(sim_pool *pool)
{
    if (!sim_pool_find(pool) || pool->is_default)
        return SIM_ERROR_INVALID_VALUE;
    pool->destroyed = true;
    pool->is_current = false;
    end_if_finished(pool);
    return SIM_SUCCESS;
}
