#include "run/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/companion.h"
#include "limit/format.h"
#include "run/helper.h"

#define SEPARATORS " :"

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
    if (tess_companion_find(TESS_LIBRARY_NAME, library, err) < 0)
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
