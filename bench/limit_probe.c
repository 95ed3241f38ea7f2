/* The timed loops of bench/limit.py, which runs this with and without the limiter. It prints bare figures.
 *
 *     pairs LIVE    ns to allocate and free 4Ki; the same for 2Mi; ns to replace a random live allocation
 *     starts COUNT  median ms to run /bin/true without LD_PRELOAD, and with it
 *     crowd COUNT   seconds until that many new processes each hold a context and memory
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/random.h"
#include "cuda_api.h"

enum {
    SMALL = 4 << 10,
    LARGE = 2 << 20,
    BATCHES = 21,
    PAIRS_PER_BATCH = 20000,
};

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))
#define CUDA(call) MUST((call) == SIM_SUCCESS)

static _Noreturn void give_up(const char *condition)
{
    fprintf(stderr, "limit_probe: failed: %s\n", condition);
    exit(1);
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return TESS_COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

static void use_gpu(void)
{
    sim_context *context = NULL;
    CUDA(cuInit(0));
    CUDA(cuDevicePrimaryCtxRetain(&context, 0));
    CUDA(cuCtxSetCurrent(context));
}

/* Each turn replaces one of these allocations, chosen at random. */
static double time_pairs(sim_address *addresses, size_t count, size_t bytes)
{
    struct tess_random random = { 1 };
    double batches[BATCHES];
    for (size_t batch = 0; batch < BATCHES; batch++) {
        double start = now_ns();
        for (size_t i = 0; i < PAIRS_PER_BATCH; i++) {
            sim_address *address = addresses + (count > 1 ? tess_random_below(&random, count) : 0);
            CUDA(cuMemFree_v2(*address));
            CUDA(cuMemAlloc_v2(address, bytes));
        }
        batches[batch] = (now_ns() - start) / PAIRS_PER_BATCH;
    }
    return median(batches, BATCHES);
}

static void pairs(size_t live)
{
    use_gpu();
    sim_address *addresses = calloc(live + 1, sizeof *addresses);
    MUST(addresses);
    for (size_t i = 0; i <= live; i++)
        CUDA(cuMemAlloc_v2(&addresses[i], SMALL));
    printf("%f\n", time_pairs(addresses + live, 1, SMALL));
    printf("%f\n", time_pairs(addresses + live, 1, LARGE));
    printf("%f\n", time_pairs(addresses, live, SMALL));
    free(addresses);
}

static pid_t spawn(const char *program, const char *argument, const posix_spawn_file_actions_t *actions)
{
    pid_t pid = 0;
    const char *arguments[] = { program, argument, NULL };
    MUST(posix_spawn(&pid, program, actions, NULL, (char *const *)arguments, environ) == 0);
    return pid;
}

static void reap(void)
{
    int status = 1;
    MUST(wait(&status) > 0 && status == 0);
}

static void starts(size_t count)
{
    const char *preload = getenv("LD_PRELOAD");
    double *times = calloc(2 * count, sizeof *times);
    MUST(preload && times);
    for (size_t i = 0; i < 2 * count; i++) {
        MUST((i % 2 ? setenv("LD_PRELOAD", preload, 1) : unsetenv("LD_PRELOAD")) == 0);
        double start = now_ns();
        spawn("/bin/true", NULL, NULL);
        reap();
        times[i % 2 * count + i / 2] = (now_ns() - start) / 1e6;
    }
    printf("%f %f\n", median(times, count), median(times + count, count));
    free(times);
}

/* One of the crowd. It waits for a byte, so that all reach the driver together, and later for the end. */
static void join_crowd(void)
{
    char byte = 0;
    MUST(read(STDIN_FILENO, &byte, 1) == 1);
    use_gpu();
    sim_address address = 0;
    CUDA(cuMemAlloc_v2(&address, LARGE));
    MUST(write(STDOUT_FILENO, &byte, 1) == 1);
    close(STDOUT_FILENO);
    MUST(read(3, &byte, 1) == 0);
}

static void crowd(size_t count)
{
    int go[2], ready[2], end[2];
    MUST(pipe2(go, O_CLOEXEC) == 0 && pipe2(ready, O_CLOEXEC) == 0 && pipe2(end, O_CLOEXEC) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, go[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ready[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, end[0], 3);
    char *bytes = calloc(count, 1);
    MUST(bytes);

    double start = now_ns();
    for (size_t i = 0; i < count; i++)
        spawn("/proc/self/exe", "member", &actions);
    close(ready[1]);
    MUST(write(go[1], bytes, count) == (ssize_t)count);
    for (size_t i = 0; i < count; i++)
        MUST(read(ready[0], bytes, 1) == 1);
    printf("%f\n", (now_ns() - start) / 1e9);

    close(end[1]);
    for (size_t i = 0; i < count; i++)
        reap();
    posix_spawn_file_actions_destroy(&actions);
    free(bytes);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    size_t count = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    if (strcmp(mode, "member") == 0)
        join_crowd();
    else if (count && strcmp(mode, "pairs") == 0)
        pairs(count);
    else if (count && strcmp(mode, "starts") == 0)
        starts(count);
    else if (count && strcmp(mode, "crowd") == 0)
        crowd(count);
    else
        give_up("the arguments are pairs, starts or crowd, and a count");
    return 0;
}
