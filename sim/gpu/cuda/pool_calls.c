/* Choosing a pool, its attributes, and the stream-ordered calls. */
#include "cuda/capture.h"
#include "cuda/context.h"
#include "cuda/pool.h"

static sim_result device_for(const sim_location *location, int type, sim_device *device)
{
    if (!location || (type != SIM_MEM_ALLOCATION_TYPE_PINNED && type != SIM_MEM_ALLOCATION_TYPE_MANAGED))
        return SIM_ERROR_INVALID_VALUE;
    *device = SIM_NO_DEVICE;
    if (type == SIM_MEM_ALLOCATION_TYPE_MANAGED && location->type == SIM_MEM_LOCATION_TYPE_NONE)
        return SIM_SUCCESS;
    return sim_location_device(*location, device);
}

static bool serves(const sim_pool *pool, const sim_location *location, int type)
{
    const sim_location *own = &pool->properties.location;
    return pool->properties.type == type && own->type == location->type &&
           (own->type != SIM_MEM_LOCATION_TYPE_DEVICE || own->id == location->id);
}

sim_result sim_cuda_pool_create(sim_pool **pool, const sim_pool_properties *properties)
{
    sim_device device = SIM_NO_DEVICE;
    SIM_TRY(pool && properties ? device_for(&properties->location, properties->type, &device)
                               : SIM_ERROR_INVALID_VALUE);
    *pool = sim_pool_new(properties, device);
    return SIM_SUCCESS;
}

sim_result sim_cuda_default_pool(sim_pool **pool, sim_location *location, int type)
{
    sim_device device = SIM_NO_DEVICE;
    SIM_TRY(pool ? device_for(location, type, &device) : SIM_ERROR_INVALID_VALUE);
    for (*pool = sim_pools(); *pool; *pool = (*pool)->next)
        if ((*pool)->is_default && serves(*pool, location, type))
            return SIM_SUCCESS;
    *pool = sim_pool_new(&(sim_pool_properties){ .type = type, .location = *location }, device);
    (*pool)->is_default = true;
    return SIM_SUCCESS;
}

sim_result sim_cuda_current_pool(sim_pool **pool, sim_location *location, int type)
{
    SIM_TRY(sim_cuda_default_pool(pool, location, type));
    for (sim_pool *each = sim_pools(); each; each = each->next)
        if (each->is_current && serves(each, location, type))
            *pool = each;
    return SIM_SUCCESS;
}

sim_result sim_cuda_set_pool(sim_location *location, int type, sim_pool *pool)
{
    sim_pool *previous = NULL;
    SIM_TRY(sim_cuda_current_pool(&previous, location, type));
    if (!sim_pool_find(pool) || pool->imported || !serves(pool, location, type))
        return SIM_ERROR_INVALID_VALUE;
    previous->is_current = false;
    pool->is_current = true;
    return SIM_SUCCESS;
}

#define ON_DEVICE(device) \
    &(sim_location){ SIM_MEM_LOCATION_TYPE_DEVICE, (device) }, SIM_MEM_ALLOCATION_TYPE_PINNED

sim_result sim_cuda_device_default_pool(sim_pool **pool, sim_device device)
{
    return sim_cuda_default_pool(pool, ON_DEVICE(device));
}

sim_result sim_cuda_device_current_pool(sim_pool **pool, sim_device device)
{
    return sim_cuda_current_pool(pool, ON_DEVICE(device));
}

sim_result sim_cuda_device_set_pool(sim_device device, sim_pool *pool)
{
    return sim_cuda_set_pool(ON_DEVICE(device), pool);
}

static int *reuse_policy(sim_pool *pool, int attribute)
{
    const int index = attribute - SIM_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
    return index >= 0 && attribute <= SIM_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES
               ? &pool->reuse_policies[index]
               : NULL;
}

sim_result sim_cuda_pool_attribute(sim_pool *pool, int attribute, void *value)
{
    if (!value || !sim_pool_find(pool) || attribute < 1 || attribute > SIM_MEMPOOL_ATTR_USED_MEM_HIGH)
        return SIM_ERROR_INVALID_VALUE;
    const uint64_t figures[] = {
        [SIM_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->release_threshold,
        [SIM_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->object.bytes,
        [SIM_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->reserved_high,
        [SIM_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used,
        [SIM_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->used_high,
    };
    const int *policy = reuse_policy(pool, attribute);
    if (policy)
        *(int *)value = *policy;
    else
        *(uint64_t *)value = figures[attribute];
    return SIM_SUCCESS;
}

sim_result sim_cuda_pool_set_attribute(sim_pool *pool, int attribute, void *value)
{
    if (!value || !sim_pool_find(pool) || attribute < 1)
        return SIM_ERROR_INVALID_VALUE;
    int *policy = reuse_policy(pool, attribute);
    if (policy)
        *policy = *(int *)value;
    else if (attribute == SIM_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->release_threshold = *(uint64_t *)value;
    else if (attribute == SIM_MEMPOOL_ATTR_RESERVED_MEM_HIGH && *(uint64_t *)value == 0)
        pool->reserved_high = pool->object.bytes;
    else if (attribute == SIM_MEMPOOL_ATTR_USED_MEM_HIGH && *(uint64_t *)value == 0)
        pool->used_high = pool->used;
    else
        return SIM_ERROR_INVALID_VALUE;
    return SIM_SUCCESS;
}

static sim_result allocate(sim_address *address, size_t size, sim_pool *pool, sim_stream *stream)
{
    if (!address || pool->imported)
        return SIM_ERROR_INVALID_VALUE;
    if (size == 0) {
        *address = 0;
        return SIM_SUCCESS;
    }
    if (!stream->capture)
        return sim_pool_allocate(pool, size, address);
    sim_node_parameters node = { .type = SIM_GRAPH_NODE_TYPE_MEM_ALLOC,
                                 .allocation = { .pool = pool->properties, .bytes = size } };
    SIM_TRY(sim_capture_add(stream, &node));
    *address = node.allocation.address;
    return SIM_SUCCESS;
}

sim_result sim_cuda_allocate_from_pool(sim_address *address, size_t size, sim_pool *pool, sim_stream *stream)
{
    SIM_TRY(sim_pool_find(pool) ? sim_stream_use(&stream) : SIM_ERROR_INVALID_VALUE);
    return allocate(address, size, pool, stream);
}

sim_result sim_cuda_allocate_async(sim_address *address, size_t size, sim_stream *stream)
{
    sim_pool *pool = NULL;
    SIM_TRY(sim_stream_use(&stream));
    SIM_TRY(sim_cuda_device_current_pool(&pool, stream->context->device));
    return allocate(address, size, pool, stream);
}

sim_result sim_cuda_free_async(sim_address address, sim_stream *stream)
{
    SIM_TRY(sim_stream_use(&stream));
    if (stream->capture && address != 0)
        return sim_capture_add(
            stream, &(sim_node_parameters){ .type = SIM_GRAPH_NODE_TYPE_MEM_FREE, .freed = address });
    struct sim_range *range = sim_range_at(address);
    if (!range || range->use != SIM_RANGE_POOLED)
        return sim_cuda_free(address);
    sim_pool_free(range, stream);
    return SIM_SUCCESS;
}
