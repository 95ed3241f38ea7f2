/* mps.h: which processes depend on an MPS daemon. They are named by the ids that they got on joining. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_KEPT_KILLS 256

/* For the daemon: */

/* With server 0 the client keeps its own contexts. Only those that are accounted evict and are evicted.
 * False if there is no such process. */
bool sim_mps_attach(uint64_t client, uint32_t peer_pid, uint64_t server, bool accounted);
void sim_mps_terminate(uint64_t client);

struct sim_mps_client {
    bool works;     /* neither dead nor terminated */
    uint32_t cards; /* a bit for each on which it has a context */
};
struct sim_mps_client sim_mps_client(uint64_t client);

/* The peer pids of a server's clients that died with work in flight, oldest first. */
size_t sim_mps_killed(uint32_t pids[static SIM_KEPT_KILLS]);
