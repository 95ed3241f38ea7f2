#include "gpu/edits.h"

#include <string.h>

#include "base/alloc.h"

static char **copy_strings(char *const *strings, size_t count)
{
    char **copy = tess_alloc(count, sizeof *copy);
    for (size_t i = 0; i < count; i++)
        copy[i] = tess_strdup(strings[i]);
    return copy;
}

static void set(struct tess_setting **settings, size_t *count, const char *key, const char *value)
{
    size_t at = 0;
    while (at < *count && strcmp((*settings)[at].key, key) != 0)
        at++;
    if (at == *count)
        TESS_APPEND(*settings, *count)->key = tess_strdup(key);
    free((*settings)[at].value);
    (*settings)[at].value = tess_strdup(value);
}

void tess_edits_annotate(struct tess_edits *edits, const char *key, const char *value)
{
    set(&edits->annotations, &edits->annotation_count, key, value);
}

void tess_edits_set_variable(struct tess_edits *edits, const char *key, const char *value)
{
    set(&edits->variables, &edits->variable_count, key, value);
}

static void free_mount(struct tess_mount *mount)
{
    free(mount->source);
    free(mount->destination);
    free(mount->type);
    tess_strings_free(mount->options, mount->option_count);
}

void tess_edits_add_mount(struct tess_edits *edits, const struct tess_mount *mount)
{
    size_t at = 0;
    while (at < edits->mount_count && strcmp(edits->mounts[at].destination, mount->destination) != 0)
        at++;
    struct tess_mount *slot =
        at < edits->mount_count ? &edits->mounts[at] : TESS_APPEND(edits->mounts, edits->mount_count);
    free_mount(slot);
    *slot = (struct tess_mount){ tess_strdup(mount->source), tess_strdup(mount->destination),
                                 tess_strdup(mount->type), copy_strings(mount->options, mount->option_count),
                                 mount->option_count };
}

void tess_edits_bind(struct tess_edits *edits, const char *source, const char *destination, bool writable)
{
    const char *options[] = { "bind", writable ? "rw" : "ro", "nosuid", "nodev" };
    tess_edits_add_mount(edits, &(struct tess_mount){ (char *)source, (char *)destination, (char *)"bind",
                                                      (char **)options, TESS_COUNT(options) });
}

void tess_edits_add_device(struct tess_edits *edits, const struct tess_device_node *device)
{
    size_t at = 0;
    while (at < edits->device_count && strcmp(edits->devices[at].path, device->path) != 0)
        at++;
    struct tess_device_node *slot =
        at < edits->device_count ? &edits->devices[at] : TESS_APPEND(edits->devices, edits->device_count);
    free(slot->path);
    *slot = *device;
    slot->path = tess_strdup(device->path);
}

void tess_edits_add_hook(struct tess_edits *edits, const struct tess_hook *hook)
{
    struct tess_hook *slot = TESS_APPEND(edits->hooks, edits->hook_count);
    *slot = *hook;
    slot->path = tess_strdup(hook->path);
    slot->arguments = copy_strings(hook->arguments, hook->argument_count);
    slot->environment = copy_strings(hook->environment, hook->environment_count);
}

static void free_settings(struct tess_setting *settings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(settings[i].key);
        free(settings[i].value);
    }
    free(settings);
}

void tess_edits_free(struct tess_edits *edits)
{
    free_settings(edits->annotations, edits->annotation_count);
    free_settings(edits->variables, edits->variable_count);
    for (size_t i = 0; i < edits->mount_count; i++)
        free_mount(&edits->mounts[i]);
    for (size_t i = 0; i < edits->device_count; i++)
        free(edits->devices[i].path);
    for (size_t i = 0; i < edits->hook_count; i++) {
        free(edits->hooks[i].path);
        tess_strings_free(edits->hooks[i].arguments, edits->hooks[i].argument_count);
        tess_strings_free(edits->hooks[i].environment, edits->hooks[i].environment_count);
    }
    free(edits->mounts);
    free(edits->devices);
    free(edits->hooks);
    *edits = (struct tess_edits){ 0 };
}
