#include "kube/grant.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "kube/containers.h"
#include "kube/names.h"

enum {
    ANNOTATION_NAME_MAX = 63, /* after the slash */
};

/* A mirror whose key would be too long for Kubernetes is left out; the grant has everything. */
static void add_mirror(yyjson_mut_doc *doc, yyjson_mut_val *annotations, const char *container,
                       const char *suffix, const char *value)
{
    tess_autofree char *key = tess_format(TESS_CONTAINER_PREFIX "%s%s", container, suffix);
    if (strlen(key) - strcspn(key, "/") - 1 <= ANNOTATION_NAME_MAX)
        yyjson_mut_obj_add(annotations, yyjson_mut_strcpy(doc, key), yyjson_mut_strcpy(doc, value));
}

void tess_grant_add_annotations(yyjson_mut_doc *doc, yyjson_mut_val *annotations,
                                const struct tess_grant *grant)
{
    for (size_t c = 0; c < grant->container_count; c++) {
        const struct tess_granted *granted = &grant->containers[c];
        tess_autobuffer uuids = { 0 };
        for (size_t i = 0; i < granted->gpu_count; i++)
            tess_buffer_printf(&uuids, "%s%s", i ? "," : "", granted->gpus[i].uuid);
        add_mirror(doc, annotations, granted->container, TESS_DEVICES_SUFFIX, tess_buffer_text(&uuids));
    }
    tess_autofree char *text = tess_grant_format(grant);
    yyjson_mut_obj_add_strcpy(doc, annotations, TESS_GRANT_ANNOTATION, text);
}

/* A portion differs between cards of different sizes. */
static struct tess_granted_gpu least_of(const struct tess_granted *granted)
{
    struct tess_granted_gpu least = { .memory_mib = INT32_MAX, .limit_mib = INT32_MAX };
    for (size_t i = 0; i < granted->gpu_count; i++) {
        least.memory_mib = TESS_MIN(least.memory_mib, granted->gpus[i].memory_mib);
        least.limit_mib = TESS_MIN(least.limit_mib, granted->gpus[i].limit_mib);
    }
    return least;
}

static void add_size_mirrors(yyjson_mut_doc *doc, yyjson_mut_val *annotations, const struct tess_ask *ask,
                             const struct tess_granted *granted)
{
    struct tess_granted_gpu least = least_of(granted);
    add_mirror(doc, annotations, ask->container, TESS_REQUEST_SUFFIX,
               tess_bytes_text(least.memory_mib * TESS_MIB).text);
    if (ask->limit.amount > 0) {
        int32_t limit = ask->limit.unit == TESS_SIZE_MIB ? ask->limit.amount : least.limit_mib;
        add_mirror(doc, annotations, ask->container, TESS_LIMIT_SUFFIX,
                   tess_bytes_text(limit * TESS_MIB).text);
    }
}

void tess_grant_annotate(yyjson_mut_doc *doc, yyjson_mut_val *annotations, struct tess_grant_origin origin,
                         const struct tess_request *request, const struct tess_placement *placement)
{
    const struct tess_node *node = placement->node;
    /* On a node with no inventory the stock device plugin picks the cards, so there is nothing to record. */
    if (request->ask_count == 0 || !node->spec.gpus[0].uuid)
        return;
    tess_autogrant grant = { .pod_uid = tess_strdup(origin.pod_uid),
                             .node = tess_strdup(node->name),
                             .term = origin.term };
    for (size_t i = 0; i < request->ask_count; i++) {
        const struct tess_ask *ask = &request->asks[i];
        struct tess_granted *granted =
            tess_grant_add_container(&grant, ask->container, tess_ask_card_state(ask), ask->lifetime);
        TESS_EACH_BIT (c, placement->cards[i]) {
            int32_t card_mib = node->cards[c].capacity_mib;
            tess_granted_add_gpu(granted, node->spec.gpus[c].uuid, tess_size_mib(ask->size, card_mib),
                                 tess_ask_limit_mib(ask, card_mib));
        }
        if (ask->size.unit != TESS_SIZE_WHOLE)
            add_size_mirrors(doc, annotations, ask, granted);
    }
    tess_grant_add_annotations(doc, annotations, &grant);
}

static int follow_pod_spec(yyjson_val *pod, struct tess_grant *grant, struct tess_error *err)
{
    tess_autocontainers containers = tess_containers_of(pod);
    size_t sorted = 0;
    for (size_t i = 0; i < containers.count; i++) {
        struct tess_granted *granted = tess_grant_find(grant, containers.items[i].name);
        if (!granted || granted < &grant->containers[sorted])
            continue;
        struct tess_granted found = *granted;
        found.lifetime = containers.items[i].lifetime;
        *granted = grant->containers[sorted];
        grant->containers[sorted++] = found;
    }
    if (sorted < grant->container_count)
        return tess_fail(err, -EINVAL, "the pod has no container \"%.63s\"",
                         grant->containers[sorted].container);
    return 0;
}

int tess_grant_read(yyjson_val *pod, struct tess_grant *grant, struct tess_error *err)
{
    yyjson_val *text = tess_json_at(pod, "metadata", "annotations", TESS_GRANT_ANNOTATION);
    if (!yyjson_is_str(text))
        return tess_fail(err, -ENOENT, "no grant");
    int status = tess_grant_parse(yyjson_get_str(text), grant, err);
    if (grant->pod_uid && (strcmp(grant->pod_uid, tess_json_text(pod, "metadata", "uid")) != 0 ||
                           strcmp(grant->node, tess_json_text(pod, "spec", "nodeName")) != 0))
        return tess_fail(err, -ENOENT, "the grant was written for another pod or node");
    if (status < 0 || follow_pod_spec(pod, grant, err) < 0)
        return tess_wrap(err, "annotation " TESS_GRANT_ANNOTATION);
    return 0;
}

bool tess_grant_is_applied(yyjson_val *pod, const struct tess_grant *grant)
{
    const char *text = tess_json_text(pod, "metadata", "annotations", TESS_APPLIED_ANNOTATION);
    int64_t applied = 0;
    return grant->revision == 0 || (tess_integer_parse(text, &applied) == 0 && applied == grant->revision);
}

int32_t tess_grant_mirrored_mib(yyjson_val *annotations, const char *container)
{
    const char *text = tess_json_text(annotations, TESS_GRANT_ANNOTATION);
    tess_autogrant grant = { 0 };
    struct tess_error ignored;
    if (!*text || tess_grant_parse(text, &grant, &ignored) < 0)
        return 0;
    const struct tess_granted *granted = tess_grant_find(&grant, container);
    return granted ? least_of(granted).memory_mib : 0;
}
