/* vmm.h: memory that is created apart from its addresses. It lasts until every handle is released and every
 * mapping is gone. */
#pragma once

#include "cuda/address.h"
#include "cuda/object.h"

struct sim_memory {
    struct sim_object object;
    sim_memory_properties properties;
    uint64_t size;
    unsigned handles, mappings;
};

struct sim_memory *sim_memory_find(sim_memory_handle handle); /* NULL if it has none outstanding */
void sim_memory_unmapped(struct sim_memory *memory);          /* counts one mapping less */

/* With one handle. SIM_NO_DEVICE makes it cost nothing. */
sim_result sim_memory_new(sim_memory_handle *handle, uint64_t size, const sim_memory_properties *properties,
                          sim_device device);

/* Narrows a reserved range to the mapping at an address. False if there is none. */
bool sim_mapping_describe(sim_address address, struct sim_range *range);
