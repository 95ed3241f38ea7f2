#include "run/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "run/helper.h"

#define LIBRARY "libtessera-limit.so"
#define SEPARATORS " :"

static int find_library(char path[PATH_MAX], struct tess_error *err)
{
    tess_autofree char *folder = realpath("/proc/self/exe", NULL);
    if (folder) {
        *strrchr(folder, '/') = '\0';
        if (snprintf(path, PATH_MAX, "%s/" LIBRARY, folder) < PATH_MAX && access(path, F_OK) == 0)
            return 0;
    }
    snprintf(path, PATH_MAX, "%s", TESSERA_LIBDIR "/" LIBRARY);
    if (access(path, F_OK) == 0)
        return 0;
    return tess_fail(err, -ENOENT, "cannot find " LIBRARY " in %s or " TESSERA_LIBDIR "; put it in either",
                     folder ? folder : "the program's folder");
}

static int try_loading(void *path, struct tess_error *err)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return tess_fail(err, -ENOEXEC, "%s", dlerror());
    if (!dlsym(library, "cuMemAlloc_v2"))
        return tess_fail(err, -ENOEXEC, "it is some other library");
    return 0;
}

/* Ours goes first, so that nothing hides its hooks, but for AddressSanitizer, which aborts unless it is. */
static char *join(const char *library, const char *others)
{
    others += strspn(others, SEPARATORS);
    int length = (int)strcspn(others, SEPARATORS);
    tess_autofree char *first = tess_format("%.*s", length, others);
    if (strstr(first, "libasan.so") || strstr(first, "libclang_rt.asan"))
        return tess_format("%s:%s%s", first, library, others + length);
    return tess_format("%s%s%s", library, *others ? ":" : "", others);
}

int tess_preload_list(char **list, struct tess_error *err)
{
    char library[PATH_MAX] = "";
    if (find_library(library, err) < 0)
        return tess_error_code(err);
    if (strpbrk(library, SEPARATORS "$"))
        return tess_fail(err, -EINVAL,
                         "LD_PRELOAD cannot name %s; move it and tessera to a path with no space, colon or $",
                         library);
    if (tess_call_apart(try_loading, library, sizeof library, err) < 0)
        return tess_wrap(err, "cannot load %s", library);
    const char *others = getenv("LD_PRELOAD");
    *list = join(library, others ? others : "");
    return 0;
}
