/* physical.h: the cards' memory, which all processes of a machine share. Any thread may call. A card is
 * named by its line in the description. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_MAX_PROCESSES 2048

/* Comes before the rest. False, with the reason on stderr, if the machine is unusable. */
bool sim_physical_open(void);

/* Any process may look. The dead hold nothing. */

struct sim_usage {
    uint64_t used_bytes;
    uint64_t peak_bytes;
};
struct sim_usage sim_physical_usage(unsigned card);
void sim_physical_reset_peak(unsigned card);

struct sim_user {
    uint32_t pid;
    uint64_t bytes;
    int64_t last_launch; /* wall time, or 0 */
};
/* The processes that have a context on the card. The caller frees the array. */
struct sim_user *sim_physical_users(unsigned card, size_t *count);

/* Only a process that has joined may hold memory, and a child that it forks must not call these. */

bool sim_physical_join(void); /* false if the machine has too many processes */
bool sim_physical_take(unsigned card, uint64_t bytes);
void sim_physical_give(unsigned card, uint64_t bytes);
void sim_physical_count_contexts(unsigned card, int change);
void sim_physical_note_launch(unsigned card);
