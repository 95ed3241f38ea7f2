/* What a cgroup is charged is added up from the seats when it is needed, so no death can leave it wrong. */
#include "machine/cgroups.h"

#include "base/alloc.h"
#include "machine/seats.h"

static struct sim_limit *limit_of(uint64_t cgroup, unsigned card)
{
    for (unsigned i = 0; i < sim_state->limit_count; i++)
        if (sim_state->limits[i].cgroup == cgroup && sim_state->limits[i].card == card)
            return &sim_state->limits[i];
    return NULL;
}

static uint64_t charge_of(const struct sim_seat *seat, unsigned card)
{
    return seat->cards[card].bytes - seat->cards[card].managed_bytes;
}

static uint64_t charged_to(uint64_t cgroup, unsigned card)
{
    uint64_t bytes = 0;
    SIM_EACH_SEAT (seat)
        bytes += seat->cgroup == cgroup ? charge_of(seat, card) : 0;
    return bytes;
}

static void forget(struct sim_limit *limit)
{
    *limit = sim_state->limits[sim_state->limit_count - 1];
    sim_state->limit_count--;
}

/* A removed cgroup takes its hard limit with it, but leaves a soft one behind. */
static void forget_removed_cgroups(void)
{
    for (unsigned i = sim_state->limit_count; i-- > 0;) {
        struct sim_limit *limit = &sim_state->limits[i];
        if (limit->soft_bytes == 0 && sim_cgroup_at(limit->folder) != limit->cgroup)
            forget(limit);
    }
}

static bool add(const struct sim_limit *limit)
{
    if (sim_state->limit_count == SIM_MAX_LIMITS)
        forget_removed_cgroups();
    if (sim_state->limit_count == SIM_MAX_LIMITS)
        return false;
    sim_state->limits[sim_state->limit_count] = *limit;
    sim_state->limit_count++;
    return true;
}

bool sim_limit_set(const struct sim_limit *limit)
{
    const bool clears = limit->soft_bytes == 0 && limit->hard_bytes == SIM_NO_LIMIT;
    bool done = true;
    sim_state_lock();
    struct sim_limit *known = limit_of(limit->cgroup, limit->card);
    if (known && clears)
        forget(known);
    else if (known)
        *known = *limit;
    else if (!clears)
        done = add(limit);
    sim_state_unlock();
    return done;
}

struct sim_limit sim_limit_get(uint64_t cgroup, unsigned card)
{
    sim_state_lock();
    sim_seats_clear_out_the_dead();
    const struct sim_limit *known = limit_of(cgroup, card);
    struct sim_limit limit =
        known ? *known : (struct sim_limit){ .cgroup = cgroup, .card = card, .hard_bytes = SIM_NO_LIMIT };
    limit.charged_bytes = charged_to(cgroup, card);
    sim_state_unlock();
    return limit;
}

struct sim_limit *sim_limits(size_t *count)
{
    struct sim_limit *limits = NULL;
    *count = 0;
    sim_state_lock();
    sim_seats_clear_out_the_dead();
    for (unsigned i = 0; i < sim_state->limit_count; i++) {
        struct sim_limit *limit = TESS_APPEND(limits, *count);
        *limit = sim_state->limits[i];
        limit->charged_bytes = charged_to(limit->cgroup, limit->card);
    }
    sim_state_unlock();
    return limits;
}

struct sim_room sim_room_in(uint64_t cgroup, unsigned card)
{
    const uint64_t capacity = sim_described()->cards[card].usable_bytes;
    sim_state_lock();
    sim_seats_clear_out_the_dead();
    const uint64_t used = TESS_MIN(sim_state->cards[card].used_bytes, capacity);
    struct sim_room room = { capacity, used, capacity - used };
    const struct sim_limit *limit = limit_of(cgroup, card);
    if (limit && limit->hard_bytes < capacity) {
        const uint64_t charged = charged_to(cgroup, card);
        room.total_bytes = limit->hard_bytes;
        room.used_bytes = TESS_MIN(charged, room.total_bytes);
        room.free_bytes = TESS_MIN(room.free_bytes, room.total_bytes - room.used_bytes);
    }
    sim_state_unlock();
    return room;
}

uint64_t sim_cgroup_joined(void)
{
    return sim_own_seat->cgroup;
}

bool sim_limit_allows(unsigned card, uint64_t bytes)
{
    const struct sim_limit *limit = limit_of(sim_own_seat->cgroup, card);
    if (!limit || charged_to(limit->cgroup, card) + bytes <= limit->hard_bytes)
        return true;
    sim_seats_clear_out_the_dead();
    return charged_to(limit->cgroup, card) + bytes <= limit->hard_bytes;
}

/* The largest client of the cgroup that is furthest over. */
static struct sim_seat *choose_victim(unsigned card)
{
    struct sim_seat *victim = NULL;
    uint64_t most_over = 0;
    SIM_EACH_SEAT (seat) {
        const struct sim_limit *limit = limit_of(seat->cgroup, card);
        if (!limit || seat->daemon != sim_own_seat->daemon || charge_of(seat, card) == 0)
            continue;
        const uint64_t charged = charged_to(seat->cgroup, card);
        const uint64_t over = charged - TESS_MIN(charged, limit->soft_bytes);
        if (over > most_over ||
            (victim && over == most_over && charge_of(seat, card) > charge_of(victim, card))) {
            victim = seat;
            most_over = over;
        }
    }
    return victim;
}

bool sim_limit_evict_for(unsigned card, uint64_t bytes)
{
    if (sim_switch(SIM_SWITCH_MPS_HANGS) || !sim_seat_lock_own())
        return false;
    sim_seats_clear_out_the_dead();
    const struct sim_limit *own = limit_of(sim_own_seat->cgroup, card);
    const bool entitled = own && sim_own_seat->accounted &&
                          bytes <= sim_described()->cards[card].usable_bytes &&
                          charged_to(own->cgroup, card) + bytes <= own->soft_bytes;
    struct sim_seat *victim = entitled && sim_seat_with_id(sim_own_seat->daemon) ? choose_victim(card) : NULL;
    if (victim)
        sim_seat_fail(victim, SIM_ERROR_MPS_CLIENT_TERMINATED);
    sim_state_unlock();
    return victim != NULL;
}
