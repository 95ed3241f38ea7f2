#include "limit/gpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "limit/fork.h"
#include "limit/host.h"
#include "limit/ledger.h"

enum {
    MOST_GPUS = 4 * TESS_LIMIT_MAX_GPUS /* NVML also shows those that CUDA hides, and MIG instances */
};

static struct tess_lock lock; /* for all below */
static struct tess_gpu gpus[MOST_GPUS];
static size_t gpu_count;

static char path[PATH_MAX];
static char text[TESS_LIMIT_FILE_MAX + 1], parsed_text[sizeof text];
static long parsed_length = -1;
static struct tess_limit_file file;
static bool file_is_sound;

/* Once a path is found it stays, whatever becomes of the environment. */
static bool find_path(void)
{
    if (*path)
        return true;
    bool absent = syscall(SYS_faccessat, AT_FDCWD, TESS_LIMIT_FOLDER, F_OK) < 0 && errno == ENOENT;
    const char *named = absent ? secure_getenv(TESS_LIMIT_VARIABLE) : TESS_LIMIT_PATH;
    if (!named || *named != '/' || strlen(named) >= sizeof path) {
        tess_host_complain(
            "refusing GPU memory: there is no limit file: neither the folder " TESS_LIMIT_FOLDER
            " nor an absolute path in " TESS_LIMIT_VARIABLE);
        return false;
    }
    memcpy(path, named, strlen(named) + 1);
    return true;
}

static void read_file(void)
{
    long length = tess_host_read_file(path, text, sizeof text);
    if (file_is_sound && (length == -EMFILE || length == -ENFILE || length == -ENOMEM))
        return; /* the process is short of something, which says nothing about the file */
    if (length < 0) {
        tess_host_complain("refusing GPU memory: limit file %s: %s", path, strerror((int)-length));
        file_is_sound = false;
        parsed_length = -1;
        return;
    }
    if (length == parsed_length && memcmp(text, parsed_text, (size_t)length) == 0)
        return;
    memcpy(parsed_text, text, (size_t)length);
    parsed_length = length;
    size_t line = 0;
    const char *problem = tess_limit_file_parse(text, (size_t)length, &file, &line);
    if (!problem && !file_is_sound)
        tess_host_forget_complaint();
    file_is_sound = !problem;
    if (problem)
        tess_host_complain("refusing GPU memory: limit file %s:%zu: %s", path, line, problem);
}

static uint64_t corrected(uint64_t size, int64_t correction)
{
    if (size == TESS_NO_LIMIT)
        return size;
    return (int64_t)size > correction ? (uint64_t)((int64_t)size - correction) : 0;
}

/* While the file is unsound the last sizes stay, so that the GPU does not seem to change size. */
static void apply_file(struct tess_gpu *gpu)
{
    if (!file_is_sound) {
        atomic_store(&gpu->usable, false);
        return;
    }
    struct tess_sizes sizes = tess_limit_file_sizes(&file, &gpu->uuid);
    if (sizes.lent_out != atomic_load(&gpu->unanswered))
        atomic_store(&gpu->unanswered, 0);
    bool must_ask = sizes.lent_out > 0 && !atomic_load(&gpu->unanswered) && sizes.request != TESS_NO_LIMIT;
    atomic_store(&gpu->unasked,
                 corrected(must_ask ? sizes.request - sizes.lent_out : sizes.allowed, sizes.correction));
    atomic_store(&gpu->lent_out, must_ask ? sizes.lent_out : 0);
    atomic_store(&gpu->request, corrected(sizes.request, sizes.correction));
    atomic_store(&gpu->allowed, corrected(sizes.allowed, sizes.correction));
    atomic_store(&gpu->correction, sizes.correction);
    atomic_store(&gpu->limit, sizes.limit);
    /* A GPU that may not be used must not take the ledger entry of one that may. */
    if (!atomic_load(&gpu->entry) && sizes.limit > 0 && tess_ledger_open(file.ledger))
        atomic_store(&gpu->entry, tess_ledger_gpu(&gpu->uuid));
    atomic_store(&gpu->usable, atomic_load(&gpu->entry) != NULL);
}

static void refresh(void)
{
    if (find_path())
        read_file();
    for (size_t i = 0; i < gpu_count; i++)
        apply_file(&gpus[i]);
}

struct tess_gpu *tess_gpu_by_uuid(const struct cu_uuid *uuid)
{
    tess_prepare_for_forks();
    TESS_LOCKED_SCOPE(&lock);
    for (size_t i = 0; i < gpu_count; i++)
        if (memcmp(&gpus[i].uuid, uuid, sizeof *uuid) == 0)
            return &gpus[i];
    if (gpu_count == MOST_GPUS)
        return NULL;
    gpus[gpu_count].uuid = *uuid;
    atomic_store(&gpus[gpu_count].limit, TESS_MOST_BYTES); /* the card's own size, until a file says less */
    gpu_count++;
    refresh();
    return &gpus[gpu_count - 1];
}

void tess_limits_refresh(void)
{
    TESS_LOCKED_SCOPE(&lock);
    refresh();
}

struct tess_settings tess_limits_settings(void)
{
    TESS_LOCKED_SCOPE(&lock);
    return file_is_sound ? file.settings : (struct tess_settings){ 0 };
}

void tess_limits_after_fork(void)
{
    lock = (struct tess_lock){ 0 };
    parsed_length = -1; /* another thread may have been half way through it */
}
