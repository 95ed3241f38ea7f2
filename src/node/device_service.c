#include "node/device_service.h"

#include <device_plugin.pb-c.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"

enum {
    MAX_CONTAINERS = 64, /* the kubelet asks for one at a time */
};

static int get_options(TESS_UNUSED void *context, TESS_UNUSED const void *request, struct tess_arena *arena,
                       const void **reply, TESS_UNUSED struct tess_error *err)
{
    PluginOptions *options = tess_message_new(arena, &plugin_options__descriptor);
    options->pre_start_required = true;
    *reply = options;
    return 0;
}

static int list_devices(void *context, TESS_UNUSED const void *request, struct tess_arena *arena,
                        const void **reply, TESS_UNUSED struct tess_error *err)
{
    const struct tess_device_service *service = context;
    PluginDevices *list = tess_message_new(arena, &plugin_devices__descriptor);
    list->n_devices = service->device_count;
    list->devices = tess_arena_alloc(arena, list->n_devices, sizeof *list->devices);
    for (size_t i = 0; i < list->n_devices; i++) {
        list->devices[i] = tess_message_new(arena, &plugin_device__descriptor);
        list->devices[i]->id = (char *)service->devices[i].id;
        list->devices[i]->health = (char *)(service->devices[i].healthy ? "Healthy" : "Unhealthy");
    }
    *reply = list;
    return 0;
}

static char *copy_text(struct tess_arena *arena, const char *text)
{
    return memcpy(tess_arena_alloc(arena, strlen(text) + 1, 1), text, strlen(text) + 1);
}

static PluginPair **copy_pairs(struct tess_arena *arena, const struct tess_setting *settings, size_t count)
{
    PluginPair **pairs = tess_arena_alloc(arena, count, sizeof *pairs);
    for (size_t i = 0; i < count; i++) {
        pairs[i] = tess_message_new(arena, &plugin_pair__descriptor);
        pairs[i]->key = copy_text(arena, settings[i].key);
        pairs[i]->value = copy_text(arena, settings[i].value);
    }
    return pairs;
}

static int allocate(void *context, const void *request, struct tess_arena *arena, const void **reply,
                    struct tess_error *err)
{
    const struct tess_device_plugin_options *options = &((struct tess_device_service *)context)->options;
    const PluginAllocate *wanted = request;
    if (wanted->n_containers > MAX_CONTAINERS)
        return tess_fail(err, -E2BIG, "cannot allocate for more than %d containers at once", MAX_CONTAINERS);
    PluginAllocated *allocated = tess_message_new(arena, &plugin_allocated__descriptor);
    allocated->containers = tess_arena_alloc(arena, wanted->n_containers, sizeof *allocated->containers);
    for (size_t i = 0; i < wanted->n_containers; i++) {
        const PluginIds *ids = wanted->containers[i];
        tess_autoedits edits = { 0 };
        if (options->allocate(options->context, (const char *const *)ids->ids, ids->n_ids, &edits, err) < 0)
            return tess_error_code(err);
        PluginEdits *container = tess_message_new(arena, &plugin_edits__descriptor);
        container->n_variables = edits.variable_count;
        container->variables = copy_pairs(arena, edits.variables, edits.variable_count);
        container->n_annotations = edits.annotation_count;
        container->annotations = copy_pairs(arena, edits.annotations, edits.annotation_count);
        allocated->containers[allocated->n_containers++] = container;
    }
    *reply = allocated;
    return 0;
}

static int pre_start(void *context, TESS_UNUSED const void *request, TESS_UNUSED struct tess_arena *arena,
                     TESS_UNUSED const void **reply, struct tess_error *err)
{
    const struct tess_device_service *service = context;
    return service->options.pre_start(service->options.context, err);
}

struct tess_grpc_service tess_device_service_methods(struct tess_device_service *service,
                                                     void (*watches_changed)(void *context))
{
    static const struct tess_grpc_method methods[] = {
        { "/v1beta1.DevicePlugin/GetDevicePluginOptions", NULL, get_options, false },
        { "/v1beta1.DevicePlugin/ListAndWatch", NULL, list_devices, true },
        { "/v1beta1.DevicePlugin/Allocate", &plugin_allocate__descriptor, allocate, false },
        { "/v1beta1.DevicePlugin/PreStartContainer", NULL, pre_start, false },
    };
    return (struct tess_grpc_service){ methods, TESS_COUNT(methods), watches_changed, service };
}

bool tess_device_service_offer(struct tess_device_service *service, const struct tess_offered_device *devices,
                               size_t count)
{
    bool is_same = count == service->device_count;
    for (size_t i = 0; is_same && i < count; i++)
        is_same = devices[i].healthy == service->devices[i].healthy &&
                  strcmp(devices[i].id, service->devices[i].id) == 0;
    if (is_same)
        return false;
    for (size_t i = 0; i < service->device_count; i++)
        free((char *)service->devices[i].id);
    free(service->devices);
    service->devices = count ? tess_alloc(count, sizeof *devices) : NULL;
    service->device_count = count;
    for (size_t i = 0; i < count; i++)
        service->devices[i] = (struct tess_offered_device){ tess_strdup(devices[i].id), devices[i].healthy };
    return true;
}
