#include "base/companion.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

int tess_companion_find(const char *name, char path[PATH_MAX], struct tess_error *err)
{
    tess_autofree char *folder = realpath("/proc/self/exe", NULL);
    if (folder) {
        *strrchr(folder, '/') = '\0';
        if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && access(path, F_OK) == 0)
            return 0;
    }
    snprintf(path, PATH_MAX, TESSERA_LIBDIR "/%s", name);
    if (access(path, F_OK) == 0)
        return 0;
    return tess_fail(err, -ENOENT, "cannot find %s in %s or " TESSERA_LIBDIR "; put it in either", name,
                     folder ? folder : "the program's folder");
}
