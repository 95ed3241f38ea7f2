/* host.h: how the library behaves inside someone else's process.
 *
 * It must load on glibc 2.17, where threads are in a library of their own and newer wrappers do not exist. So
 * locks are futexes, and files are reached by raw system calls, which also are not cancellation points. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

/* A zeroed lock is open. It guards one process's memory, never the ledger. Its holder may take it again,
 * because a profiler's callback runs inside a driver call and may come back through our hooks. */
struct tess_lock {
    _Atomic uint32_t state;
    uint32_t depth;
    const void *_Atomic holder;
};

struct tess_lock *tess_lock(struct tess_lock *lock);
void tess_unlock(struct tess_lock *lock);

static inline void tess_unlock_pointer(struct tess_lock **lock)
{
    tess_unlock(*lock);
}
#define TESS_LOCKED_SCOPE(lock) \
    tess_cleanup(tess_unlock_pointer) TESS_UNUSED struct tess_lock *held = tess_lock(lock)

/* In milliseconds, a few at a time, and without a system call. */
int64_t tess_host_now(void);
void tess_host_sleep(int64_t microseconds);

/* These return a negative errno on failure. The descriptor is closed on exec. */
int tess_host_open(const char *path, int flags);
long tess_host_read_file(const char *path, char *text, size_t size);
void tess_host_close(const int *fd); /* unless it is negative */
#define tess_host_autoclose tess_cleanup(tess_host_close)

/* One line on standard error, unless it is the same as the last. */
void tess_host_complain(const char *format, ...) TESS_PRINTF(1, 2);
void tess_host_forget_complaint(void);
void tess_host_after_fork(void);
