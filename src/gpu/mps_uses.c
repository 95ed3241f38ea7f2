#include "gpu/mps_uses.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

static bool is_possible(struct tess_mps_use use)
{
    return use.compute_percent >= 0 && use.compute_percent <= (use.shares_sms ? TESS_MPS_MAX_PERCENT : 0);
}

int tess_mps_check_use(int protocol, struct tess_mps_use use, struct tess_error *err)
{
    if (!is_possible(use))
        return tess_fail(err, -EINVAL, "a compute cap is from 1 to 100 percent, and needs sm-sharing");
    if (!use.shares_sms && protocol < 3)
        return tess_fail(err, -ENOTSUP, "this driver's MPS cannot account memory for time-slicing clients");
    return 0;
}

void tess_mps_uses_add(struct tess_mps_uses *uses, struct tess_mps_use use)
{
    if (is_possible(use))
        *(use.shares_sms ? &uses->sharing[use.compute_percent] : &uses->accounting) = true;
}

bool tess_mps_uses_have(const struct tess_mps_uses *uses, struct tess_mps_use use)
{
    return is_possible(use) && (use.shares_sms ? uses->sharing[use.compute_percent] : uses->accounting);
}

bool tess_mps_uses_any(const struct tess_mps_uses *uses)
{
    return uses->accounting || memchr(uses->sharing, true, sizeof uses->sharing);
}

struct tess_mps_namespace tess_mps_namespace(int compute_percent)
{
    struct tess_mps_namespace namespace = { "default" };
    if (compute_percent)
        snprintf(namespace.name, sizeof namespace.name, "cap_%d", compute_percent);
    return namespace;
}

char *tess_mps_folder(const char *pipe_folder, int protocol, struct tess_mps_use use)
{
    if (protocol < 3 || !use.shares_sms)
        return tess_strdup(pipe_folder);
    return tess_format("%s/" TESS_MPS_SERVER "/%s", pipe_folder,
                       tess_mps_namespace(use.compute_percent).name);
}

/* Closes the parent. Gives the folder, or a negative errno. */
static int enter(int parent, const char *name, int flags)
{
    bool made = mkdirat(parent, name, 0755) == 0;
    int folder = made || errno == EEXIST ? openat(parent, name, O_DIRECTORY | O_CLOEXEC | flags) : -1;
    int result = folder < 0 ? -errno : folder;
    if (parent != AT_FDCWD)
        close(parent);
    if (folder >= 0 && made)
        fchmod(folder, 0755); /* clients of any uid must get in, whatever our umask */
    if (folder >= 0)
        mknodat(folder, TESS_MPS_KEEPER, S_IFREG | 0444, 0);
    return result;
}

int tess_mps_make_folder(const char *pipe_folder, int protocol, struct tess_mps_use use,
                         struct tess_error *err)
{
    int folder = enter(AT_FDCWD, pipe_folder, 0);
    if (folder >= 0 && protocol >= 3)
        folder = enter(folder, TESS_MPS_SERVER, O_NOFOLLOW);
    if (folder >= 0 && protocol >= 3 && use.shares_sms)
        folder = enter(folder, tess_mps_namespace(use.compute_percent).name, O_NOFOLLOW);
    if (folder < 0)
        return tess_fail(err, folder, "cannot make MPS's folders in %s: %s", pipe_folder, strerror(-folder));
    close(folder);
    return 0;
}
