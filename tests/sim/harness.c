#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[256];

static const char *path_of(const char *name)
{
    static char path[sizeof folder + 16];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void write_machine_file(const char *name, const char *text)
{
    FILE *file = fopen(path_of(name), "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        abort();
}

static bool passes_apart(const struct CMUnitTest *test)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/tessera-card-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        abort();
    write_machine_file("cards", UUID_0 " Small 1024 100\n" UUID_1 " Medium 2048\n" UUID_2 " Large 8192\n");
    write_machine_file("settings", "context_bytes 0\n");
    setenv("TESSERA_SIM_GPU", folder, 1);
    setenv("CUDA_MPS_PIPE_DIRECTORY", folder, 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    const pid_t child = fork();
    if (child == 0) {
        const struct CMUnitTest alone[] = { *test };
        exit(cmocka_run_group_tests(alone, NULL, NULL));
    }
    int status = -1;
    waitpid(child, &status, 0);
    unlink(path_of("cards"));
    unlink(path_of("settings"));
    unlink(path_of("state"));
    rmdir(folder);
    return status == 0;
}

int run_apart(const struct CMUnitTest *tests, size_t count)
{
    int failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += !passes_apart(&tests[i]);
    return failures;
}

sim_context *start_on(sim_device device)
{
    sim_context *context = NULL;
    OK(cuInit(0));
    OK(cuCtxCreate_v2(&context, 0, device));
    return context;
}

sim_address allocate(size_t bytes)
{
    sim_address address = 0;
    OK(cuMemAlloc_v2(&address, bytes));
    return address;
}

pid_t start_child(void (*work)(void))
{
    int done[2];
    char byte = 0;
    OK(pipe(done));
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGABRT, SIG_DFL);
        work();
        GIVES(write(done[1], &byte, 1), 1);
        for (;;)
            pause();
    }
    close(done[1]);
    GIVES(read(done[0], &byte, 1), 1);
    close(done[0]);
    return child;
}

void kill_child(pid_t child)
{
    int status = 0;
    OK(kill(child, SIGKILL));
    GIVES(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}
