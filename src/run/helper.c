#include "run/helper.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/quantity.h"

enum {
    PATIENCE_SECONDS = 60, /* NVML can take many seconds to wake idle GPUs */
};

void tess_run_say(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tess_autobuffer line = { 0 };
    tess_text_add_printable(&line, text);
    fprintf(stderr, "tessera run: %s\n", tess_buffer_text(&line));
}

struct outcome {
    int status;
    struct tess_error err;
    _Alignas(max_align_t) char data[];
};

int tess_call_apart(int (*work)(void *data, struct tess_error *err), void *data, size_t size,
                    struct tess_error *err)
{
    struct outcome *shared =
        mmap(NULL, sizeof *shared + size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return tess_fail(err, -errno, "%s", strerror(errno));
    memcpy(shared->data, data, size);
    shared->status = tess_fail(&shared->err, -EIO, "it crashed, or hung for %d seconds", PATIENCE_SECONDS);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
        alarm(PATIENCE_SECONDS);
        shared->status = work(shared->data, &shared->err);
        _exit(0);
    }
    if (child < 0)
        shared->status = tess_fail(&shared->err, -errno, "cannot start a process: %s", strerror(errno));
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    int status = shared->status;
    if (status < 0)
        *err = shared->err;
    memcpy(data, shared->data, size);
    munmap(shared, sizeof *shared + size);
    return status;
}

static void close_unless_kept(int fd, const int *kept, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (kept[i] == fd)
            return;
    close(fd);
}

void tess_close_all_but(const int *kept, size_t count)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing) {
        for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd >= 0; fd--)
            close_unless_kept((int)fd, kept, count);
        return;
    }
    int64_t fd = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (tess_integer_parse(entry->d_name, &fd) == 0 && fd != dirfd(listing))
            close_unless_kept((int)fd, kept, count);
    closedir(listing);
}

/* The kernel lays the arguments end to end, and the command's come last. */
static void retitle(const char *name, char **command)
{
    while (command[1])
        command++;
    size_t room = (size_t)(strchr(*command, '\0') - program_invocation_name);
    memset(program_invocation_name, 0, room);
    snprintf(program_invocation_name, room, "%s", name);
    prctl(PR_SET_NAME, name);
}

void tess_become_helper(const char *name, int channel, char **command)
{
    retitle(name, command);
    if (chdir("/") < 0)
        tess_run_say("warning: cannot leave the current folder: %s", strerror(errno));
    tess_close_all_but(&channel, 1);
}

bool tess_send(int channel, const void *message, size_t size)
{
    return TEMP_FAILURE_RETRY(send(channel, message, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool tess_receive(int channel, void *message, size_t size)
{
    /* A peer that left messages unread shows once as ECONNRESET, ahead of what it sent. */
    ssize_t got;
    do
        got = recv(channel, message, size, 0);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    return got == (ssize_t)size;
}

int tess_signals_open(void)
{
    sigset_t all;
    sigfillset(&all);
    return signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool tess_signals_next(int signals, struct signalfd_siginfo *info)
{
    return read(signals, info, sizeof *info) == sizeof *info;
}

bool tess_await(int channel, int signals)
{
    struct pollfd watched[] = { { .fd = channel, .events = POLLIN }, { .fd = signals, .events = POLLIN } };
    return poll(watched, TESS_COUNT(watched), -1) > 0 && watched[0].revents;
}
