/* The dead are looked for only when it matters: before a refusal, a new peak or a report. One thread of each
 * process holds its seat's `watch`, a robust mutex. The kernel marks that at death or exec, and does so
 * before it closes the process's files. So the memory is back on the card before anyone can learn of the
 * death from a file lock, and looking costs no system call. If that thread ends first, the seat's record
 * answers until the process's next call. */
#include "machine/seats.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

struct sim_seat *sim_own_seat;
const struct sim_card *sim_own_cards;
static pthread_key_t watcher;

static unsigned number_of(const struct sim_seat *seat)
{
    return (unsigned)(seat - sim_state->seats);
}

struct sim_seat *sim_seat_with_id(uint64_t id)
{
    struct sim_seat *seat = &sim_state->seats[id % SIM_MAX_PROCESSES];
    return seat->pid && seat->id == id ? seat : NULL;
}

pid_t sim_seat_pid(const struct sim_seat *seat)
{
    const pid_t owner = sim_record_owner(SIM_SHELF_SEATS, number_of(seat));
    return owner >= 0 ? owner : (pid_t)seat->pid; /* it has closed a descriptor that was not its own */
}

static void take_all_back(struct sim_seat *seat)
{
    for (unsigned card = 0; card < SIM_MAX_CARDS; card++) {
        sim_state->cards[card].used_bytes -= seat->cards[card].bytes;
        seat->cards[card] = (struct sim_holding){ 0 };
    }
}

void sim_seat_fail(struct sim_seat *seat, sim_result fault)
{
    if (!seat->fault)
        seat->fault = fault;
    seat->work_in_flight = false;
    take_all_back(seat);
}

static bool empty_if_dead(struct sim_seat *seat)
{
    if (!seat->watched) {
        if (sim_record_owner(SIM_SHELF_SEATS, number_of(seat)) < 0)
            seat->pid = 0;
    } else if (sim_try_robust(&seat->watch) == EOWNERDEAD) {
        seat->pid = 0;
        pthread_mutex_unlock(&seat->watch);
    }
    return seat->pid == 0;
}

static void clear_out_if_dead(struct sim_seat *seat);

static bool is_alive(uint64_t id)
{
    struct sim_seat *seat = sim_seat_with_id(id);
    if (seat)
        clear_out_if_dead(seat);
    return seat && seat->pid;
}

static void clear_out_if_dead(struct sim_seat *seat)
{
    if (seat->server && !seat->fault && !(is_alive(seat->daemon) && is_alive(seat->server)))
        sim_seat_fail(seat, SIM_ERROR_MPS_RPC_FAILURE);
    if (seat == sim_own_seat || !empty_if_dead(seat))
        return;
    take_all_back(seat);
    if (seat->server && seat->work_in_flight && sim_state->killed_count < SIM_KEPT_KILLS)
        sim_state->killed_pids[sim_state->killed_count++] = seat->peer_pid;
}

void sim_seats_clear_out_the_dead(void)
{
    SIM_EACH_SEAT (seat)
        clear_out_if_dead(seat);
    while (sim_state->seat_count > 0 && !sim_state->seats[sim_state->seat_count - 1].pid)
        sim_state->seat_count--;
}

void sim_seat_watch_own(void)
{
    if (pthread_mutex_trylock(&sim_own_seat->watch) == 0) {
        sim_own_seat->watched = true;
        pthread_setspecific(watcher, sim_own_seat);
    }
}

static void end_watch(TESS_UNUSED void *seat)
{
    if (!sim_own_seat)
        return;
    sim_state_lock();
    sim_own_seat->watched = false;
    pthread_mutex_unlock(&sim_own_seat->watch);
    sim_state_unlock();
}

static void forget_parents_seat(void)
{
    sim_own_seat = NULL;
}

/* A seat that looks empty may still be locked by a process that has not finished dying. */
static struct sim_seat *claim_seat(enum sim_role role, uint64_t cgroup)
{
    for (unsigned i = 0; i < SIM_MAX_PROCESSES; i++) {
        struct sim_seat *seat = &sim_state->seats[i];
        if (seat->pid || !sim_record_take(SIM_SHELF_SEATS, i))
            continue;
        sim_state->seat_count = TESS_MAX(sim_state->seat_count, i + 1);
        memset(seat, 0, sizeof *seat);
        sim_state_init_robust(&seat->watch);
        seat->id = ++sim_state->seats_taken * SIM_MAX_PROCESSES + i;
        seat->role = role;
        seat->cgroup = cgroup;
        seat->pid = (uint32_t)getpid();
        return seat;
    }
    return NULL;
}

uint64_t sim_physical_join(enum sim_role role)
{
    if (pthread_key_create(&watcher, end_watch) != 0 || pthread_atfork(NULL, NULL, forget_parents_seat) != 0)
        return 0;
    sim_own_cards = sim_described()->cards;
    const uint64_t cgroup = sim_driver_is_r615() ? sim_cgroup_own() : 0;
    sim_state_lock();
    sim_seats_clear_out_the_dead();
    sim_own_seat = claim_seat(role, cgroup);
    if (sim_own_seat)
        sim_seat_watch_own();
    sim_state_unlock();
    return sim_own_seat ? sim_own_seat->id : 0;
}
