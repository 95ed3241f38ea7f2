#include "limit/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "limit/host.h"

#define NO_SLOT UINT_MAX

/* Held while opening or joining. A fork waits for it, or the child could inherit the descriptor that is about
 * to hold the slot, and keep a dead parent's memory charged. */
static struct tess_lock setup_lock;

static struct tess_ledger *_Atomic ledger; /* set last; the three below never change afterwards */
static char ledger_path[PATH_MAX];
static struct stat ledger_file;
static uint32_t gpu_capacity; /* our own copy, since other processes can write the mapped one */

static _Atomic unsigned own_slot = NO_SLOT;

static bool complain(const char *path, const char *cause)
{
    tess_host_complain("refusing GPU memory: ledger %s: %s", path, cause);
    return false;
}

static const char *map_ledger(int fd)
{
    struct tess_ledger header;
    size_t header_size = offsetof(struct tess_ledger, pids);
    if (syscall(SYS_fstat, fd, &ledger_file) < 0)
        return strerror(errno);
    if (syscall(SYS_pread64, fd, &header, header_size, 0L) != (long)header_size ||
        memcmp(header.magic, TESS_LEDGER_MAGIC, sizeof header.magic) != 0)
        return "it is not a ledger";
    if (header.version != TESS_LEDGER_VERSION)
        return "its version is not one that this library reads";
    gpu_capacity = header.gpu_capacity;
    if (gpu_capacity < 1 || gpu_capacity > TESS_LIMIT_MAX_GPUS ||
        (size_t)ledger_file.st_size < tess_ledger_size(gpu_capacity))
        return "it is cut short or damaged";
    void *mapped = mmap(NULL, tess_ledger_size(gpu_capacity), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return strerror(errno);
    atomic_store(&ledger, mapped);
    return NULL;
}

bool tess_ledger_open(const char *path)
{
    if (atomic_load(&ledger))
        return true;
    TESS_LOCKED_SCOPE(&setup_lock);
    if (atomic_load(&ledger))
        return true;
    snprintf(ledger_path, sizeof ledger_path, "%s", path);
    tess_host_autoclose int fd = tess_host_open(path, O_RDWR);
    const char *problem = fd < 0 ? strerror(-fd) : map_ledger(fd);
    return !problem || complain(path, problem);
}

struct tess_ledger_gpu *tess_ledger_gpu(const struct cu_uuid *uuid)
{
    uint64_t halves[2];
    memcpy(halves, uuid->bytes, sizeof halves);
    uint64_t mixed = halves[0] * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t key = ((mixed ^ mixed >> 29) + halves[1]) * UINT64_C(0xbf58476d1ce4e5b9);
    key += key == 0;
    struct tess_ledger *shared = atomic_load(&ledger);
    for (uint32_t i = 0; i < gpu_capacity; i++) {
        struct tess_ledger_gpu *gpu = &shared->gpus[i];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&gpu->key, &found, key) || found == key) {
            atomic_store(&gpu->uuid[0], halves[0]); /* by everyone, in case the first was killed here */
            atomic_store(&gpu->uuid[1], halves[1]);
            return gpu;
        }
    }
    complain(ledger_path, "it has no room for another GPU");
    return NULL;
}

/* A new open file description, whose locks are nobody else's. Locks on a replacement would prove nothing. */
static int reopen(int access)
{
    int fd = tess_host_open(ledger_path, access);
    struct stat now;
    if (fd < 0 || (syscall(SYS_fstat, fd, &now) == 0 && now.st_dev == ledger_file.st_dev &&
                   now.st_ino == ledger_file.st_ino))
        return fd;
    tess_host_close(&fd);
    return -ESTALE;
}

static int set_lock(int fd, short type, unsigned first_slot, unsigned slots)
{
    struct flock range = { .l_type = type, .l_whence = SEEK_SET, .l_start = first_slot, .l_len = slots };
    return syscall(SYS_fcntl, fd, F_OFD_SETLK, &range) < 0 ? -errno : 0;
}

/* The pid goes last, so that if this is cut short someone will do it again. */
static void clear_slot(struct tess_ledger *shared, unsigned slot)
{
    for (uint32_t i = 0; i < gpu_capacity && atomic_load(&shared->gpus[i].key); i++) {
        atomic_store(&shared->gpus[i].wanted[slot], 0);
        atomic_store(&shared->gpus[i].held[slot], 0);
        atomic_store(&shared->gpus[i].claimed[slot], 0);
    }
    atomic_store(&shared->pids[slot], 0);
}

/* The lock lasts as long as its open file description, and so as long as this mapping. */
static const char *keep_lock_alive(int fd)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return strerror(errno);
    if (madvise(page, 1, MADV_DONTFORK) == 0)
        return NULL;
    munmap(page, 1);
    return "cannot keep its lock from child processes";
}

/* The lowest slot that is free, which keeps the sums short. */
static const char *take_slot(int fd)
{
    unsigned slot = 0;
    for (int status; (status = set_lock(fd, F_WRLCK, slot, 1)) < 0;) {
        if (status != -EAGAIN && status != -EACCES)
            return "cannot lock it; that needs Linux 3.15 and a local file system";
        if (++slot == TESS_LEDGER_SLOTS)
            return "1,024 processes already hold GPU memory under this limit";
    }
    const char *problem = keep_lock_alive(fd);
    if (problem)
        return problem;
    struct tess_ledger *shared = atomic_load(&ledger);
    clear_slot(shared, slot);
    for (uint32_t used = atomic_load(&shared->slots_used); used <= slot;)
        if (atomic_compare_exchange_weak(&shared->slots_used, &used, slot + 1))
            break;
    atomic_store(&shared->pids[slot], getpid());
    atomic_store(&own_slot, slot);
    return NULL;
}

bool tess_ledger_join(void)
{
    if (atomic_load(&own_slot) != NO_SLOT)
        return true;
    TESS_LOCKED_SCOPE(&setup_lock);
    if (atomic_load(&own_slot) != NO_SLOT)
        return true;
    tess_host_autoclose int fd = reopen(O_RDWR);
    const char *problem = fd < 0 ? strerror(-fd) : take_slot(fd);
    return !problem || complain(ledger_path, problem);
}

unsigned tess_ledger_slot(void)
{
    return atomic_load_explicit(&own_slot, memory_order_relaxed);
}

static unsigned slots_used(void)
{
    uint32_t used = atomic_load(&atomic_load(&ledger)->slots_used);
    return TESS_MIN(used, TESS_LEDGER_SLOTS);
}

static uint64_t sum(const _Atomic uint64_t *by_slot)
{
    uint64_t total = 0;
    for (unsigned slot = 0, used = slots_used(); slot < used; slot++)
        total += atomic_load(&by_slot[slot]);
    return total;
}

/* Sequential consistency is what makes this safe: of two racing claims, the later one's sum has both. */
uint64_t tess_ledger_claim(struct tess_ledger_gpu *gpu, uint64_t bytes)
{
    atomic_fetch_add(&gpu->claimed[tess_ledger_slot()], bytes);
    return sum(gpu->claimed);
}

void tess_ledger_confirm(struct tess_ledger_gpu *gpu, uint64_t bytes)
{
    atomic_fetch_add(&gpu->held[tess_ledger_slot()], bytes);
}

void tess_ledger_withdraw(struct tess_ledger_gpu *gpu, uint64_t bytes)
{
    atomic_fetch_sub(&gpu->claimed[tess_ledger_slot()], bytes);
}

void tess_ledger_release(struct tess_ledger_gpu *gpu, uint64_t bytes)
{
    atomic_fetch_sub(&gpu->held[tess_ledger_slot()], bytes);
    tess_ledger_withdraw(gpu, bytes);
}

void tess_ledger_want(struct tess_ledger_gpu *gpu, int64_t bytes)
{
    atomic_fetch_add(&gpu->wanted[tess_ledger_slot()], (uint64_t)bytes);
}

uint64_t tess_ledger_held(const struct tess_ledger_gpu *gpu)
{
    return sum(gpu->held);
}

/* A read lock proves that the owner is gone and keeps a new one out, without hiding that from other reapers.
 */
void tess_ledger_reap(void)
{
    struct tess_ledger *shared = atomic_load(&ledger);
    tess_host_autoclose int fd = -1;
    for (unsigned slot = 0, used = shared ? slots_used() : 0; slot < used; slot++) {
        if (slot == tess_ledger_slot() || atomic_load(&shared->pids[slot]) == 0)
            continue;
        if (fd < 0 && (fd = reopen(O_RDONLY)) < 0)
            return;
        if (set_lock(fd, F_RDLCK, slot, 1) == 0) {
            clear_slot(shared, slot);
            set_lock(fd, F_UNLCK, slot, 1);
        }
    }
}

bool tess_ledger_next_holder(const struct tess_ledger_gpu *gpu, size_t *cursor, unsigned *pid,
                             uint64_t *bytes)
{
    while (*cursor < slots_used()) {
        *bytes = atomic_load(&gpu->held[*cursor]);
        *pid = (unsigned)atomic_load(&atomic_load(&ledger)->pids[(*cursor)++]);
        if (*bytes > 0 && *pid > 0)
            return true;
    }
    return false;
}

void tess_ledger_before_fork(void)
{
    tess_lock(&setup_lock);
}

void tess_ledger_after_fork(bool in_child)
{
    if (in_child)
        atomic_store(&own_slot, NO_SLOT);
    tess_unlock(&setup_lock);
}
