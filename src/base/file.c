#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/quantity.h"

static int too_large(size_t limit, struct tess_error *err)
{
    return tess_fail(err, -EFBIG, "larger than the limit of %s", tess_bytes_text((int64_t)limit).text);
}

int tess_fd_read(int fd, size_t limit, struct tess_buffer *out, struct tess_error *err)
{
    size_t chunk = 65536;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        if ((size_t)status.st_size > limit)
            return too_large(limit, err);
        tess_buffer_reserve(out, (size_t)status.st_size + chunk);
    }
    for (size_t total = 0; total <= limit;) {
        ssize_t got = read(fd, tess_buffer_reserve(out, chunk), chunk);
        if (got == 0)
            return 0;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return tess_fail(err, -errno, "%s", strerror(errno));
        tess_buffer_truncate(out, out->length + (size_t)got);
        total += (size_t)got;
    }
    return too_large(limit, err);
}

int tess_file_read(const char *path, size_t limit, struct tess_buffer *out, struct tess_error *err)
{
    tess_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return tess_fail(err, -errno, "%s: %s", path, strerror(errno));
    if (tess_fd_read(fd, limit, out, err) < 0)
        return tess_wrap(err, "%s", path);
    return 0;
}

int tess_file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct tess_error *err)
{
    tess_autofree char *draft = tess_format("%s.XXXXXX", path);
    tess_autoclose int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return tess_fail(err, -errno, "%s: %s", path, strerror(errno));
    errno = ENOSPC; /* what a short write means */
    if (write(fd, bytes, length) == (ssize_t)length && fchmod(fd, mode) == 0 && rename(draft, path) == 0)
        return 0;
    int error = errno;
    unlink(draft);
    return tess_fail(err, -error, "%s: %s", path, strerror(error));
}

int tess_folder_create(const char *path, mode_t mode, struct tess_error *err)
{
    if (mkdir(path, mode) == 0 ? chmod(path, mode) == 0 : errno == EEXIST)
        return 0;
    return tess_fail(err, -errno, "cannot make %s: %s", path, strerror(errno));
}

static int remove_entry(const char *path, TESS_UNUSED const struct stat *status, TESS_UNUSED int kind,
                        TESS_UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

void tess_tree_remove(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void tess_close_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
