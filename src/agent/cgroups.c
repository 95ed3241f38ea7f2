#include "agent/cgroups.h"

#include <errno.h>
#include <mntent.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"

enum {
    LARGEST_LIST = 1 << 20
};

static void read_cgroups(int32_t pid, struct tess_buffer *text)
{
    tess_autofree char *path = tess_format("/proc/%d/cgroup", (int)pid);
    struct tess_error ignored;
    tess_file_read(path, LARGEST_LIST, text, &ignored);
}

/* A container may make cgroups inside its own and name them as it likes, so the first id counts. */
void *tess_container_of_process(const struct tess_map *by_id, int32_t pid)
{
    tess_autobuffer text = { 0 };
    read_cgroups(pid, &text);
    for (const char *word = tess_buffer_text(&text); *word;) {
        size_t length = strcspn(word, "/:.-\n");
        void *found = length > 0 ? tess_map_get(by_id, word, length) : NULL;
        if (found)
            return found;
        word += length + (word[length] != '\0');
    }
    return NULL;
}

/* With no controller, the unified hierarchy's. */
static char *mount_point(const char *controller)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    for (struct mntent *entry; mounts && !found && (entry = getmntent(mounts));)
        if (strcmp(entry->mnt_type, *controller ? "cgroup" : "cgroup2") == 0 &&
            tess_starts_with(entry->mnt_dir, "/sys/") && (!*controller || hasmntopt(entry, controller)))
            found = tess_strdup(entry->mnt_dir);
    if (mounts)
        endmntent(mounts);
    return found;
}

static char *own_folder(int32_t pid, const char *id, const char *controller)
{
    tess_autobuffer text = { 0 };
    read_cgroups(pid, &text);
    tess_autofree char *mark = tess_format(":%s:/", controller);
    const char *line = strstr(tess_buffer_text(&text), mark);
    if (!line)
        return NULL;
    line += strlen(mark);
    tess_autofree char *path = tess_format("%.*s", (int)strcspn(line, "\n"), line);
    /* It starts with .. where it is outside our cgroup namespace. */
    tess_autofree char *root =
        strstr(path, id) && !tess_starts_with(path, "..") ? mount_point(controller) : NULL;
    return root ? tess_format("%s/%s", root, path) : NULL;
}

int tess_cgroup_of_container(int32_t pid, const char *id, char **folder, struct tess_error *err)
{
    *folder = own_folder(pid, id, "");
    return *folder
               ? 0
               : tess_fail(err, -ENOTSUP,
                           "the container has no cgroup of its own in a unified hierarchy that we can see");
}

size_t tess_processes_of_container(int32_t pid, const char *id, int32_t **pids)
{
    *pids = NULL;
    tess_autofree char *folder = own_folder(pid, id, "");
    if (!folder)
        folder = own_folder(pid, id, "pids");
    if (!folder)
        return 0;
    tess_autofree char *path = tess_format("%s/cgroup.procs", folder);
    tess_autobuffer text = { 0 };
    struct tess_error ignored;
    tess_file_read(path, LARGEST_LIST, &text, &ignored);
    size_t count = 0;
    char *end = NULL;
    for (const char *next = tess_buffer_text(&text);; next = end) {
        long each = strtol(next, &end, 10);
        if (end == next)
            return count;
        if (each > 0)
            *TESS_APPEND(*pids, count) = (int32_t)each;
    }
}
