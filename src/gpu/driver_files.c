#include "gpu/driver_files.h"

#include <unistd.h>

#include "base/alloc.h"

/* Debian's usual names are absolute links, which lead nowhere from outside; nvidia/current has the files. */
static const char *const library_folders[] = {
    "usr/lib64",
    "usr/lib/x86_64-linux-gnu/nvidia/current",
    "usr/lib/aarch64-linux-gnu/nvidia/current",
    "usr/lib/x86_64-linux-gnu",
    "usr/lib/aarch64-linux-gnu",
    "lib64",
    "usr/lib",
    "usr/local/lib",
    "lib",
    NULL,
};

static const char *const program_folders[] = { "usr/bin", "usr/local/bin", "bin", NULL };

static char *find_in(const char *root, const char *beneath, const char *const *folders, const char *name)
{
    for (; root && *folders; folders++) {
        char *path = tess_format("%s%s/%s/%s", root, beneath, *folders, name);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static char *find(const char *root, const char *const *folders, const char *name)
{
    char *path = find_in(root, TESS_OPERATOR_DRIVER_ROOT, folders, name);
    return path ? path : find_in(root, "", folders, name);
}

char *tess_driver_library(const char *root, const char *name)
{
    return find(root, library_folders, name);
}

char *tess_driver_program(const char *root, const char *name)
{
    return find(root, program_folders, name);
}

bool tess_has_operator_driver(const char *host_root)
{
    tess_autofree char *path =
        find_in(host_root, TESS_OPERATOR_DRIVER_ROOT, library_folders, TESS_NVML_LIBRARY);
    return path;
}
