#include "run/folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"

static int make_in(const char *place, const struct tess_limits *limits, struct tess_run_folder *folder,
                   struct tess_error *err)
{
    tess_autofree char *path = tess_format("%s/tessera-run.XXXXXX", place);
    if (!mkdtemp(path))
        return tess_fail(err, -errno, "%s: %s", place, strerror(errno));
    *folder = (struct tess_run_folder){
        .path = tess_strdup(path),
        .limit_file = tess_format("%s/limit", path),
        .ledger = tess_format("%s/ledger", path),
    };
    /* Room for the most there can be: each MIG instance counts as a GPU. */
    if (tess_ledger_file_create(folder->ledger, TESS_LIMIT_MAX_GPUS, 0600, err) == 0 &&
        tess_limit_file_write(folder->limit_file, folder->ledger, limits, err) == 0)
        return 0;
    tess_run_folder_remove(folder);
    return tess_error_code(err);
}

int tess_run_folder_make(const struct tess_limits *limits, struct tess_run_folder *folder,
                         struct tess_error *err)
{
    const char *places[] = { getenv("XDG_RUNTIME_DIR"), "/dev/shm", getenv("TMPDIR"), "/tmp" };
    for (size_t i = 0; i < TESS_COUNT(places); i++)
        if (places[i] && places[i][0] == '/' && make_in(places[i], limits, folder, err) == 0)
            return 0;
    return tess_wrap(err, "cannot make the limit's files in $XDG_RUNTIME_DIR, /dev/shm, $TMPDIR or /tmp");
}

void tess_run_folder_remove(struct tess_run_folder *folder)
{
    /* A walk, since someone who changed the limit by hand may have left a draft. */
    if (folder->path)
        tess_tree_remove(folder->path);
    free(folder->path);
    free(folder->limit_file);
    free(folder->ledger);
    *folder = (struct tess_run_folder){ 0 };
}
