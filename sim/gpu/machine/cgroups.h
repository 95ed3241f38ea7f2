/* cgroups.h: the limits that an r615 driver keeps for cgroups.
 *
 * A cgroup is known by its id, the inode number of its folder, which is the same in every namespace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_MAX_LIMITS 2048
#define SIM_NO_LIMIT UINT64_MAX

uint64_t sim_cgroup_at(const char *folder); /* 0 unless it is a folder of cgroup2 */
uint64_t sim_cgroup_own(void);              /* 0 if it cannot be told */

struct sim_limit {
    uint64_t cgroup;
    unsigned card;
    uint64_t soft_bytes, hard_bytes;
    uint64_t charged_bytes; /* only in answers */
    char folder[512];       /* as the setter named it */
};

bool sim_limit_set(const struct sim_limit *limit); /* false if there are too many */
struct sim_limit sim_limit_get(uint64_t cgroup, unsigned card);
struct sim_limit *sim_limits(size_t *count); /* those of removed cgroups too; the caller frees the array */

struct sim_room {
    uint64_t total_bytes, used_bytes, free_bytes;
};
/* The card as a member of the cgroup is shown it. With 0, the card itself. */
struct sim_room sim_room_in(uint64_t cgroup, unsigned card);

/* For a process that has joined: */

uint64_t sim_cgroup_joined(void); /* the one that it is charged to */

/* If the bytes are within its soft limit, has its MPS daemon end a client that is over its own. */
bool sim_limit_evict_for(unsigned card, uint64_t bytes);
