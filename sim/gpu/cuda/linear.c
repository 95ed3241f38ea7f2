/* Linear, pitched and managed memory, and freeing a pointer of any kind. */
#include "cuda/address.h"
#include "cuda/context.h"
#include "cuda/graph_memory.h"
#include "cuda/pool.h"

static sim_result allocate(sim_address *address, uint64_t size, enum sim_range_use use,
                           enum sim_address_width width)
{
    if (!address || size == 0)
        return SIM_ERROR_INVALID_VALUE;
    sim_context *context = sim_current();
    struct sim_range range = {
        .size = size, .owner = context, .use = use, .device = (int8_t)context->device
    };
    /* Managed memory counts as if all of it had been touched, but stays on the host if it does not fit. */
    range.resident = use == SIM_RANGE_MANAGED ? sim_device_take_managed(context->device, size)
                                              : sim_device_take(context->device, size) == SIM_SUCCESS;
    if (!range.resident && use != SIM_RANGE_MANAGED)
        return SIM_ERROR_OUT_OF_MEMORY;
    const sim_result result = sim_range_place(&range, width);
    if (result == SIM_SUCCESS)
        *address = range.start;
    else
        sim_range_give_back(&range);
    return result;
}

static sim_result allocate_narrow(sim_address_v1 *address, uint64_t size)
{
    sim_address wide = 0;
    SIM_TRY(address ? allocate(&wide, size, SIM_RANGE_LINEAR, SIM_32_BITS) : SIM_ERROR_INVALID_VALUE);
    *address = (sim_address_v1)wide;
    return SIM_SUCCESS;
}

sim_result sim_cuda_allocate(sim_address *address, size_t size)
{
    return allocate(address, size, SIM_RANGE_LINEAR, SIM_64_BITS);
}

sim_result sim_cuda_allocate_v1(sim_address_v1 *address, unsigned size)
{
    return allocate_narrow(address, size);
}

sim_result sim_cuda_allocate_managed(sim_address *address, size_t size, unsigned flags)
{
    if (flags != SIM_MEM_ATTACH_GLOBAL && flags != SIM_MEM_ATTACH_HOST)
        return SIM_ERROR_INVALID_VALUE;
    return allocate(address, size, SIM_RANGE_MANAGED, SIM_64_BITS);
}

static sim_result choose_pitch(size_t width, size_t height, unsigned element_size, size_t *pitch)
{
    if (width == 0 || height == 0 || (element_size != 4 && element_size != 8 && element_size != 16))
        return SIM_ERROR_INVALID_VALUE;
    if (width > SIM_LARGEST_SIZE)
        return SIM_ERROR_OUT_OF_MEMORY;
    *pitch = sim_round_up(width, sim_described()->pitch_alignment);
    return height > SIM_LARGEST_SIZE / *pitch ? SIM_ERROR_OUT_OF_MEMORY : SIM_SUCCESS;
}

sim_result sim_cuda_allocate_pitched(sim_address *address, size_t *pitch, size_t width, size_t height,
                                     unsigned element_size)
{
    size_t chosen = 0;
    SIM_TRY(pitch ? choose_pitch(width, height, element_size, &chosen) : SIM_ERROR_INVALID_VALUE);
    SIM_TRY(sim_cuda_allocate(address, chosen * height));
    *pitch = chosen;
    return SIM_SUCCESS;
}

sim_result sim_cuda_allocate_pitched_v1(sim_address_v1 *address, unsigned *pitch, unsigned width,
                                        unsigned height, unsigned element_size)
{
    size_t chosen = 0;
    SIM_TRY(pitch ? choose_pitch(width, height, element_size, &chosen) : SIM_ERROR_INVALID_VALUE);
    SIM_TRY(allocate_narrow(address, chosen * height));
    *pitch = (unsigned)chosen;
    return SIM_SUCCESS;
}

sim_result sim_cuda_free(sim_address address)
{
    struct sim_range *range = sim_range_at(address);
    if (!range || range->use == SIM_RANGE_IPC || range->use == SIM_RANGE_RESERVED)
        return address == 0 ? SIM_SUCCESS : SIM_ERROR_INVALID_VALUE;
    if (range->use == SIM_RANGE_GRAPH)
        return sim_block_free(range->owner);
    if (range->use == SIM_RANGE_POOLED)
        sim_pool_free(range, NULL);
    else
        sim_range_end(range);
    return SIM_SUCCESS;
}

sim_result sim_cuda_free_v1(sim_address_v1 address)
{
    return sim_cuda_free(address);
}
