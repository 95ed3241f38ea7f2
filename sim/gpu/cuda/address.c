/* Each power of two has a region of equal slots, so an address gives its record by arithmetic. */
#include "cuda/address.h"

#include <string.h>

#define SMALLEST_SLOT_BITS 9
#define REGION_BITS 41
#define REGION_COUNT (REGION_BITS - SMALLEST_SLOT_BITS + 1)
#define FIRST_REGION (UINT64_C(1) << 44)
#define FIRST_NARROW_ADDRESS SIM_MIB

static struct region {
    struct sim_range *slots;
    size_t count;
    size_t unused; /* 1 + the index of an unused slot, whose `size` leads on in the same way; or 0 */
} regions[REGION_COUNT];

static struct sim_range *narrow; /* in order of address */
static size_t narrow_count;

static sim_result place_wide(struct sim_range *range)
{
    const int least_bits = 64 - __builtin_clzll((range->size - 1) | ((1U << SMALLEST_SLOT_BITS) - 1));
    for (int bits = least_bits; bits <= REGION_BITS; bits++) {
        const uint64_t number = (uint64_t)bits - SMALLEST_SLOT_BITS;
        struct region *region = &regions[number];
        struct sim_range *slot = NULL;
        if (region->unused) {
            slot = &region->slots[region->unused - 1];
            region->unused = slot->size;
        } else if (region->count < UINT64_C(1) << (REGION_BITS - bits)) {
            slot = TESS_APPEND(region->slots, region->count);
        } else {
            continue;
        }
        range->start = FIRST_REGION + (number << REGION_BITS) + ((uint64_t)(slot - region->slots) << bits);
        *slot = *range;
        return SIM_SUCCESS;
    }
    return SIM_ERROR_OUT_OF_MEMORY;
}

static sim_result place_narrow(struct sim_range *range)
{
    size_t at = 0;
    range->start = FIRST_NARROW_ADDRESS;
    for (; at < narrow_count && narrow[at].start - range->start < range->size; at++)
        range->start = sim_round_up(narrow[at].start + narrow[at].size, 1 << SMALLEST_SLOT_BITS);
    if (range->start + range->size > UINT32_MAX)
        return SIM_ERROR_OUT_OF_MEMORY;
    narrow = tess_grow(narrow, narrow_count, sizeof *narrow);
    memmove(&narrow[at + 1], &narrow[at], (narrow_count++ - at) * sizeof *narrow);
    narrow[at] = *range;
    return SIM_SUCCESS;
}

sim_result sim_range_place(struct sim_range *range, enum sim_address_width width)
{
    return width == SIM_64_BITS ? place_wide(range) : place_narrow(range);
}

static bool covers(const struct sim_range *range, sim_address address)
{
    return range->use != SIM_RANGE_UNUSED && address - range->start < range->size;
}

struct sim_range *sim_range_around(sim_address address)
{
    const uint64_t number = (address - FIRST_REGION) >> REGION_BITS;
    if (number < REGION_COUNT) {
        const size_t index = address % (UINT64_C(1) << REGION_BITS) >> (number + SMALLEST_SLOT_BITS);
        const struct region *region = &regions[number];
        return index < region->count && covers(&region->slots[index], address) ? &region->slots[index] : NULL;
    }
    for (size_t i = 0; i < narrow_count; i++)
        if (covers(&narrow[i], address))
            return &narrow[i];
    return NULL;
}

struct sim_range *sim_range_at(sim_address start)
{
    struct sim_range *range = sim_range_around(start);
    return range && range->start == start ? range : NULL;
}

void sim_range_give_back(const struct sim_range *range)
{
    if (range->resident && range->use == SIM_RANGE_MANAGED)
        sim_device_give_managed(range->device, range->size);
    else if (range->resident)
        sim_device_give(range->device, range->size);
}

void sim_range_end(struct sim_range *range)
{
    sim_range_give_back(range);
    if (range->start < FIRST_REGION) {
        memmove(range, range + 1, (size_t)(&narrow[--narrow_count] - range) * sizeof *narrow);
        return;
    }
    struct region *region = &regions[(range->start - FIRST_REGION) >> REGION_BITS];
    *range = (struct sim_range){ .size = region->unused };
    region->unused = (size_t)(range - region->slots) + 1;
}

void sim_ranges_end_owned_by(const void *owner)
{
    for (struct region *region = regions; region < regions + REGION_COUNT; region++)
        for (size_t i = region->count; i-- > 0;)
            if (region->slots[i].owner == owner)
                sim_range_end(&region->slots[i]);
    for (size_t i = narrow_count; i-- > 0;)
        if (narrow[i].owner == owner)
            sim_range_end(&narrow[i]);
}
