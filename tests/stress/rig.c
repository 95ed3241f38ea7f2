#include "rig.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "run/folder.h"

static struct tess_run_folder folder;
static char *build;
static int lifeline;

static void write_in_folder(const char *name, const char *text)
{
    tess_autofree char *path = tess_format("%s/%s", folder.path, name);
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

/* The test goes on in a child, so that the folder is removed however that ends. */
static void leave_cleaner(void)
{
    pid_t test = fork();
    if (test == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    signal(SIGINT, SIG_IGN);
    int status = 1;
    waitpid(test, &status, 0);
    tess_run_folder_remove(&folder);
    _exit(status != 0);
}

static void open_shared_descriptors(void)
{
    int ends[2];
    tess_autoclose int board = memfd_create("board", 0);
    if (ftruncate(board, sizeof(struct board)) < 0 || dup2(board, BOARD_FD) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0 || dup2(ends[0], LIFELINE_FD) < 0)
        fail("cannot set up: %s", strerror(errno));
    lifeline = ends[1];
}

void rig_set_up(void)
{
    build = tess_allocated(realpath("/proc/self/exe", NULL));
    for (const char *below = "/tests/stress/kill-test"; below; below = strchr(below + 1, '/'))
        *strrchr(build, '/') = '\0';

    struct tess_error err = { 0 };
    struct tess_limits limits = { .context_bytes = CONTEXT_BYTES,
                                  .gpu_count = 1,
                                  .gpus = {
                                      { TESS_EVERY_GPU, LIMIT_BYTES, LIMIT_BYTES, .limit = LIMIT_BYTES } } };
    if (tess_run_folder_make(&limits, &folder, &err) < 0)
        fail("%s", err.text);
    leave_cleaner();
    write_in_folder("cards", "GPU-5d1f0a52-93c7-4e08-b6a1-7c2e84f90d13 NVIDIA-L40S 45459 609\n");
    tess_autofree char *settings = tess_format("context_bytes %" PRId64 "\npool_chunk_bytes %" PRId64 "\n",
                                               CONTEXT_BYTES, POOL_CHUNK_BYTES);
    write_in_folder("settings", settings);
    open_shared_descriptors();

    tess_autofree char *driver = tess_format("%s/sim/gpu", build);
    setenv("LD_LIBRARY_PATH", driver, 1);
    setenv("TESSERA_SIM_GPU", folder.path, 1);
    setenv("CUDA_MPS_PIPE_DIRECTORY", folder.path, 1);
    setenv(TESS_LIMIT_VARIABLE, folder.limit_file, 1);
    setenv("TSAN_OPTIONS", "halt_on_error=1 atexit_sleep_ms=0", 0);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 0);
    unsetenv("CUDA_VISIBLE_DEVICES");
}

void rig_cut_lifeline(void)
{
    close(lifeline);
}

static pid_t spawn(const char *const *arguments, const posix_spawn_file_actions_t *actions)
{
    pid_t pid = 0;
    int error = posix_spawn(&pid, arguments[0], actions, NULL, (char *const *)arguments, environ);
    if (error)
        fail("cannot start %s: %s", arguments[0], strerror(error));
    return pid;
}

pid_t rig_start_worker(const char *seat, const char *seed)
{
    tess_autofree char *library = tess_format("%s/tests/stress/libtessera-limit.so", build);
    tess_autofree char *program = tess_format("%s/tests/stress/kill-worker", build);
    setenv("LD_PRELOAD", library, 1);
    pid_t pid = spawn((const char *[]){ program, seat, seed, NULL }, NULL);
    unsetenv("LD_PRELOAD");
    return pid;
}

struct rig_question rig_ask_card(const char *question)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        fail("cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    tess_autofree char *program = tess_format("%s/sim/gpu/card-usage", build);
    pid_t pid = spawn((const char *[]){ program, question, "0", NULL }, &actions);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return (struct rig_question){ pid, ends[0] };
}

bool rig_is_answered(struct rig_question question, int64_t patience)
{
    struct pollfd output = { .fd = question.output, .events = POLLIN };
    return poll(&output, 1, (int)(patience / TESS_MILLISECOND)) > 0;
}

int64_t rig_answer(struct rig_question question)
{
    tess_autobuffer answer = { 0 };
    struct tess_error err = { 0 };
    int status = 1;
    if (!rig_is_answered(question, HANG_AFTER) || tess_fd_read(question.output, 100, &answer, &err) < 0 ||
        waitpid(question.asker, &status, 0) < 0 || status != 0)
        fail("the simulated card does not answer");
    close(question.output);
    return strtoll(tess_buffer_text(&answer), NULL, 10);
}

uint64_t rig_ledger_bytes(void)
{
    tess_autobuffer file = { 0 };
    struct tess_error err = { 0 };
    if (tess_file_read(folder.ledger, tess_ledger_size(TESS_LIMIT_MAX_GPUS), &file, &err) < 0)
        fail("%s", err.text);
    const struct tess_ledger *ledger = (const void *)file.data;
    uint64_t sum = 0;
    for (const struct tess_ledger_gpu *gpu = ledger->gpus; gpu < ledger->gpus + ledger->gpu_capacity; gpu++)
        for (size_t slot = 0; slot < TESS_LEDGER_SLOTS; slot++)
            sum += gpu->claimed[slot] + gpu->held[slot] + gpu->wanted[slot];
    return sum;
}
