/* Stream-ordered allocation. The size asked for is taken in advance. Afterwards the pool's real growth is
 * charged in its place, and if that has passed the limit, the allocation is undone. */
#include "limit/account.h"
#include "limit/caches.h"
#include "limit/driver.h"
#include "limit/holdings.h"

struct request {
    enum tess_function function;
    cu_address *address;
    size_t bytes;
    bool names_pool;
    cu_handle pool;
    cu_handle stream;       /* as the caller gave it */
    cu_handle plain_stream; /* the same stream, for our own calls */
};

static cu_result ask_driver(const struct request *request)
{
    void *real = tess_driver_callable(request->function);
    if (request->names_pool)
        return ((tess_cuMemAllocFromPoolAsync_type *)real)(request->address, request->bytes, request->pool,
                                                           request->stream);
    return ((tess_cuMemAllocAsync_type *)real)(request->address, request->bytes, request->stream);
}

static void note_pool(cu_handle pool, int type, struct cu_location location)
{
    struct tess_place place = { 0 };
    bool on_device = location.type == CU_LOCATION_DEVICE;
    if (on_device && tess_place_of_device(location.id, &place) != CU_OK)
        return;
    enum tess_cache_kind kind = on_device ? TESS_DEVICE_POOL : TESS_HOST_POOL;
    TESS_LOCKED_SCOPE(tess_caches_lock());
    if (!tess_cache_of_pool(pool))
        tess_cache_add(type == CU_MEMORY_TYPE_MANAGED ? TESS_MANAGED_POOL : kind, pool, &place);
}

/* Keeps the record alive, should another thread destroy the pool, until tess_cache_leave(). */
static struct tess_cache *enter_pool(cu_handle pool)
{
    TESS_LOCKED_SCOPE(tess_caches_lock());
    struct tess_cache *cache = tess_cache_of_pool(pool);
    if (cache)
        cache->callers++;
    return cache;
}

/* A pool that we did not see being made is some device's default pool. */
static struct tess_cache *cache_of(cu_handle pool, cu_device stream_device)
{
    struct tess_cache *cache = enter_pool(pool);
    if (cache)
        return cache;
    struct cu_location location = { CU_LOCATION_DEVICE, stream_device };
    cu_handle candidate = NULL;
    int count = 0;
    if (REAL(cuDeviceGetDefaultMemPool)(&candidate, stream_device) == CU_OK && candidate != pool)
        REAL(cuDeviceGetCount)(&count);
    for (cu_device device = 0; device < count; device++)
        if (REAL(cuDeviceGetDefaultMemPool)(&candidate, device) == CU_OK && candidate == pool)
            location.id = device;
    note_pool(pool, 0, location);
    return enter_pool(pool);
}

static cu_result allocate_managed(const struct request *request, struct tess_gpu *gpu)
{
    uint64_t charge = request->bytes;
    if (!tess_take_managed(gpu, &charge))
        return CU_OUT_OF_MEMORY;
    cu_result result = CU_OK;
    TESS_PATIENTLY(result, gpu, charge, ask_driver(request));
    return tess_holding_begin(result, (struct tess_record){ result == CU_OK ? *request->address : 0, charge,
                                                            TESS_MEMORY_BLOCK, gpu, NULL });
}

static bool has_idle_room(const struct tess_cache *cache, uint64_t bytes)
{
    TESS_LOCKED_SCOPE(tess_caches_lock());
    return tess_cache_idle_bytes(cache) >= bytes;
}

/* A stream can always reuse what it has freed itself; another's blocks may still be busy. */
static bool is_sure_to_reuse(struct tess_cache *cache, const struct request *request)
{
    TESS_LOCKED_SCOPE(tess_caches_lock());
    if (!cache->in_use)
        cache->stream = request->plain_stream;
    cache->several_streams |= cache->stream != request->plain_stream;
    return !cache->several_streams && cache->charged >= request->bytes &&
           tess_cache_idle_bytes(cache) >= request->bytes;
}

static bool prepay(struct tess_cache *cache, const struct request *request, uint64_t *prepaid)
{
    *prepaid = is_sure_to_reuse(cache, request) ? 0 : request->bytes;
    if (tess_try_take(cache->gpu, *prepaid))
        return true;
    /* What is still idle after a trim is waiting for its stream, and reusing it is the last hope. */
    tess_caches_trim(cache->gpu);
    *prepaid = has_idle_room(cache, request->bytes) ? 0 : request->bytes;
    return tess_take(cache->gpu, *prepaid);
}

static cu_result attempt(const struct request *request, struct tess_cache *cache, uint64_t *prepaid,
                         bool *overran)
{
    TESS_LOCKED_SCOPE(tess_caches_lock());
    cu_result result = ask_driver(request);
    if (result == CU_OK)
        cache->block_bytes += request->bytes;
    *overran = tess_cache_settle(cache, prepaid);
    return result;
}

static cu_result allocate_on_device(const struct request *request, struct tess_cache *cache)
{
    struct tess_gpu *gpu = cache->gpu;
    uint64_t prepaid = 0;
    if (!prepay(cache, request, &prepaid))
        return CU_OUT_OF_MEMORY;
    cu_result result = CU_OK;
    bool overran = false;
    TESS_PATIENTLY(result, gpu, request->bytes, attempt(request, cache, &prepaid, &overran));
    tess_give(gpu, prepaid);
    if (result != CU_OK)
        return result;
    if (overran && !tess_take(gpu, 0)) {
        REAL(cuMemFreeAsync)(*request->address, request->plain_stream);
        *request->address = 0;
        tess_cache_block_freed(cache, request->bytes);
        tess_caches_shrink_back(gpu, request->plain_stream);
        return CU_OUT_OF_MEMORY;
    }
    return tess_holding_begin(
        CU_OK, (struct tess_record){ *request->address, request->bytes, TESS_POOL_BLOCK, gpu, cache });
}

static cu_result allocate(struct request request)
{
    /* During capture this only adds a node. The graph pays when it runs. */
    if (!request.address || request.bytes == 0 || (request.names_pool && !request.pool) ||
        tess_stream_is_capturing(request.plain_stream))
        return ask_driver(&request);
    struct tess_place place;
    cu_result result = tess_place_of_stream(request.plain_stream, &place);
    if (result == CU_OK && !request.names_pool)
        result = REAL(cuDeviceGetMemPool)(&request.pool, place.device);
    if (result != CU_OK)
        return result;
    tess_cleanup(tess_cache_leave) struct tess_cache *cache = cache_of(request.pool, place.device);
    if (!cache)
        return CU_OUT_OF_MEMORY;
    if (cache->kind == TESS_HOST_POOL)
        return ask_driver(&request);
    if (cache->kind == TESS_MANAGED_POOL)
        return allocate_managed(&request, cache->gpu ? cache->gpu : place.gpu);
    return allocate_on_device(&request, cache);
}

cu_result cuMemAllocAsync(cu_address *address, size_t bytes, cu_handle stream)
{
    return allocate((struct request){ TESS_cuMemAllocAsync, address, bytes, false, NULL, stream, stream });
}

cu_result cuMemAllocAsync_ptsz(cu_address *address, size_t bytes, cu_handle stream)
{
    return allocate((struct request){ TESS_cuMemAllocAsync_ptsz, address, bytes, false, NULL, stream,
                                      tess_per_thread_stream(stream) });
}

cu_result cuMemAllocFromPoolAsync(cu_address *address, size_t bytes, cu_handle pool, cu_handle stream)
{
    return allocate(
        (struct request){ TESS_cuMemAllocFromPoolAsync, address, bytes, true, pool, stream, stream });
}

cu_result cuMemAllocFromPoolAsync_ptsz(cu_address *address, size_t bytes, cu_handle pool, cu_handle stream)
{
    return allocate((struct request){ TESS_cuMemAllocFromPoolAsync_ptsz, address, bytes, true, pool, stream,
                                      tess_per_thread_stream(stream) });
}

cu_result cuMemPoolCreate(cu_handle *pool, const struct cu_memory_kind *kind)
{
    cu_result result = REAL(cuMemPoolCreate)(pool, kind);
    if (result == CU_OK)
        note_pool(*pool, kind->type, kind->location);
    return result;
}

cu_result cuMemGetDefaultMemPool(cu_handle *pool, struct cu_location *location, int type)
{
    cu_result result = REAL(cuMemGetDefaultMemPool)(pool, location, type);
    if (result == CU_OK)
        note_pool(*pool, type, *location);
    return result;
}

cu_result cuMemGetMemPool(cu_handle *pool, struct cu_location *location, int type)
{
    cu_result result = REAL(cuMemGetMemPool)(pool, location, type);
    if (result == CU_OK)
        note_pool(*pool, type, *location);
    return result;
}

/* Under the lock, so that no other thread asks the driver about a pool that has just gone. */
cu_result cuMemPoolDestroy(cu_handle pool)
{
    tess_cuMemPoolDestroy_type *real = REAL(cuMemPoolDestroy);
    TESS_LOCKED_SCOPE(tess_caches_lock());
    struct tess_cache *cache = tess_cache_of_pool(pool);
    cu_result result = real(pool);
    if (result == CU_OK && cache)
        tess_cache_destroy(cache);
    return result;
}
