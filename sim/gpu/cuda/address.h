/* address.h: the process's device addresses. Nothing is behind them. A freed address is soon given out
 * again, as the real driver's are. */
#pragma once

#include "cuda/driver.h"

enum sim_range_use {
    SIM_RANGE_UNUSED,
    SIM_RANGE_LINEAR,   /* owned by a context */
    SIM_RANGE_MANAGED,  /* owned by a context */
    SIM_RANGE_IPC,      /* owned by a context */
    SIM_RANGE_EXTERNAL, /* owned by a context */
    SIM_RANGE_POOLED,   /* owned by a pool */
    SIM_RANGE_GRAPH,    /* owned by a block of graph memory */
    SIM_RANGE_RESERVED, /* owned by its list of mappings */
};

struct sim_range {
    sim_address start;
    uint64_t size;
    void *owner;
    uint8_t use;
    int8_t device;
    bool resident; /* holds `size` of the device's memory, given back at the end */
};

enum sim_address_width {
    SIM_64_BITS, /* constant time; the start is aligned to the size, rounded up to a power of two */
    SIM_32_BITS, /* for the first ABI; linear time */
};

/* Sets the start and records a copy. */
sim_result sim_range_place(struct sim_range *range, enum sim_address_width width);

/* NULL if there is none. The pointer is good until the next range is placed or ended. */
struct sim_range *sim_range_around(sim_address address);
struct sim_range *sim_range_at(sim_address start);

void sim_range_give_back(const struct sim_range *range); /* the memory of one that could not be placed */
void sim_range_end(struct sim_range *range);
void sim_ranges_end_owned_by(const void *owner);
