/* The kill test's processes under the limit.
 *
 *     kill-worker SEAT SEED    allocates, frees, forks and execs at random until it is killed
 *     kill-worker              checks that exactly the whole limit can be had, and gives it back
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "holding.h"

enum {
    HOLDINGS = 4, /* for each thread; together they want about twice the limit */
    MOST_BYTES = 16 << 20,
    FORK_ONE_IN = 200,
    EXEC_ONE_IN = 600,
    QUERY_ONE_IN = 50,
    YIELD_ONE_IN = 15,
};

static struct board *board;
static struct seat *seat;
static char **arguments;
static sim_context *context;

struct thread {
    size_t index;
    struct tess_random random;
    struct holding holdings[HOLDINGS];
};

static bool one_in(struct thread *thread, uint64_t odds)
{
    return tess_random_below(&thread->random, odds) == 0;
}

static void check_view(void)
{
    size_t free_bytes = 0, total_bytes = 0;
    MUST(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    if (total_bytes != LIMIT_BYTES || free_bytes > LIMIT_BYTES - CONTEXT_BYTES)
        fail("it sees %zu of %zu bytes free", free_bytes, total_bytes);
}

static void step(struct thread *thread)
{
    struct holding *holding = &thread->holdings[tess_random_below(&thread->random, HOLDINGS)];
    SHOW(seat->in_call[thread->index], true);
    if (holding->bytes)
        holding_give_back(holding);
    enum kind kind = (enum kind)tess_random_below(&thread->random, KINDS);
    bool taken = holding_take(holding, kind, 1 + tess_random_below(&thread->random, MOST_BYTES));
    SHOW(seat->in_call[thread->index], false);
    SCORE((taken ? seat->granted : seat->refused)[kind]);
    if (one_in(thread, QUERY_ONE_IN))
        check_view();
    if (one_in(thread, YIELD_ONE_IN)) /* more processes get a turn between two kills */
        sched_yield();
    SCORE(seat->steps[thread->index]);
}

/* The other threads are in mid-call. The driver refuses the child, but nothing may hang or crash. */
static void fork_and_allocate(void)
{
    pid_t child = fork();
    if (child == 0) {
        sim_address address = 0;
        _exit(cuMemAlloc_v2(&address, LIMIT_BYTES) == SIM_SUCCESS);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        fail("a forked child ended with wait status %#x", (unsigned)status);
    seat->forks++;
}

/* A child that lives until the end of the test must not keep its dead parent's charge. */
static void leave_heir(void)
{
    if (fork() == 0) {
        char nothing;
        seat->left_heir = true;
        _exit(read(LIFELINE_FD, &nothing, 1) != 0);
    }
}

static void start_again(struct thread *thread)
{
    char seed[24];
    snprintf(seed, sizeof seed, "%llu", (unsigned long long)tess_random_next(&thread->random));
    seat->execs++;
    execl(arguments[0], arguments[0], arguments[1], seed, NULL);
    fail("cannot exec %s", arguments[0]);
}

static void *work(void *data)
{
    struct thread *thread = data;
    /* Lets the supervisor, and workers that are starting, in ahead of a hundred busy threads. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), 19);
    MUST(cuCtxSetCurrent(context));
    for (bool forked_heir = false;;) {
        step(thread);
        if (thread->index > 0 || forked_heir)
            continue;
        if (board->wants_heirs) {
            leave_heir();
            forked_heir = true;
        } else if (one_in(thread, FORK_ONE_IN)) {
            fork_and_allocate();
        } else if (one_in(thread, EXEC_ONE_IN)) {
            start_again(thread);
        }
    }
    return NULL;
}

static void take_whole_limit(void)
{
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    sim_address everything = 0, more = 0;
    MUST(cuMemAlloc_v2(&everything, LIMIT_BYTES - CONTEXT_BYTES));
    if (GRANTED(cuMemAlloc_v2(&more, 1)))
        fail("it got one byte more than the limit");
    MUST(cuMemFree_v2(everything));
    MUST(cuDevicePrimaryCtxRelease_v2(0));
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    MUST(cuInit(0));
    if (argc < 3) {
        take_whole_limit();
        return 0;
    }
    arguments = argv;
    board = board_map();
    seat = &board->seats[strtoul(argv[1], NULL, 10) % SEATS];
    while (!GRANTED(cuDevicePrimaryCtxRetain(&context, 0))) {
        seat->refused[CONTEXT]++;
        sched_yield();
    }
    static struct thread threads[THREADS];
    struct tess_random random = { strtoull(argv[2], NULL, 10) };
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = (struct thread){ .index = i, .random = { tess_random_next(&random) } };
        pthread_t id;
        if (i > 0 && pthread_create(&id, NULL, work, &threads[i]) != 0)
            fail("cannot start a thread");
    }
    work(&threads[0]);
}
