/* Questions about a pointer. */
#include "cuda/address.h"
#include "cuda/host.h"
#include "cuda/pool.h"
#include "cuda/vmm.h"

/* Host memory is described as a range on no device. */
static bool describe(sim_address address, struct sim_range *described)
{
    const struct sim_range *range = sim_range_around(address);
    if (!range)
        return sim_host_describe(address, described);
    *described = *range;
    return range->use != SIM_RANGE_RESERVED || sim_mapping_describe(address, described);
}

sim_result sim_cuda_pointer_range(sim_address *start, size_t *size, sim_address address)
{
    struct sim_range range;
    if (!describe(address, &range))
        return SIM_ERROR_NOT_FOUND;
    if (start)
        *start = range.start;
    if (size)
        *size = range.size;
    return SIM_SUCCESS;
}

sim_result sim_cuda_pointer_range_v1(sim_address_v1 *start, unsigned *size, sim_address_v1 address)
{
    sim_address wide_start = 0;
    size_t wide_size = 0;
    SIM_TRY(sim_cuda_pointer_range(&wide_start, &wide_size, address));
    if (start)
        *start = (sim_address_v1)wide_start;
    if (size)
        *size = (unsigned)wide_size;
    return SIM_SUCCESS;
}

sim_result sim_cuda_pointer_attribute(void *value, int attribute, sim_address address)
{
    struct sim_range range;
    if (!value || !describe(address, &range))
        return SIM_ERROR_INVALID_VALUE;
    sim_pool *pool = range.use == SIM_RANGE_POOLED ? range.owner : NULL;
    const bool managed =
        range.use == SIM_RANGE_MANAGED || (pool && pool->properties.type == SIM_MEM_ALLOCATION_TYPE_MANAGED);
    switch (attribute) {
    case SIM_POINTER_ATTRIBUTE_CONTEXT:
        *(void **)value = range.use < SIM_RANGE_POOLED ? range.owner : NULL;
        break;
    case SIM_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(int *)value =
            range.device == SIM_NO_DEVICE && !managed ? SIM_MEMORYTYPE_HOST : SIM_MEMORYTYPE_DEVICE;
        break;
    case SIM_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(sim_address *)value = address;
        break;
    case SIM_POINTER_ATTRIBUTE_IS_MANAGED:
        *(int *)value = managed;
        break;
    case SIM_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = TESS_MAX(range.device, 0);
        break;
    case SIM_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(sim_address *)value = range.start;
        break;
    case SIM_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = range.size;
        break;
    case SIM_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(sim_pool **)value = pool;
        break;
    default:
        return SIM_ERROR_INVALID_VALUE;
    }
    return SIM_SUCCESS;
}
