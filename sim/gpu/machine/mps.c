#include "machine/mps.h"

#include <string.h>

#include "machine/seats.h"

bool sim_mps_attach(uint64_t client, uint32_t peer_pid, uint64_t server, bool accounted)
{
    sim_state_lock();
    struct sim_seat *seat = sim_seat_with_id(client);
    const bool known = seat && seat->role == SIM_ROLE_PROGRAM;
    if (known) {
        seat->peer_pid = peer_pid;
        seat->daemon = sim_own_seat->id;
        seat->server = server;
        seat->accounted = accounted;
    }
    sim_state_unlock();
    return known;
}

void sim_mps_terminate(uint64_t client)
{
    sim_state_lock();
    sim_seats_clear_out_the_dead();
    struct sim_seat *seat = sim_seat_with_id(client);
    if (seat)
        sim_seat_fail(seat, SIM_ERROR_MPS_CLIENT_TERMINATED);
    sim_state_unlock();
}

struct sim_mps_client sim_mps_client(uint64_t client)
{
    sim_state_lock();
    sim_seats_clear_out_the_dead();
    const struct sim_seat *seat = sim_seat_with_id(client);
    struct sim_mps_client facts = { .works = seat && !seat->fault };
    for (unsigned card = 0; seat && card < SIM_MAX_CARDS; card++)
        facts.cards |= (uint32_t)(seat->cards[card].contexts > 0) << card;
    sim_state_unlock();
    return facts;
}

size_t sim_mps_killed(uint32_t pids[static SIM_KEPT_KILLS])
{
    sim_state_lock();
    sim_seats_clear_out_the_dead();
    const size_t count = sim_state->killed_count;
    memcpy(pids, sim_state->killed_pids, sizeof sim_state->killed_pids);
    sim_state_unlock();
    return count;
}
