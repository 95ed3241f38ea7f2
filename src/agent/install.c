#include "agent/install.h"

#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/companion.h"
#include "base/file.h"

enum {
    LARGEST_FILE = 64 << 20
};

static int read_companion(const char *name, struct tess_buffer *bytes, struct tess_error *err)
{
    char path[PATH_MAX];
    return tess_companion_find(name, path, err) < 0 ? tess_error_code(err)
                                                    : tess_file_read(path, LARGEST_FILE, bytes, err);
}

/* One that differs was cut short by a loss of power, so no container can be using it. */
static int put(const char *folder, const char *name, const struct tess_buffer *bytes, mode_t mode,
               struct tess_error *err)
{
    tess_autofree char *path = tess_format("%s/%s", folder, name);
    tess_autobuffer there = { 0 };
    if (tess_file_read(path, LARGEST_FILE, &there, err) == 0 && tess_buffer_equal(&there, bytes))
        return 0;
    return tess_file_replace(path, bytes->data, bytes->length, mode, err);
}

int tess_install(const struct tess_agent_options *options, char **installed, struct tess_error *err)
{
    tess_autobuffer library = { 0 };
    tess_autobuffer hook = { 0 };
    tess_autobuffer preload = { 0 };
    tess_buffer_add_text(&preload, TESS_PRELOADED_PATH "\n");
    if (read_companion(TESS_LIBRARY_NAME, &library, err) < 0 ||
        read_companion(TESS_HOOK_NAME, &hook, err) < 0)
        return tess_error_code(err);
    uint64_t hash = XXH3_64bits_withSeed(library.data, library.length, XXH3_64bits(hook.data, hook.length));
    tess_autofree char *folder =
        tess_format("%s/" TESSERA_VERSION "-%016" PRIx64, options->state_folder, hash);
    tess_autofree char *pods = tess_format("%s/pods", options->run_folder);
    tess_autofree char *containers = tess_format("%s/containers", options->run_folder);
    if (tess_folder_create(options->state_folder, 0755, err) < 0 ||
        tess_folder_create(folder, 0755, err) < 0 || tess_folder_create(options->run_folder, 0755, err) < 0 ||
        tess_folder_create(containers, 0700, err) < 0 || tess_folder_create(pods, 0700, err) < 0 ||
        put(folder, TESS_LIBRARY_NAME, &library, 0555, err) < 0 ||
        put(folder, TESS_HOOK_NAME, &hook, 0555, err) < 0 ||
        put(folder, TESS_PRELOAD_NAME, &preload, 0444, err) < 0)
        return tess_error_code(err);
    *installed = tess_strdup(folder);
    return 0;
}
