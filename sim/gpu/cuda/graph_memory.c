#include "cuda/graph_memory.h"

#include "cuda/address.h"

static struct reserve {
    uint64_t allocated;
    uint64_t figures[4]; /* by attribute */
} reserves[SIM_MAX_CARDS];

enum {
    USED = SIM_GRAPH_MEM_ATTR_USED_MEM_CURRENT,
    USED_HIGH = SIM_GRAPH_MEM_ATTR_USED_MEM_HIGH,
    RESERVED = SIM_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
    RESERVED_HIGH = SIM_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH,
};

sim_result sim_block_new(struct sim_block **block, sim_device device, uint64_t size)
{
    struct sim_range range = { .size = size, .use = SIM_RANGE_GRAPH, .device = (int8_t)device };
    SIM_TRY(sim_range_place(&range, SIM_64_BITS));
    *block = sim_range_at(range.start)->owner = TESS_NEW(struct sim_block);
    **block = (struct sim_block){ .address = range.start, .device = device, .size = size };
    return SIM_SUCCESS;
}

void sim_block_release(struct sim_block *block)
{
    if (--block->references > 0)
        return;
    sim_range_end(sim_range_at(block->address));
    free(block);
}

void sim_block_allocate(struct sim_block *block)
{
    if (block->allocated)
        return;
    block->allocated = true;
    block->references++;
    reserves[block->device].allocated += block->size;
}

sim_result sim_block_free(struct sim_block *block)
{
    if (!block->allocated)
        return SIM_ERROR_INVALID_VALUE;
    block->allocated = false;
    reserves[block->device].allocated -= block->size;
    sim_block_release(block);
    return SIM_SUCCESS;
}

sim_result sim_graph_memory_reserve(sim_device device, uint64_t bytes)
{
    uint64_t *figures = reserves[device].figures;
    const uint64_t needed = reserves[device].allocated + bytes;
    const uint64_t reserved =
        TESS_MAX(figures[RESERVED], sim_round_up(needed, sim_described()->pool_chunk_bytes));
    SIM_TRY(sim_device_take(device, reserved - figures[RESERVED]));
    figures[RESERVED] = reserved;
    figures[RESERVED_HIGH] = TESS_MAX(figures[RESERVED_HIGH], reserved);
    figures[USED] = TESS_MAX(figures[USED], needed);
    figures[USED_HIGH] = TESS_MAX(figures[USED_HIGH], needed);
    return SIM_SUCCESS;
}

sim_result sim_cuda_graph_memory_trim(sim_device device)
{
    SIM_TRY(sim_device_check(device));
    struct reserve *reserve = &reserves[device];
    const uint64_t kept = sim_round_up(reserve->allocated, sim_described()->pool_chunk_bytes);
    sim_device_give(device, reserve->figures[RESERVED] - kept);
    reserve->figures[RESERVED] = kept;
    reserve->figures[USED] = reserve->allocated;
    return SIM_SUCCESS;
}

sim_result sim_cuda_graph_memory_attribute(sim_device device, int attribute, void *value)
{
    SIM_TRY(value && attribute >= USED && attribute <= RESERVED_HIGH ? sim_device_check(device)
                                                                     : SIM_ERROR_INVALID_VALUE);
    *(uint64_t *)value = reserves[device].figures[attribute];
    return SIM_SUCCESS;
}

sim_result sim_cuda_graph_memory_set_attribute(sim_device device, int attribute, void *value)
{
    SIM_TRY(sim_device_check(device));
    if (!value || *(uint64_t *)value != 0 || (attribute != USED_HIGH && attribute != RESERVED_HIGH))
        return SIM_ERROR_INVALID_VALUE;
    uint64_t *figures = reserves[device].figures;
    figures[attribute] = figures[attribute == USED_HIGH ? USED : RESERVED];
    return SIM_SUCCESS;
}
