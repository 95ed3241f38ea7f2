#include "kube/claimed_grant.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "kube/fraction_values.h"
#include "kube/names.h"

const char *tess_next_claimed_device(char **list)
{
    for (const char *device; (device = strsep(list, ", \t\n"));) {
        const char *qualifier = strrchr(device, '=');
        const char *uuid = qualifier ? qualifier + 1 : device;
        if (*uuid)
            return uuid;
    }
    return NULL;
}

static int read_sizes(yyjson_val *annotations, const char *container, struct tess_ask *ask,
                      struct tess_error *err)
{
    tess_autofree char *request = tess_format(TESS_CONTAINER_PREFIX "%s" TESS_REQUEST_SUFFIX, container);
    tess_autofree char *limit = tess_format(TESS_CONTAINER_PREFIX "%s" TESS_LIMIT_SUFFIX, container);
    tess_autofree char *mode = tess_format(TESS_CONTAINER_PREFIX "%s" TESS_MODE_SUFFIX, container);
    if (tess_read_quantity(tess_annotation_unless_blank(annotations, request), &ask->size, err) < 0 ||
        tess_read_quantity(tess_annotation_unless_blank(annotations, limit), &ask->limit, err) < 0)
        return tess_error_code(err);
    if (ask->size.amount == 0)
        ask->size = ask->limit;
    if (ask->limit.amount == 0)
        ask->limit = ask->size;
    if (ask->limit.amount < ask->size.amount)
        return tess_fail(err, -EINVAL, "annotation %s is below %s: raise the limit, or lower the request",
                         limit, request);
    return ask->size.amount > 0
               ? tess_read_mode(tess_annotation_unless_blank(annotations, mode), &ask->mode, err)
               : 0;
}

static int read_container(yyjson_val *annotations, const struct tess_container *container,
                          struct tess_grant *grant, struct tess_error *err)
{
    struct tess_ask ask = { 0 };
    if (read_sizes(annotations, container->name, &ask, err) < 0)
        return tess_error_code(err);
    if (ask.size.amount == 0)
        return 0;
    if (grant->container_count == TESS_MAX_ASKS)
        return tess_fail(err, -E2BIG, "annotations give fractions to more than %d containers", TESS_MAX_ASKS);
    struct tess_granted *granted =
        tess_grant_add_container(grant, container->name, tess_ask_card_state(&ask), container->lifetime);
    tess_autofree char *key = tess_format(TESS_CONTAINER_PREFIX "%s" TESS_DEVICES_SUFFIX, container->name);
    tess_autofree char *devices = tess_strdup(tess_json_text(annotations, key));
    char *rest = devices;
    for (const char *uuid; (uuid = tess_next_claimed_device(&rest));) {
        if (granted->gpu_count == TESS_MAX_CARDS || tess_granted_gpu(granted, uuid))
            return tess_fail(err, -EINVAL, "annotation %s must name at most %d GPUs, each once", key,
                             TESS_MAX_CARDS);
        tess_granted_add_gpu(granted, uuid, ask.size.amount, ask.limit.amount);
    }
    if (granted->gpu_count == 0)
        return tess_fail(err, -EINVAL,
                         "container %s has a GPU memory size but no GPU: name its UUID in annotation %s",
                         container->name, key);
    return 0;
}

int tess_claimed_grant_read(yyjson_val *annotations, const struct tess_containers *containers,
                            struct tess_grant *grant, struct tess_error *err)
{
    for (size_t i = 0; annotations && i < containers->count; i++)
        if (read_container(annotations, &containers->items[i], grant, err) < 0)
            return tess_error_code(err);
    return 0;
}
