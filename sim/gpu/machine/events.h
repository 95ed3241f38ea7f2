/* events.h: the latest errors that the cards have raised, numbered from 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SIM_KEPT_EVENTS 256

struct sim_event_record {
    unsigned card;
    uint64_t type, data; /* as NVML gives them */
};

void sim_events_raise(struct sim_event_record event);
uint64_t sim_events_count(void);

/* Reads the oldest that is kept from *next on, and moves *next just past it. False if there is none. */
bool sim_events_read(uint64_t *next, struct sim_event_record *event);
