#include "cuda/vmm.h"

#include <string.h>

#define GRANULARITY (2 * SIM_MIB)

struct reservation {
    struct mapping {
        sim_address start, end;
        struct sim_memory *memory;
    } * mappings; /* in order of address */
    size_t count;
};

static const struct sim_kind memory_kind = { sizeof(struct sim_memory), NULL };

struct sim_memory *sim_memory_find(sim_memory_handle handle)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI makes this handle a number */
    struct sim_memory *memory = sim_object_find(&memory_kind, (void *)(uintptr_t)handle);
    return memory && memory->handles > 0 ? memory : NULL;
}

static void end_if_finished(struct sim_memory *memory)
{
    if (memory->handles == 0 && memory->mappings == 0)
        sim_object_end(memory);
}

void sim_memory_unmapped(struct sim_memory *memory)
{
    memory->mappings--;
    end_if_finished(memory);
}

sim_result sim_memory_new(sim_memory_handle *handle, uint64_t size, const sim_memory_properties *properties,
                          sim_device device)
{
    struct sim_memory *memory = sim_object_new_holding(&memory_kind, NULL, device, size);
    if (!memory)
        return SIM_ERROR_OUT_OF_MEMORY;
    memory->properties = *properties;
    memory->size = size;
    memory->handles = 1;
    *handle = (uintptr_t)memory;
    return SIM_SUCCESS;
}

static sim_result device_for(const sim_memory_properties *properties, sim_device *device)
{
    if (!properties || properties->type != SIM_MEM_ALLOCATION_TYPE_PINNED)
        return SIM_ERROR_INVALID_VALUE;
    return sim_location_device(properties->location, device);
}

static bool is_size(uint64_t size)
{
    return size > 0 && size % GRANULARITY == 0;
}

sim_result sim_cuda_vmm_granularity(size_t *granularity, const sim_memory_properties *properties, int option)
{
    sim_device device = SIM_NO_DEVICE;
    SIM_TRY(granularity && (option == 0 || option == 1) ? device_for(properties, &device)
                                                        : SIM_ERROR_INVALID_VALUE);
    *granularity = GRANULARITY;
    return SIM_SUCCESS;
}

sim_result sim_cuda_vmm_create(sim_memory_handle *handle, size_t size,
                               const sim_memory_properties *properties, unsigned long long flags)
{
    sim_device device = SIM_NO_DEVICE;
    SIM_TRY(handle && is_size(size) && flags == 0 ? device_for(properties, &device)
                                                  : SIM_ERROR_INVALID_VALUE);
    return sim_memory_new(handle, size, properties, device);
}

sim_result sim_cuda_vmm_release(sim_memory_handle handle)
{
    struct sim_memory *memory = sim_memory_find(handle);
    if (!memory)
        return SIM_ERROR_INVALID_VALUE;
    memory->handles--;
    end_if_finished(memory);
    return SIM_SUCCESS;
}

sim_result sim_cuda_vmm_properties(sim_memory_properties *properties, sim_memory_handle handle)
{
    const struct sim_memory *memory = sim_memory_find(handle);
    if (!properties || !memory)
        return SIM_ERROR_INVALID_VALUE;
    *properties = memory->properties;
    return SIM_SUCCESS;
}

sim_result sim_cuda_vmm_reserve(sim_address *address, size_t size, size_t alignment,
                                TESS_UNUSED sim_address hint, unsigned long long flags)
{
    if (!address || !is_size(size) || (alignment & (alignment - 1)) != 0 || flags != 0)
        return SIM_ERROR_INVALID_VALUE;
    struct sim_range range = { .size = TESS_MAX(size, alignment), .use = SIM_RANGE_RESERVED };
    SIM_TRY(sim_range_place(&range, SIM_64_BITS));
    struct sim_range *placed = sim_range_at(range.start);
    placed->size = size;
    placed->owner = TESS_NEW(struct reservation);
    *address = range.start;
    return SIM_SUCCESS;
}

/* The one that holds the whole stretch, or NULL. */
static struct reservation *reservation_around(sim_address start, uint64_t size)
{
    const struct sim_range *range = sim_range_around(start);
    const bool holds =
        range && range->use == SIM_RANGE_RESERVED && size <= range->start + range->size - start;
    return holds && size > 0 ? range->owner : NULL;
}

sim_result sim_cuda_vmm_unreserve(sim_address address, size_t size)
{
    struct sim_range *range = sim_range_at(address);
    struct reservation *reservation = reservation_around(address, size);
    if (!range || !reservation || range->size != size || reservation->count > 0)
        return SIM_ERROR_INVALID_VALUE;
    free(reservation->mappings);
    free(reservation);
    sim_range_end(range);
    return SIM_SUCCESS;
}

static size_t first_ending_after(const struct reservation *reservation, sim_address address)
{
    size_t low = 0, high = reservation->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (reservation->mappings[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static const struct mapping *mapping_around(sim_address address)
{
    const struct reservation *reservation = reservation_around(address, 1);
    if (!reservation)
        return NULL;
    const size_t at = first_ending_after(reservation, address);
    return at < reservation->count && reservation->mappings[at].start <= address ? &reservation->mappings[at]
                                                                                 : NULL;
}

bool sim_mapping_describe(sim_address address, struct sim_range *range)
{
    const struct mapping *mapping = mapping_around(address);
    if (!mapping)
        return false;
    const sim_location location = mapping->memory->properties.location;
    range->start = mapping->start;
    range->size = mapping->end - mapping->start;
    range->device = (int8_t)(location.type == SIM_MEM_LOCATION_TYPE_DEVICE ? location.id : SIM_NO_DEVICE);
    return true;
}

sim_result sim_cuda_vmm_map(sim_address start, size_t size, size_t offset, sim_memory_handle handle,
                            unsigned long long flags)
{
    struct sim_memory *memory = sim_memory_find(handle);
    struct reservation *reservation = reservation_around(start, size);
    if (!memory || !reservation || !is_size(size) || start % GRANULARITY != 0 || size > memory->size ||
        flags != 0 || memory->properties.usage & SIM_MEM_CREATE_USAGE_TILE_POOL)
        return SIM_ERROR_INVALID_VALUE;
    if (offset != 0)
        return SIM_ERROR_NOT_SUPPORTED;
    const size_t at = first_ending_after(reservation, start);
    if (at < reservation->count && reservation->mappings[at].start < start + size)
        return SIM_ERROR_INVALID_VALUE;
    reservation->mappings = tess_grow(reservation->mappings, reservation->count, sizeof(struct mapping));
    struct mapping *mapping = &reservation->mappings[at];
    memmove(mapping + 1, mapping, (reservation->count++ - at) * sizeof *mapping);
    *mapping = (struct mapping){ start, start + size, memory };
    memory->mappings++;
    return SIM_SUCCESS;
}

/* How many whole mappings, one after the other, make up exactly that stretch; 0 if none do. */
static size_t mappings_in(sim_address start, uint64_t size)
{
    const struct reservation *reservation = reservation_around(start, size);
    if (!reservation)
        return 0;
    const size_t first = first_ending_after(reservation, start);
    size_t at = first;
    sim_address reached = start;
    while (reached < start + size && at < reservation->count && reservation->mappings[at].start == reached)
        reached = reservation->mappings[at++].end;
    return reached == start + size ? at - first : 0;
}

sim_result sim_cuda_vmm_unmap(sim_address start, size_t size)
{
    const size_t count = mappings_in(start, size);
    if (count == 0)
        return SIM_ERROR_INVALID_VALUE;
    struct reservation *reservation = reservation_around(start, size);
    const size_t at = first_ending_after(reservation, start);
    struct mapping *first = &reservation->mappings[at];
    for (size_t i = 0; i < count; i++)
        sim_memory_unmapped(first[i].memory);
    reservation->count -= count;
    memmove(first, first + count, (reservation->count - at) * sizeof *first);
    return SIM_SUCCESS;
}

sim_result sim_cuda_vmm_set_access(sim_address start, size_t size, const void *access, size_t count)
{
    return access && count > 0 && mappings_in(start, size) > 0 ? SIM_SUCCESS : SIM_ERROR_INVALID_VALUE;
}

sim_result sim_cuda_vmm_retain(sim_memory_handle *handle, void *address)
{
    const struct mapping *mapping = mapping_around((uintptr_t)address);
    if (!handle || !mapping)
        return SIM_ERROR_INVALID_VALUE;
    mapping->memory->handles++;
    *handle = (uintptr_t)mapping->memory;
    return SIM_SUCCESS;
}
