/* Setting a variable takes care. containerd lists a name twice if both the image and the pod give it. NRI
 * then replaces the first, and the second undoes that. An entry whose key is the text before some later '='
 * matches neither, so it is appended, and the last entry of a name wins. That needs a value with an '=' in
 * it. */
#include "node/nri_adjustment.h"

#include <errno.h>
#include <string.h>

/* To NVIDIA's runtime, a list with "void" in it means the same as "void". */
static const char VISIBLE_DEVICES[] = "NVIDIA_VISIBLE_DEVICES";
static const char NO_DEVICES[] = "void", NO_DEVICES_APPENDABLE[] = "void,=";

const char *tess_nri_meant_value(const char *name, const char *value)
{
    return strcmp(name, VISIBLE_DEVICES) == 0 && strcmp(value, NO_DEVICES_APPENDABLE) == 0 ? NO_DEVICES
                                                                                           : value;
}

static NriPair *new_pair(struct tess_arena *arena, const char *key, const char *value)
{
    NriPair *pair = tess_message_new(arena, &nri_pair__descriptor);
    pair->key = (char *)key;
    pair->value = (char *)value;
    return pair;
}

static char *join(struct tess_arena *arena, const char *first, const char *second, const char *third)
{
    char *text = tess_arena_alloc(arena, strlen(first) + strlen(second) + strlen(third) + 1, 1);
    stpcpy(stpcpy(stpcpy(text, first), second), third);
    return text;
}

static size_t count_entries(const NriContainer *container, const char *name, const char **last_value)
{
    size_t count = 0, length = strlen(name);
    for (size_t i = 0; i < container->n_variables; i++) {
        const char *entry = container->variables[i];
        if (strncmp(entry, name, length) == 0 && entry[length] == '=') {
            *last_value = entry + length + 1;
            count++;
        }
    }
    return count;
}

static int add_variable(struct tess_arena *arena, const NriContainer *container,
                        const struct tess_setting *variable, NriAdjustment *adjustment,
                        struct tess_error *err)
{
    const char *name = variable->key, *value = variable->value, *last_value = "";
    size_t entries = count_entries(container, name, &last_value);
    /* Without the removal, a name that an earlier plugin has set fails the creation. */
    if (entries > 0)
        adjustment->variables[adjustment->n_variables++] = new_pair(arena, join(arena, "-", name, ""), "");
    adjustment->variables[adjustment->n_variables++] = new_pair(arena, name, value);
    if (entries < 2 || strcmp(last_value, value) == 0)
        return 0;

    if (strcmp(name, VISIBLE_DEVICES) == 0 && strcmp(value, NO_DEVICES) == 0)
        value = NO_DEVICES_APPENDABLE;
    if (!strchr(value, '='))
        return tess_fail(
            err, -EINVAL,
            "%s must be \"%.200s\" here, and cannot be changed while both the image and the pod set "
            "it: remove it from the pod",
            name, value);
    char *entry = join(arena, name, "=", value), *split = strrchr(entry, '=');
    *split = '\0';
    adjustment->variables[adjustment->n_variables++] = new_pair(arena, entry, split + 1);
    return 0;
}

static NriNumber *new_number_unless_negative(struct tess_arena *arena, int64_t value)
{
    if (value < 0)
        return NULL;
    NriNumber *number = tess_message_new(arena, &nri_number__descriptor);
    number->value = value;
    return number;
}

static NriMount *new_mount(struct tess_arena *arena, const struct tess_mount *from)
{
    NriMount *mount = tess_message_new(arena, &nri_mount__descriptor);
    mount->destination = from->destination;
    mount->type = from->type;
    mount->source = from->source;
    mount->options = from->options;
    mount->n_options = from->option_count;
    return mount;
}

static NriLinux *new_devices(struct tess_arena *arena, const struct tess_edits *edits)
{
    NriLinux *on_linux = tess_message_new(arena, &nri_linux__descriptor);
    on_linux->devices = tess_arena_alloc(arena, edits->device_count, sizeof *on_linux->devices);
    for (size_t i = 0; i < edits->device_count; i++) {
        const struct tess_device_node *from = &edits->devices[i];
        NriDevice *device = tess_message_new(arena, &nri_device__descriptor);
        device->path = from->path;
        device->type = (char *)(from->type == 'b' ? "b" : "c");
        device->major = from->major;
        device->minor = from->minor;
        device->mode = new_number_unless_negative(arena, from->mode);
        device->uid = new_number_unless_negative(arena, from->uid);
        device->gid = new_number_unless_negative(arena, from->gid);
        on_linux->devices[on_linux->n_devices++] = device;
    }
    return on_linux;
}

static NriHook **new_stage(struct tess_arena *arena, const struct tess_edits *edits,
                           enum tess_hook_stage stage, size_t *count)
{
    NriHook **hooks = tess_arena_alloc(arena, edits->hook_count, sizeof *hooks);
    for (size_t i = 0; i < edits->hook_count; i++) {
        const struct tess_hook *from = &edits->hooks[i];
        if (from->stage != stage)
            continue;
        NriHook *hook = tess_message_new(arena, &nri_hook__descriptor);
        hook->path = from->path;
        hook->arguments = from->arguments;
        hook->n_arguments = from->argument_count;
        hook->environment = from->environment;
        hook->n_environment = from->environment_count;
        hook->timeout = new_number_unless_negative(arena, from->timeout_seconds ? from->timeout_seconds : -1);
        hooks[(*count)++] = hook;
    }
    return hooks;
}

static NriHooks *new_hooks(struct tess_arena *arena, const struct tess_edits *edits)
{
    NriHooks *hooks = tess_message_new(arena, &nri_hooks__descriptor);
    hooks->prestart = new_stage(arena, edits, TESS_HOOK_PRESTART, &hooks->n_prestart);
    hooks->create_runtime = new_stage(arena, edits, TESS_HOOK_CREATE_RUNTIME, &hooks->n_create_runtime);
    hooks->create_container = new_stage(arena, edits, TESS_HOOK_CREATE_CONTAINER, &hooks->n_create_container);
    hooks->start_container = new_stage(arena, edits, TESS_HOOK_START_CONTAINER, &hooks->n_start_container);
    hooks->poststart = new_stage(arena, edits, TESS_HOOK_POSTSTART, &hooks->n_poststart);
    hooks->poststop = new_stage(arena, edits, TESS_HOOK_POSTSTOP, &hooks->n_poststop);
    return hooks;
}

int tess_nri_adjust(struct tess_arena *arena, const NriContainer *container, const struct tess_edits *edits,
                    NriCreated *answer, struct tess_error *err)
{
    NriAdjustment *adjustment = tess_message_new(arena, &nri_adjustment__descriptor);
    adjustment->variables = tess_arena_alloc(arena, 3 * edits->variable_count, sizeof *adjustment->variables);
    for (size_t i = 0; i < edits->variable_count; i++)
        if (add_variable(arena, container, &edits->variables[i], adjustment, err) < 0)
            return tess_error_code(err);

    adjustment->n_annotations = edits->annotation_count;
    adjustment->annotations =
        tess_arena_alloc(arena, edits->annotation_count, sizeof *adjustment->annotations);
    for (size_t i = 0; i < edits->annotation_count; i++)
        adjustment->annotations[i] = new_pair(arena, edits->annotations[i].key, edits->annotations[i].value);

    adjustment->n_mounts = edits->mount_count;
    adjustment->mounts = tess_arena_alloc(arena, edits->mount_count, sizeof *adjustment->mounts);
    for (size_t i = 0; i < edits->mount_count; i++)
        adjustment->mounts[i] = new_mount(arena, &edits->mounts[i]);

    adjustment->hooks = edits->hook_count ? new_hooks(arena, edits) : NULL;
    adjustment->on_linux = edits->device_count ? new_devices(arena, edits) : NULL;
    answer->adjustment = adjustment;
    return 0;
}
