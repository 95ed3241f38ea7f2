#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "machine/cgroups.h"

uint64_t sim_cgroup_at(const char *folder)
{
    struct statfs system;
    struct stat status;
    tess_autoclose int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fstatfs(fd, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC || fstat(fd, &status) < 0)
        return 0;
    return status.st_ino;
}

/* PIDFD_GET_INFO, of Linux 6.13. It needs no mount. */
static uint64_t own_by_pidfd(void)
{
    const uint64_t has_cgroup = 4;
    struct process_facts {
        uint64_t mask, cgroup;
        uint32_t padding[12];
    } facts = { .mask = has_cgroup };
    tess_autoclose int fd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (fd < 0 || ioctl(fd, _IOWR(0xFF, 11, struct process_facts), &facts) < 0)
        return 0;
    return facts.mask & has_cgroup ? facts.cgroup : 0;
}

static uint64_t own_by_path(void)
{
    static const char *const mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
    struct tess_error err = { 0 };
    tess_autobuffer lines = { 0 };
    tess_buffer_add_text(&lines, "\n");
    char *line =
        tess_file_read("/proc/self/cgroup", 1 << 16, &lines, &err) < 0 ? NULL : strstr(lines.data, "\n0::");
    uint64_t id = 0;
    for (size_t i = 0; line && !id && i < TESS_COUNT(mounts); i++) {
        const char *path = line + strlen("\n0::");
        tess_autofree char *folder = tess_format("%s%.*s", mounts[i], (int)strcspn(path, "\n"), path);
        id = sim_cgroup_at(folder);
    }
    return id;
}

uint64_t sim_cgroup_own(void)
{
    const uint64_t id = own_by_pidfd();
    return id ? id : own_by_path();
}
