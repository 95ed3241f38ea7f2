/* The file FOLDER/state, mapped by every process, has a seat for each and a total for each card.
 *
 * The seats are the truth. They change under one robust mutex, and whoever finds its last owner dead adds the
 * totals up again, so a process may be killed anywhere.
 *
 * The dead are looked for only when it matters: before a refusal, a new peak or a report. One thread of each
 * process holds its seat's `watch`, a second robust mutex. The kernel marks that at death or exec, and does
 * so before it closes the process's files. So the memory is back on the card before anyone can learn of the
 * death from a file lock, and looking costs no system call. If that thread ends first, a record lock on the
 * file answers until the process's next call. */
#include "machine/physical.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "machine/description.h"

#define LAYOUT_VERSION 1

struct holding {
    uint64_t bytes;
    int64_t last_launch;
    int contexts;
};

struct seat {
    pthread_mutex_t watch;
    atomic_bool watched;
    _Atomic uint32_t pid; /* 0 in an empty seat; set last */
    struct holding cards[SIM_MAX_CARDS];
};

struct state {
    _Atomic uint32_t version; /* set last */
    pthread_mutex_t lock;
    unsigned seat_count; /* the later ones are empty */
    struct sim_usage cards[SIM_MAX_CARDS];
    struct seat seats[SIM_MAX_PROCESSES];
};

static struct state *state;
static int state_fd = -1; /* never closed: that would drop the record lock */
static struct seat *own_seat;
static pthread_key_t watcher;

static void init_robust(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static struct state *map_state(int fd)
{
    struct stat status;
    if (flock(fd, LOCK_EX) < 0 || fstat(fd, &status) < 0)
        return NULL;
    if ((size_t)status.st_size < sizeof *state && ftruncate(fd, sizeof *state) < 0)
        return NULL;
    struct state *mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (mapped->version == 0) {
        fchmod(fd, 0666); /* like /dev/nvidia0; the folder decides who gets here */
        init_robust(&mapped->lock);
        mapped->version = LAYOUT_VERSION;
    }
    if (mapped->version == LAYOUT_VERSION)
        return mapped;
    munmap(mapped, sizeof *mapped);
    errno = EPROTO;
    return NULL;
}

static void open_state(void)
{
    if (!sim_described()->folder)
        return;
    tess_autofree char *path = tess_format("%s/state", sim_described()->folder);
    state_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    state = state_fd < 0 ? NULL : map_state(state_fd);
    if (!state)
        fprintf(stderr, "simulated GPU: %s: %s\n", path,
                errno == EPROTO ? "damaged or from another version; remove it" : strerror(errno));
    flock(state_fd, LOCK_UN);
}

bool sim_physical_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_state);
    return state != NULL;
}

static void add_up(void)
{
    for (unsigned card = 0; card < SIM_MAX_CARDS; card++) {
        uint64_t used = 0;
        for (unsigned i = 0; i < state->seat_count; i++)
            used += state->seats[i].pid ? state->seats[i].cards[card].bytes : 0;
        state->cards[card].used_bytes = used;
    }
}

/* Polls, since a waiter that is killed just as it is woken can leave the others asleep. */
static void lock(void)
{
    int result = 0;
    for (unsigned tries = 0; (result = pthread_mutex_trylock(&state->lock)) == EBUSY; tries++) {
        if (tries < 20)
            sched_yield();
        else
            usleep(100);
    }
    if (result == EOWNERDEAD) {
        add_up();
        pthread_mutex_consistent(&state->lock);
    }
}

static void unlock(void)
{
    pthread_mutex_unlock(&state->lock);
}

static struct flock record_of(const struct seat *seat)
{
    return (struct flock){ .l_type = F_WRLCK, .l_start = seat - state->seats, .l_len = 1 };
}

static bool empty_if_dead(struct seat *seat)
{
    if (!seat->watched) {
        /* Unlike F_GETLK, this also sees the caller's own lock. */
        struct flock record = record_of(seat);
        if (fcntl(state_fd, F_OFD_GETLK, &record) == 0 && record.l_type == F_UNLCK)
            seat->pid = 0;
    } else if (pthread_mutex_trylock(&seat->watch) == EOWNERDEAD) {
        seat->pid = 0;
        pthread_mutex_unlock(&seat->watch);
    }
    return seat->pid == 0;
}

static void clear_out_the_dead(void)
{
    for (unsigned i = 0; i < state->seat_count; i++) {
        struct seat *seat = &state->seats[i];
        if (!seat->pid || seat == own_seat || !empty_if_dead(seat))
            continue;
        for (unsigned card = 0; card < SIM_MAX_CARDS; card++)
            state->cards[card].used_bytes -= seat->cards[card].bytes;
    }
    while (state->seat_count > 0 && !state->seats[state->seat_count - 1].pid)
        state->seat_count--;
}

struct sim_usage sim_physical_usage(unsigned card)
{
    lock();
    clear_out_the_dead();
    struct sim_usage usage = state->cards[card];
    unlock();
    return usage;
}

void sim_physical_reset_peak(unsigned card)
{
    lock();
    clear_out_the_dead();
    state->cards[card].peak_bytes = state->cards[card].used_bytes;
    unlock();
}

struct sim_user *sim_physical_users(unsigned card, size_t *count)
{
    struct sim_user *users = tess_alloc(SIM_MAX_PROCESSES, sizeof *users);
    *count = 0;
    lock();
    clear_out_the_dead();
    for (unsigned i = 0; i < state->seat_count; i++) {
        const struct holding *holding = &state->seats[i].cards[card];
        if (state->seats[i].pid && holding->contexts > 0)
            users[(*count)++] =
                (struct sim_user){ state->seats[i].pid, holding->bytes, holding->last_launch };
    }
    unlock();
    return users;
}

static void watch_own_seat(void)
{
    if (!own_seat->watched && pthread_mutex_trylock(&own_seat->watch) == 0) {
        own_seat->watched = true;
        pthread_setspecific(watcher, own_seat);
    }
}

static void end_watch(TESS_UNUSED void *seat)
{
    if (!own_seat)
        return;
    lock();
    own_seat->watched = false;
    pthread_mutex_unlock(&own_seat->watch);
    unlock();
}

static void forget_parents_seat(void)
{
    own_seat = NULL;
}

/* A seat that looks empty may still be locked by a process that has not finished dying. */
static struct seat *claim_seat(void)
{
    for (unsigned i = 0; i < SIM_MAX_PROCESSES; i++) {
        struct seat *seat = &state->seats[i];
        struct flock record = record_of(seat);
        if (seat->pid || fcntl(state_fd, F_SETLK, &record) < 0)
            continue;
        state->seat_count = TESS_MAX(state->seat_count, i + 1);
        memset(seat->cards, 0, sizeof seat->cards);
        init_robust(&seat->watch);
        seat->watched = false;
        seat->pid = (uint32_t)getpid();
        return seat;
    }
    return NULL;
}

bool sim_physical_join(void)
{
    if (pthread_key_create(&watcher, end_watch) != 0 || pthread_atfork(NULL, NULL, forget_parents_seat) != 0)
        return false;
    lock();
    clear_out_the_dead();
    own_seat = claim_seat();
    if (own_seat)
        watch_own_seat();
    unlock();
    return own_seat != NULL;
}

/* A thread can outlast the watching thread of a killed process by a few instructions, and find its seat
 * cleared. It then changes nothing. */
static bool lock_own_seat(void)
{
    lock();
    if (!own_seat->pid) {
        unlock();
        return false;
    }
    watch_own_seat();
    return true;
}

bool sim_physical_take(unsigned card, uint64_t bytes)
{
    const uint64_t capacity = sim_described()->cards[card].usable_bytes;
    if (bytes > capacity || !lock_own_seat())
        return false;
    struct sim_usage *usage = &state->cards[card];
    if (usage->used_bytes + bytes > TESS_MIN(usage->peak_bytes, capacity))
        clear_out_the_dead();
    const bool fits = usage->used_bytes + bytes <= capacity;
    if (fits) {
        usage->peak_bytes = TESS_MAX(usage->peak_bytes, usage->used_bytes + bytes);
        usage->used_bytes += bytes;
        own_seat->cards[card].bytes += bytes;
    }
    unlock();
    return fits;
}

void sim_physical_give(unsigned card, uint64_t bytes)
{
    if (!lock_own_seat())
        return;
    own_seat->cards[card].bytes -= bytes;
    state->cards[card].used_bytes -= bytes;
    unlock();
}

void sim_physical_count_contexts(unsigned card, int change)
{
    if (!lock_own_seat())
        return;
    own_seat->cards[card].contexts += change;
    unlock();
}

void sim_physical_note_launch(unsigned card)
{
    const int64_t now = tess_wall_now();
    if (!lock_own_seat())
        return;
    own_seat->cards[card].last_launch = now;
    unlock();
}
