/* edits.h: changes to a container before it is created. A CDI spec yields them, and NRI carries them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct tess_setting {
    char *key, *value;
};

struct tess_mount {
    char *source, *destination, *type;
    char **options;
    size_t option_count;
};

struct tess_device_node {
    char *path;
    char type; /* 'c' or 'b' */
    int64_t major, minor;
    int64_t mode, uid, gid; /* each -1 if it is the runtime's to choose */
};

enum tess_hook_stage {
    TESS_HOOK_PRESTART,
    TESS_HOOK_CREATE_RUNTIME,
    TESS_HOOK_CREATE_CONTAINER,
    TESS_HOOK_START_CONTAINER,
    TESS_HOOK_POSTSTART,
    TESS_HOOK_POSTSTOP,
    TESS_HOOK_STAGES,
};

struct tess_hook {
    enum tess_hook_stage stage;
    char *path;
    char **arguments; /* from argv[0] */
    size_t argument_count;
    char **environment;
    size_t environment_count;
    int timeout_seconds; /* 0: none */
};

/* It owns all that it points to. A zeroed value is empty and ready. */
struct tess_edits {
    struct tess_setting *annotations;
    size_t annotation_count;
    struct tess_setting *variables;
    size_t variable_count;
    struct tess_mount *mounts;
    size_t mount_count;
    struct tess_device_node *devices;
    size_t device_count;
    struct tess_hook *hooks;
    size_t hook_count;
};

/* All copy their arguments. A later key, destination or path replaces an earlier one, because NRI fails a
 * creation that sets one twice. */
void tess_edits_annotate(struct tess_edits *edits, const char *key, const char *value);
void tess_edits_set_variable(struct tess_edits *edits, const char *key, const char *value);
void tess_edits_add_mount(struct tess_edits *edits, const struct tess_mount *mount);
void tess_edits_add_device(struct tess_edits *edits, const struct tess_device_node *device);
void tess_edits_add_hook(struct tess_edits *edits, const struct tess_hook *hook);

/* A bind mount of a host's file or folder, without setuid programs or devices. */
void tess_edits_bind(struct tess_edits *edits, const char *source, const char *destination, bool writable);

void tess_edits_free(struct tess_edits *edits);
#define tess_autoedits tess_cleanup(tess_edits_free) struct tess_edits
