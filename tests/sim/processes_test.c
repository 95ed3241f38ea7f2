/* One card, many processes and threads. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

static void hold_600_mib(void)
{
    start_on(0);
    allocate(600 * MIB);
}

static void in_a_thread(void *(*work)(void *))
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, work, NULL));
    OK(pthread_join(thread, NULL));
}

TEST(processes_share_a_card_and_the_dead_hold_nothing)
{
    const pid_t neighbour = start_child(hold_600_mib);
    sim_address address = 0;
    size_t free_bytes = 0, total = 0;
    start_on(0);
    OK(cuMemGetInfo_v2(&free_bytes, &total));
    GIVES(free_bytes, 424 * MIB);
    GIVES(total, 1024 * MIB);
    GIVES(cuMemAlloc_v2(&address, 424 * MIB + 1), SIM_ERROR_OUT_OF_MEMORY);
    kill_child(neighbour);
    allocate(1024 * MIB);
}

TEST(the_peak_never_counts_the_dead_with_the_living)
{
    kill_child(start_child(hold_600_mib));
    const pid_t neighbour = start_child(hold_600_mib);
    start_on(0);
    kill_child(neighbour);
    allocate(300 * MIB);
    GIVES(sim_gpu_peak_bytes(0), 600 * MIB);
    GIVES(sim_gpu_reset_peak(0), 300 * MIB);
}

static void *hold_and_end(TESS_UNUSED void *nothing)
{
    hold_600_mib();
    return NULL;
}

static void hold_from_a_thread_that_ends(void)
{
    in_a_thread(hold_and_end);
}

TEST(memory_outlives_the_thread_that_took_it_but_not_the_process)
{
    const pid_t child = start_child(hold_from_a_thread_that_ends);
    CARD_HOLDS(0, 600 * MIB);
    kill_child(child);
    CARD_HOLDS(0, 0);
}

TEST(exec_gives_everything_back)
{
    int started[2];
    char byte = 0;
    OK(pipe(started));
    const pid_t child = fork();
    if (child == 0) {
        hold_600_mib();
        dup2(started[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", "echo; exec sleep 60", NULL);
        _exit(1);
    }
    close(started[1]);
    GIVES(read(started[0], &byte, 1), 1);
    CARD_HOLDS(0, 0);
    GIVES(sim_gpu_peak_bytes(0), 600 * MIB);
    kill_child(child);
}

static void find_the_driver_unusable(void)
{
    sim_address address = 0;
    GIVES(cuMemAlloc_v2(&address, 1), SIM_ERROR_NOT_INITIALIZED);
    GIVES(cuInit(0), SIM_ERROR_NOT_INITIALIZED);
}

TEST(a_child_forked_after_cuinit_cannot_use_the_driver_and_frees_nothing)
{
    hold_600_mib();
    kill_child(start_child(find_the_driver_unusable));
    CARD_HOLDS(0, 600 * MIB);
}

static void *churn(void *rounds)
{
    start_on(0);
    for (size_t i = 0; !rounds || i < *(size_t *)rounds; i++)
        OK(cuMemFree_v2(allocate(MIB + i % 1000)));
    return NULL;
}

static void start_churning(void)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++) {
        OK(pthread_create(&thread, NULL, churn, NULL));
        OK(pthread_detach(thread));
    }
}

TEST(processes_killed_in_mid_call_leave_the_total_right)
{
    const pid_t steady = start_child(hold_600_mib);
    pid_t children[2] = { start_child(start_churning), start_child(start_churning) };
    for (unsigned round = 0; round < 100; round++) {
        usleep(round * 7);
        kill_child(children[round % 2]);
        children[round % 2] = start_child(start_churning);
    }
    kill_child(children[0]);
    kill_child(children[1]);
    CARD_HOLDS(0, 600 * MIB);
    assert_in_range(sim_gpu_peak_bytes(0), 601 * MIB, 604 * MIB + 4000);
    kill_child(steady);
}

TEST(threads_allocate_together)
{
    pthread_t threads[4];
    size_t rounds = 5000;
    for (size_t i = 0; i < TESS_COUNT(threads); i++)
        OK(pthread_create(&threads[i], NULL, churn, &rounds));
    for (size_t i = 0; i < TESS_COUNT(threads); i++)
        OK(pthread_join(threads[i], NULL));
    CARD_HOLDS(0, 0);
}

static void hold_one_byte(void)
{
    start_on(0);
    allocate(1);
}

TEST(more_than_a_thousand_processes_fit)
{
    pid_t children[1100];
    for (size_t i = 0; i < TESS_COUNT(children); i++)
        children[i] = start_child(hold_one_byte);
    CARD_HOLDS(0, TESS_COUNT(children));
    for (size_t i = 0; i < TESS_COUNT(children); i++)
        kill_child(children[i]);
    CARD_HOLDS(0, 0);
}

static int tokens[2];

static void export_linear_memory(void)
{
    sim_share_token token;
    sim_address address = 0;
    start_on(0);
    OK(cuIpcGetMemHandle(&token, allocate(100 * MIB)));
    GIVES(cuIpcOpenMemHandle_v2(&address, token, 1), SIM_ERROR_INVALID_CONTEXT);
    GIVES(write(tokens[1], &token, sizeof token), sizeof token);
}

TEST(the_exporter_pays_for_shared_memory)
{
    sim_share_token token;
    sim_address address = 0;
    OK(pipe(tokens));
    const pid_t exporter = start_child(export_linear_memory);
    GIVES(read(tokens[0], &token, sizeof token), sizeof token);
    start_on(0);
    OK(cuIpcOpenMemHandle_v2(&address, token, 1));
    CARD_HOLDS(0, 100 * MIB);
    OK(cuIpcCloseMemHandle(address));
    CARD_HOLDS(0, 100 * MIB);
    kill_child(exporter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_share_a_card_and_the_dead_hold_nothing),
        cmocka_unit_test(the_peak_never_counts_the_dead_with_the_living),
        cmocka_unit_test(memory_outlives_the_thread_that_took_it_but_not_the_process),
        cmocka_unit_test(exec_gives_everything_back),
        cmocka_unit_test(a_child_forked_after_cuinit_cannot_use_the_driver_and_frees_nothing),
        cmocka_unit_test(processes_killed_in_mid_call_leave_the_total_right),
        cmocka_unit_test(threads_allocate_together),
        cmocka_unit_test(more_than_a_thousand_processes_fit),
        cmocka_unit_test(the_exporter_pays_for_shared_memory),
    };
    return run_apart(tests, TESS_COUNT(tests));
}
