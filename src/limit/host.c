#include "limit/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    OPEN,
    HELD,
    CONTENDED
};

struct tess_lock *tess_lock(struct tess_lock *lock)
{
    const void *self = &errno; /* each thread has its own */
    if (atomic_load_explicit(&lock->holder, memory_order_relaxed) == self) {
        lock->depth++;
        return lock;
    }
    uint32_t expected = OPEN;
    if (!atomic_compare_exchange_strong(&lock->state, &expected, HELD))
        while (atomic_exchange(&lock->state, CONTENDED) != OPEN)
            syscall(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
    atomic_store_explicit(&lock->holder, self, memory_order_relaxed);
    return lock;
}

void tess_unlock(struct tess_lock *lock)
{
    if (lock->depth > 0) {
        lock->depth--;
        return;
    }
    atomic_store_explicit(&lock->holder, NULL, memory_order_relaxed);
    if (atomic_exchange(&lock->state, OPEN) == CONTENDED)
        syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}

int64_t tess_host_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void tess_host_sleep(int64_t microseconds)
{
    struct timespec time = { microseconds / 1000000, microseconds % 1000000 * 1000 };
    syscall(SYS_nanosleep, &time, NULL);
}

int tess_host_open(const char *path, int flags)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0 || fd > STDERR_FILENO)
        return fd < 0 ? -errno : (int)fd;
    /* The program has closed one of its standard streams, and may still write to that number. */
    tess_host_autoclose int standard = (int)fd;
    fd = syscall(SYS_fcntl, standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return fd < 0 ? -errno : (int)fd;
}

void tess_host_close(const int *fd)
{
    if (*fd >= 0)
        syscall(SYS_close, *fd);
}

long tess_host_read_file(const char *path, char *text, size_t size)
{
    tess_host_autoclose int fd = tess_host_open(path, O_RDONLY);
    if (fd < 0)
        return fd;
    size_t length = 0;
    for (long got = 1; got != 0 && length < size; length += (size_t)TESS_MAX(got, 0)) {
        got = syscall(SYS_read, fd, text + length, size - length);
        if (got < 0 && errno != EINTR)
            return -errno;
    }
    return (long)length;
}

/* Standard error may be a pipe with no reader, and the signal for that would end the host. */
static void write_without_sigpipe(const char *text)
{
    sigset_t pipe_only, before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    sigprocmask(SIG_BLOCK, &pipe_only, &before);
    if (syscall(SYS_write, STDERR_FILENO, text, strlen(text)) < 0 && errno == EPIPE &&
        !sigismember(&before, SIGPIPE))
        sigtimedwait(&pipe_only, NULL, &(struct timespec){ 0 });
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static struct tess_lock complaint_lock;
static char last[512];

void tess_host_complain(const char *format, ...)
{
    char cause[sizeof last], line[sizeof last + 16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    for (char *c = cause; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    TESS_LOCKED_SCOPE(&complaint_lock);
    if (strcmp(cause, last) == 0)
        return;
    memcpy(last, cause, strlen(cause) + 1);
    snprintf(line, sizeof line, "tessera: %s\n", cause);
    write_without_sigpipe(line);
}

void tess_host_forget_complaint(void)
{
    TESS_LOCKED_SCOPE(&complaint_lock);
    *last = '\0';
}

void tess_host_after_fork(void)
{
    complaint_lock = (struct tess_lock){ 0 };
}
