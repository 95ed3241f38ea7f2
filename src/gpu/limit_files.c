#include "gpu/limit_files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

static const char *const managed_names[] = {
    [TESS_MANAGED_CHARGE] = "charge",
    [TESS_MANAGED_IGNORE] = "ignore",
    [TESS_MANAGED_REFUSE] = "refuse",
};

int tess_managed_policy_parse(const char *name, enum tess_managed_policy *policy)
{
    for (size_t i = 0; i < TESS_COUNT(managed_names); i++) {
        if (strcmp(name, managed_names[i]) == 0) {
            *policy = (enum tess_managed_policy)i;
            return 0;
        }
    }
    return -EINVAL;
}

static bool is_uuid(const char *text)
{
    if (strncmp(text, "GPU-", 4) != 0 && strncmp(text, "MIG-", 4) != 0)
        return false;
    text += 4;
    for (const char *shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"; *shape; shape++, text++)
        if (*shape == '-' ? *text != '-' : !isxdigit((unsigned char)*text))
            return false;
    return !*text;
}

static bool fits_on_a_line(const char *text)
{
    const char *end = text;
    for (; *end; end++)
        if (iscntrl((unsigned char)*end))
            return false;
    return end > text && end[-1] != ' ';
}

static int add_gpu(struct tess_buffer *text, const struct tess_gpu_limit *gpu, struct tess_error *err)
{
    if (strcmp(gpu->uuid, TESS_EVERY_GPU) != 0 && !is_uuid(gpu->uuid))
        return tess_fail(err, -EINVAL, "\"%s\" is not a GPU's UUID", gpu->uuid);
    if (gpu->request < 0 || gpu->request > gpu->allowed || gpu->allowed > gpu->limit)
        return tess_fail(err, -EINVAL, "%s: request, allowed and limit are out of order", gpu->uuid);
    if (gpu->lent_out < 0 || gpu->lent_out > gpu->request)
        return tess_fail(err, -EINVAL, "%s: what is lent out must be part of the request", gpu->uuid);
    int64_t most = (int64_t)TESS_MOST_BYTES;
    if (gpu->limit > most || gpu->correction > most || gpu->correction < -most)
        return tess_fail(err, -EINVAL, "%s: a size is beyond 2^50 bytes", gpu->uuid);
    tess_buffer_printf(text, "gpu %s", gpu->uuid);
    if (gpu->request < gpu->limit)
        tess_buffer_printf(text, " request=%" PRId64 " allowed=%" PRId64, gpu->request, gpu->allowed);
    tess_buffer_printf(text, " limit=%" PRId64, gpu->limit);
    if (gpu->correction)
        tess_buffer_printf(text, " correction=%" PRId64, gpu->correction);
    if (gpu->lent_out)
        tess_buffer_printf(text, " lent-out=%" PRId64, gpu->lent_out);
    tess_buffer_add_text(text, "\n");
    return 0;
}

static int compose(struct tess_buffer *text, const char *ledger_path, const struct tess_limits *limits,
                   struct tess_error *err)
{
    if (ledger_path[0] != '/' || !fits_on_a_line(ledger_path))
        return tess_fail(err, -EINVAL, "the ledger needs an absolute path that fits on one line");
    if (limits->context_bytes < 0 || limits->wait_ms < 0 || limits->wait_ms > TESS_LIMIT_MAX_WAIT_MS)
        return tess_fail(err, -EINVAL, "the context charge or the wait is out of range");
    tess_buffer_printf(text, TESS_LIMIT_FIRST_LINE "\nledger %s\n", ledger_path);
    tess_buffer_printf(text, "context-bytes %" PRId64 "\nwait-ms %d\n", limits->context_bytes,
                       limits->wait_ms);
    tess_buffer_printf(text, "agent %s\n", limits->has_agent ? "yes" : "no");
    tess_buffer_printf(text, "managed %s\n", managed_names[limits->managed]);
    for (size_t i = 0; i < limits->gpu_count; i++)
        if (add_gpu(text, &limits->gpus[i], err) < 0)
            return tess_error_code(err);
    tess_buffer_add_text(text, "end\n");
    return 0;
}

/* Returns 0 or an errno, as posix_fallocate() does. */
static int fill(int fd, const void *bytes, size_t length, size_t file_size, mode_t mode)
{
    int error = posix_fallocate(fd, 0, (off_t)file_size);
    if (error)
        return error;
    ssize_t written = write(fd, bytes, length);
    if (written < 0 || fchmod(fd, mode) < 0)
        return errno;
    return (size_t)written == length ? 0 : ENOSPC;
}

int tess_limit_file_write(const char *path, const char *ledger_path, const struct tess_limits *limits,
                          struct tess_error *err)
{
    tess_autobuffer text = { 0 };
    if (compose(&text, ledger_path, limits, err) < 0)
        return tess_wrap(err, "%s", path);
    return tess_file_replace(path, text.data, text.length, 0444, err);
}

int tess_ledger_file_create(const char *path, uint32_t gpu_capacity, mode_t mode, struct tess_error *err)
{
    if (gpu_capacity < 1 || gpu_capacity > TESS_LIMIT_MAX_GPUS)
        return tess_fail(err, -EINVAL, "%s: a ledger holds from 1 to %d GPUs", path, TESS_LIMIT_MAX_GPUS);
    tess_autoclose int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return tess_fail(err, -errno, "%s: %s", path, strerror(errno));
    struct tess_ledger head = { .version = TESS_LEDGER_VERSION, .gpu_capacity = gpu_capacity };
    memcpy(head.magic, TESS_LEDGER_MAGIC, sizeof head.magic);
    int error = fill(fd, &head, sizeof head, tess_ledger_size(gpu_capacity), mode);
    if (!error)
        return 0;
    unlink(path);
    return tess_fail(err, -error, "%s: %s", path, strerror(error));
}
