#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/reaper.h"

/* Polling needs no process-wide SIGCHLD handler, and is not fooled by a grandchild that keeps the pipe. */
#define POLL_INTERVAL (10 * TESS_MILLISECOND)

struct tess_child {
    struct tess_child_options options;
    pid_t pid; /* 0 once reaped */
    int pipe;
    int64_t deadline;
    struct tess_buffer output;
    struct tess_timer timer;
};

void tess_child_cancel(struct tess_child *child)
{
    if (!child)
        return;
    if (child->pid > 0)
        tess_kill_and_reap(child->timer.loop, child->pid);
    close(child->pipe);
    tess_timer_stop(&child->timer);
    tess_buffer_free(&child->output);
    free(child);
}

/* Returns 1 while it runs. */
static int check(struct tess_child *child, struct tess_error *err)
{
    int status = 0;
    if (waitpid(child->pid, &status, WNOHANG) != 0)
        child->pid = 0;
    size_t room = child->options.output_limit - child->output.length;
    if (tess_fd_read(child->pipe, room, &child->output, err) == -EFBIG)
        return tess_fail(err, -EFBIG, "printed more than %zu bytes", child->options.output_limit);
    if (child->pid > 0 && tess_monotonic_now() < child->deadline)
        return 1;
    if (child->pid > 0)
        return tess_fail(err, -ETIMEDOUT, "did not finish in %g s",
                         (double)child->options.timeout / TESS_SECOND);
    if (WIFSIGNALED(status))
        return tess_fail(err, -EIO, "was ended by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return tess_fail(err, -EIO, "exited with status %d", WEXITSTATUS(status));
    return 0;
}

static void poll_child(void *context)
{
    struct tess_child *child = context;
    struct tess_error err = { 0 };
    int result = check(child, &err);
    if (result > 0) {
        tess_timer_start(&child->timer, POLL_INTERVAL);
        return;
    }
    child->options.done(child->options.context, &child->output, result < 0 ? &err : NULL);
    tess_child_cancel(child);
}

static bool is_set_in(char *const *settings, const char *setting)
{
    size_t name_length = strcspn(setting, "=") + 1;
    for (; *settings; settings++)
        if (strncmp(*settings, setting, name_length) == 0)
            return true;
    return false;
}

/* The strings are borrowed. */
static char **environment_with(char *const *extra)
{
    char **all = NULL;
    size_t count = 0;
    for (char **setting = environ; *setting; setting++)
        if (!is_set_in(extra, *setting))
            *TESS_APPEND(all, count) = *setting;
    for (; *extra; extra++)
        if (!is_set_in(extra + 1, *extra))
            *TESS_APPEND(all, count) = *extra;
    *TESS_APPEND(all, count) = NULL;
    return all;
}

/* Returns 0 or a positive errno. */
static int spawn(const struct tess_child_options *options, int output, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    sigset_t ignored_here;
    sigemptyset(&ignored_here);
    sigaddset(&ignored_here, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    tess_autofree char **environment = environment_with(options->environment);
    int result = posix_spawnp(pid, options->argv[0], &files, &attributes, options->argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return result;
}

int tess_child_start(struct event_base *loop, const struct tess_child_options *options,
                     struct tess_child **child, struct tess_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return tess_fail(err, -errno, "cannot make a pipe: %s", strerror(errno));
    pid_t pid = 0;
    int cause = spawn(options, ends[1], &pid);
    close(ends[1]);
    if (cause != 0) {
        close(ends[0]);
        return tess_fail(err, -cause, "cannot be run: %s", strerror(cause));
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *child = TESS_NEW(struct tess_child);
    **child = (struct tess_child){
        .options = *options, .pid = pid, .pipe = ends[0], .deadline = tess_monotonic_now() + options->timeout
    };
    tess_timer_init(&(*child)->timer, loop, poll_child, *child);
    tess_timer_start(&(*child)->timer, POLL_INTERVAL);
    return 0;
}
