/* kill-test KILLS [SEED]: 32 processes allocate at random under one limit on the simulated card, and are
 * killed and stopped at random. The seed fixes every choice, but not how the kernel interleaves them. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"
#include "rig.h"

#define CARD_PATIENCE (500 * TESS_MILLISECOND)

enum {
    MOST_STEPS_BETWEEN_KILLS = 400,
    /* A hung worker would soon be killed unnoticed, so now and then every thread must show progress. */
    KILLS_PER_ROLL_CALL = 50,
    KILLS_PER_REPORT = 1000,
    MOST_STOPPED = 4,
};

static const char *const kind_names[KINDS] = { "linear", "pitched", "managed", "array",
                                               "mapped", "pooled",  "context" };

static struct board *board;
static struct tess_random choices;
static struct {
    pid_t pid;
    bool is_stopped;
} workers[SEATS];
static struct {
    uint64_t kills, kills_in_calls, stops, stops_undone, roll_calls;
} tally;

static void start_worker(size_t seat)
{
    tess_autofree char *seat_text = tess_format("%zu", seat);
    tess_autofree char *seed = tess_format("%" PRIu64, tess_random_next(&choices));
    for (size_t thread = 0; thread < THREADS; thread++)
        board->seats[seat].in_call[thread] = false;
    workers[seat].pid = rig_start_worker(seat_text, seed);
    workers[seat].is_stopped = false;
}

/* Does not wait for the end, so the others meet it while it is dying. */
static void kill_worker(size_t seat)
{
    tally.kills++;
    bool in_call = false;
    for (size_t thread = 0; thread < THREADS; thread++)
        in_call |= board->seats[seat].in_call[thread];
    tally.kills_in_calls += in_call;
    kill(workers[seat].pid, SIGKILL);
    workers[seat].pid = 0;
}

/* A worker ends only by our hand, and its forked children only with success. */
static void check_ending(pid_t pid, int status)
{
    bool expected = status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    for (size_t seat = 0; seat < SEATS; seat++)
        expected &= workers[seat].pid != pid;
    if (!expected)
        fail("process %d ended by itself, with wait status %#x", (int)pid, (unsigned)status);
}

static void pause_before(int64_t deadline, const char *hang, size_t seat)
{
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        check_ending(pid, status);
    if (tess_monotonic_now() > deadline)
        fail("%s hangs (seat %zu, pid %d)", hang, seat, (int)workers[seat].pid);
    usleep(500);
}

static uint64_t all_steps(void)
{
    uint64_t sum = 0;
    for (size_t seat = 0; seat < SEATS; seat++)
        for (size_t thread = 0; thread < THREADS; thread++)
            sum += board->seats[seat].steps[thread];
    return sum;
}

static void let_them_work(uint64_t steps)
{
    int64_t deadline = tess_monotonic_now() + HANG_AFTER;
    for (uint64_t goal = all_steps() + steps; all_steps() < goal;)
        pause_before(deadline, "every worker", 0);
}

static void call_the_roll(void)
{
    uint64_t before[SEATS][THREADS];
    for (size_t seat = 0; seat < SEATS; seat++)
        for (size_t thread = 0; thread < THREADS; thread++)
            before[seat][thread] = board->seats[seat].steps[thread];
    int64_t deadline = tess_monotonic_now() + HANG_AFTER;
    for (size_t seat = 0; seat < SEATS; seat++)
        for (size_t thread = 0; thread < THREADS && !workers[seat].is_stopped; thread++)
            while (board->seats[seat].steps[thread] == before[seat][thread])
                pause_before(deadline, "a thread", seat);
    tally.roll_calls++;
}

static void continue_worker(size_t seat)
{
    if (workers[seat].is_stopped)
        kill(workers[seat].pid, SIGCONT);
    workers[seat].is_stopped = false;
}

/* The simulated card has one lock, and whoever is stopped while holding it blocks everyone, limiter or not.
 * Only such a stop is undone. */
static void stop_worker(size_t seat)
{
    if (workers[seat].is_stopped)
        return;
    int status = 0;
    kill(workers[seat].pid, SIGSTOP);
    if (waitpid(workers[seat].pid, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
        fail("worker %zu ended by itself, with wait status %#x", seat, (unsigned)status);
    workers[seat].is_stopped = true;
    struct rig_question question = rig_ask_card("used");
    if (rig_is_answered(question, CARD_PATIENCE)) {
        tally.stops++;
    } else {
        tally.stops_undone++;
        continue_worker(seat);
    }
    rig_answer(question);
}

/* Those stopped stay so through the round's kills and its roll call: nobody may be waiting for them. */
static void play_round(uint64_t kills)
{
    for (uint64_t left = tess_random_below(&choices, MOST_STOPPED + 1); left > 0; left--)
        stop_worker(tess_random_below(&choices, SEATS));
    for (; kills > 0; kills--) {
        let_them_work(tess_random_below(&choices, MOST_STEPS_BETWEEN_KILLS));
        size_t victim = tess_random_below(&choices, SEATS);
        kill_worker(victim);
        start_worker(victim);
    }
    call_the_roll();
    for (size_t seat = 0; seat < SEATS; seat++)
        continue_worker(seat);
}

static void kill_all_but_their_heirs(void)
{
    board->wants_heirs = true;
    int64_t deadline = tess_monotonic_now() + HANG_AFTER;
    for (size_t seat = 0; seat < SEATS; seat++)
        while (!board->seats[seat].left_heir)
            pause_before(deadline, "a fork", seat);
    for (size_t seat = 0; seat < SEATS; seat++) {
        pid_t pid = workers[seat].pid;
        int status = 0;
        kill_worker(seat);
        waitpid(pid, &status, 0);
        check_ending(pid, status);
    }
}

static void report_work(void)
{
    uint64_t forks = 0, execs = 0;
    for (size_t seat = 0; seat < SEATS; seat++) {
        forks += board->seats[seat].forks;
        execs += board->seats[seat].execs;
    }
    printf("  %" PRIu64 " kills: %" PRIu64 " with a thread inside an allocation or a free\n", tally.kills,
           tally.kills_in_calls);
    printf("  %" PRIu64 " stops, and %" PRIu64 " undone because the card itself did not answer\n",
           tally.stops, tally.stops_undone);
    printf("  %" PRIu64 " forks, %" PRIu64 " execs\n", forks, execs);
    printf("  no hang in %" PRIu64 " roll calls of every running thread\n", tally.roll_calls);
    for (size_t kind = 0; kind < KINDS; kind++) {
        uint64_t granted = 0, refused = 0;
        for (size_t seat = 0; seat < SEATS; seat++) {
            granted += board->seats[seat].granted[kind];
            refused += board->seats[seat].refused[kind];
        }
        printf("  %-8s %9" PRIu64 " granted %9" PRIu64 " refused\n", kind_names[kind], granted, refused);
        if (!granted || !refused)
            fail("%s memory was not both granted and refused, so this run shows too little",
                 kind_names[kind]);
    }
}

static void check_peak(void)
{
    int64_t peak = rig_answer(rig_ask_card("peak"));
    printf("  the card's high-water mark: %" PRId64 " bytes, of a limit of %" PRId64 "\n", peak, LIMIT_BYTES);
    if (peak > LIMIT_BYTES)
        fail("they held %" PRId64 " bytes more than the limit", peak - LIMIT_BYTES);
}

static void check_nothing_is_left(void)
{
    if (rig_ledger_bytes() == 0)
        fail("the killed workers left nothing in the ledger, so they cannot have been using it");
    int status = 1;
    alarm(HANG_AFTER / TESS_SECOND);
    if (waitpid(rig_start_worker(NULL, NULL), &status, 0) < 0 || status != 0)
        fail("the whole limit cannot be had again");
    uint64_t booked = rig_ledger_bytes();
    int64_t used = rig_answer(rig_ask_card("used"));
    printf("  the whole limit was had again; then the ledger shows %" PRIu64 " bytes and the card %" PRId64
           "\n",
           booked, used);
    if (booked || used)
        fail("memory was lost");
    rig_cut_lifeline();
    for (pid_t pid; (pid = wait(&status)) > 0;)
        check_ending(pid, status);
}

int main(int argc, char **argv)
{
    int64_t kills = 0, seed = 1;
    if (argc < 2 || argc > 3 || tess_integer_parse(argv[1], &kills) < 0 ||
        (argc == 3 && tess_integer_parse(argv[2], &seed) < 0)) {
        fputs("Usage: kill-test KILLS [SEED]\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d processes of %d threads under one limit on a simulated card, seed %" PRId64 "\n", SEATS,
           THREADS, seed);
    rig_set_up();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    board = board_map();
    choices.state = (uint64_t)seed;
    for (size_t seat = 0; seat < SEATS; seat++)
        start_worker(seat);
    call_the_roll();
    while (tally.kills < (uint64_t)kills) {
        play_round(TESS_MIN((uint64_t)kills - tally.kills, KILLS_PER_ROLL_CALL));
        if (tally.kills % KILLS_PER_REPORT == 0)
            printf("  ... %" PRIu64 "\n", tally.kills);
    }
    kill_all_but_their_heirs();
    report_work();
    check_peak();
    check_nothing_is_left();
    return 0;
}
