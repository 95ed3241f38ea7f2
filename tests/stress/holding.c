#include "holding.h"

enum {
    ROW_BYTES = 4000, /* not a multiple of any pitch */
    ARRAY_WIDTH = 4096,
    GRANULE_BYTES = 2 << 20,
};

bool granted(sim_result result, const char *call)
{
    if (result != SIM_SUCCESS && result != SIM_ERROR_OUT_OF_MEMORY)
        fail("%s gave error %d", call, (int)result);
    return result == SIM_SUCCESS;
}

static size_t count_of(size_t unit, size_t bytes)
{
    return (bytes + unit - 1) / unit;
}

/* The mapping alone keeps the memory, as in llama.cpp. */
static bool take_mapped(struct holding *holding)
{
    sim_memory_properties where = { .type = SIM_MEM_ALLOCATION_TYPE_PINNED,
                                    .location.type = SIM_MEM_LOCATION_TYPE_DEVICE };
    sim_memory_handle handle = 0;
    holding->bytes = count_of(GRANULE_BYTES, holding->bytes) * GRANULE_BYTES;
    if (!GRANTED(cuMemCreate(&handle, holding->bytes, &where, 0)))
        return false;
    MUST(cuMemAddressReserve(&holding->address, holding->bytes, 0, 0, 0));
    MUST(cuMemMap(holding->address, holding->bytes, 0, handle, 0));
    MUST(cuMemRelease(handle));
    return true;
}

static bool take_array(struct holding *holding)
{
    sim_array_shape shape = { ARRAY_WIDTH, count_of(ARRAY_WIDTH, holding->bytes), SIM_AD_FORMAT_UNSIGNED_INT8,
                              1 };
    return GRANTED(cuArrayCreate_v2(&holding->array, &shape));
}

static bool take_context(struct holding *holding)
{
    if (!GRANTED(cuCtxCreate_v2(&holding->context, 0, 0)))
        return false;
    MUST(cuCtxPopCurrent_v2(&holding->context));
    return true;
}

static bool take(struct holding *holding)
{
    size_t bytes = holding->bytes, pitch = 0;
    switch (holding->kind) {
    case LINEAR:
        return GRANTED(cuMemAlloc_v2(&holding->address, bytes));
    case PITCHED:
        return GRANTED(
            cuMemAllocPitch_v2(&holding->address, &pitch, ROW_BYTES, count_of(ROW_BYTES, bytes), 4));
    case MANAGED:
        return GRANTED(cuMemAllocManaged(&holding->address, bytes, SIM_MEM_ATTACH_GLOBAL));
    case ARRAY:
        return take_array(holding);
    case MAPPED:
        return take_mapped(holding);
    case POOLED:
        /* Whole chunks: the library learns of a pool's rounding only once the driver has done it. */
        bytes = count_of(POOL_CHUNK_BYTES, bytes) * POOL_CHUNK_BYTES;
        return GRANTED(cuMemAllocAsync(&holding->address, bytes, NULL));
    default:
        return take_context(holding);
    }
}

bool holding_take(struct holding *holding, enum kind kind, size_t bytes)
{
    *holding = (struct holding){ .kind = kind, .bytes = bytes };
    if (!take(holding))
        holding->bytes = 0;
    return holding->bytes > 0;
}

void holding_give_back(struct holding *holding)
{
    switch (holding->kind) {
    case ARRAY:
        MUST(cuArrayDestroy(holding->array));
        break;
    case MAPPED:
        MUST(cuMemUnmap(holding->address, holding->bytes));
        MUST(cuMemAddressFree(holding->address, holding->bytes));
        break;
    case POOLED:
        MUST(cuMemFreeAsync(holding->address, NULL));
        MUST(cuStreamSynchronize(NULL));
        break;
    case CONTEXT:
        MUST(cuCtxDestroy_v2(holding->context));
        break;
    default:
        MUST(cuMemFree_v2(holding->address));
    }
    holding->bytes = 0;
}
