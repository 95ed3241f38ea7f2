#include "kube/grant.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "kube/containers.h"
#include "kube/names.h"

enum {
    GRANT_VERSION = 1,
    ANNOTATION_NAME_MAX = 63, /* after the slash */
};
static const char WHOLE_MODE[] = "whole";

struct granted {
    int32_t mib;
    int32_t limit_mib;
};

static struct granted granted_on(const struct tess_ask *ask, const struct tess_card *card)
{
    int32_t mib = tess_size_mib(ask->size, card->capacity_mib);
    int32_t limit = ask->limit.amount > 0 ? tess_size_mib(ask->limit, card->capacity_mib) : mib;
    limit = TESS_MIN(limit, card->capacity_mib);
    return (struct granted){ mib, TESS_MAX(limit, mib) };
}

static void add_container(yyjson_mut_doc *doc, yyjson_mut_val *containers, const struct tess_ask *ask,
                          const struct tess_node *node, tess_card_set cards)
{
    yyjson_mut_val *container = yyjson_mut_arr_add_obj(doc, containers);
    yyjson_mut_obj_add_str(doc, container, "name", ask->container);
    yyjson_mut_obj_add_str(doc, container, "mode",
                           ask->size.unit == TESS_SIZE_WHOLE ? WHOLE_MODE
                                                             : tess_compute_mode_name(ask->mode));
    yyjson_mut_val *gpus = yyjson_mut_obj_add_arr(doc, container, "gpus");
    TESS_EACH_BIT (c, cards) {
        struct granted granted = granted_on(ask, &node->cards[c]);
        yyjson_mut_val *gpu = yyjson_mut_arr_add_obj(doc, gpus);
        yyjson_mut_obj_add_str(doc, gpu, "uuid", node->spec.gpus[c].uuid);
        yyjson_mut_obj_add_int(doc, gpu, "memoryMiB", granted.mib);
        yyjson_mut_obj_add_int(doc, gpu, "limitMiB", granted.limit_mib);
    }
}

/* A mirror whose key would be too long for Kubernetes is left out; the grant has everything. */
static void add_mirror(yyjson_mut_doc *doc, yyjson_mut_val *annotations, const char *container,
                       const char *suffix, const char *value)
{
    tess_autofree char *key = tess_format(TESS_CONTAINER_PREFIX "%s%s", container, suffix);
    if (strlen(key) - strcspn(key, "/") - 1 <= ANNOTATION_NAME_MAX)
        yyjson_mut_obj_add(annotations, yyjson_mut_strcpy(doc, key), yyjson_mut_strcpy(doc, value));
}

static void add_mirrors(yyjson_mut_doc *doc, yyjson_mut_val *annotations, const struct tess_ask *ask,
                        const struct tess_node *node, tess_card_set cards)
{
    tess_autobuffer uuids = { 0 };
    struct granted least = { INT32_MAX, INT32_MAX }; /* a portion differs between cards of different sizes */
    TESS_EACH_BIT (c, cards) {
        struct granted granted = granted_on(ask, &node->cards[c]);
        least = (struct granted){ TESS_MIN(least.mib, granted.mib),
                                  TESS_MIN(least.limit_mib, granted.limit_mib) };
        tess_buffer_printf(&uuids, "%s%s", uuids.length ? "," : "", node->spec.gpus[c].uuid);
    }
    add_mirror(doc, annotations, ask->container, TESS_DEVICES_SUFFIX, tess_buffer_text(&uuids));
    if (ask->size.unit == TESS_SIZE_WHOLE)
        return;
    add_mirror(doc, annotations, ask->container, TESS_REQUEST_SUFFIX,
               tess_bytes_text(least.mib * TESS_MIB).text);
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
    tess_autojson_mut *grant = tess_json_new_object();
    yyjson_mut_val *root = yyjson_mut_doc_get_root(grant);
    yyjson_mut_obj_add_int(grant, root, "version", GRANT_VERSION);
    yyjson_mut_obj_add_str(grant, root, "podUID", origin.pod_uid);
    yyjson_mut_obj_add_str(grant, root, "node", node->name);
    yyjson_mut_obj_add_int(grant, root, "term", origin.term);
    yyjson_mut_val *containers = yyjson_mut_obj_add_arr(grant, root, "containers");
    for (size_t i = 0; i < request->ask_count; i++) {
        add_container(grant, containers, &request->asks[i], node, placement->cards[i]);
        add_mirrors(doc, annotations, &request->asks[i], node, placement->cards[i]);
    }
    tess_autofree char *text = tess_json_write(grant);
    yyjson_mut_obj_add_strcpy(doc, annotations, TESS_GRANT_ANNOTATION, text);
}

struct slices {
    struct tess_slice *items;
    size_t count;
};

static void free_slices(struct slices *slices)
{
    free(slices->items);
}

static int read_container(yyjson_val *entry, enum tess_lifetime lifetime, struct slices *slices,
                          struct tess_error *err)
{
    const char *mode = tess_json_text(entry, "mode");
    struct tess_ask ask = { .size.unit = strcmp(mode, WHOLE_MODE) == 0 ? TESS_SIZE_WHOLE : TESS_SIZE_MIB };
    if (ask.size.unit != TESS_SIZE_WHOLE && tess_compute_mode_parse(mode, &ask.mode) < 0)
        return tess_fail(err, -EINVAL, "unknown mode \"%.40s\"", mode);
    yyjson_val *list = tess_json_at(entry, "gpus");
    if (yyjson_arr_size(list) == 0 || yyjson_arr_size(list) > TESS_MAX_CARDS)
        return tess_fail(err, -EINVAL, "a container must have from 1 to %d GPUs", TESS_MAX_CARDS);
    yyjson_arr_iter gpus = yyjson_arr_iter_with(list);
    for (yyjson_val *gpu; (gpu = yyjson_arr_iter_next(&gpus));) {
        const char *uuid = tess_json_text(gpu, "uuid");
        uint64_t mib = yyjson_get_uint(tess_json_at(gpu, "memoryMiB"));
        if (!*uuid || mib < 1 || mib > TESS_MAX_CARD_MIB)
            return tess_fail(err, -EINVAL, "each GPU needs a uuid and a memoryMiB");
        *TESS_APPEND(slices->items, slices->count) = (struct tess_slice){
            .uuid = uuid, .mib = (int32_t)mib, .state = tess_ask_card_state(&ask), .lifetime = lifetime
        };
    }
    return 0;
}

static int read_containers(yyjson_val *pod, yyjson_val *list, struct slices *slices, struct tess_error *err)
{
    if (yyjson_arr_size(list) == 0 || yyjson_arr_size(list) > TESS_MAX_ASKS)
        return tess_fail(err, -EINVAL, "it must list from 1 to %d containers", TESS_MAX_ASKS);
    tess_autocontainers containers = tess_containers_of(pod);
    const struct tess_container *previous = NULL;
    yyjson_arr_iter entries = yyjson_arr_iter_with(list);
    for (yyjson_val *entry; (entry = yyjson_arr_iter_next(&entries));) {
        const char *name = tess_json_text(entry, "name");
        const struct tess_container *container = tess_containers_find(&containers, name, strlen(name));
        if (!container || (previous && container <= previous))
            return tess_fail(err, -EINVAL, "container \"%.63s\" is unknown or out of order", name);
        if (read_container(entry, container->lifetime, slices, err) < 0)
            return tess_error_code(err);
        previous = container;
    }
    return 0;
}

int tess_grant_read(yyjson_val *pod, struct tess_pod *holder, struct tess_error *err)
{
    yyjson_val *text = tess_json_at(pod, "metadata", "annotations", TESS_GRANT_ANNOTATION);
    if (!yyjson_is_str(text))
        return tess_fail(err, -ENOENT, "no grant");
    tess_autojson *doc = yyjson_read(yyjson_get_str(text), yyjson_get_len(text), 0);
    yyjson_val *grant = yyjson_doc_get_root(doc);
    if (yyjson_get_uint(tess_json_at(grant, "version")) != GRANT_VERSION)
        return tess_fail(err, -EINVAL, "annotation " TESS_GRANT_ANNOTATION " is not a grant of version %d",
                         GRANT_VERSION);
    if (strcmp(tess_json_text(grant, "podUID"), tess_json_text(pod, "metadata", "uid")) != 0 ||
        strcmp(tess_json_text(grant, "node"), tess_json_text(pod, "spec", "nodeName")) != 0)
        return tess_fail(err, -ENOENT, "the grant was written for another pod or node");
    tess_cleanup(free_slices) struct slices slices = { 0 };
    if (read_containers(pod, tess_json_at(grant, "containers"), &slices, err) < 0)
        return tess_wrap(err, "annotation " TESS_GRANT_ANNOTATION);
    tess_pod_hold_slices(holder, slices.items, slices.count);
    return 0;
}

int32_t tess_grant_mirrored_mib(yyjson_val *annotations, const char *container)
{
    const char *text = tess_json_text(annotations, TESS_GRANT_ANNOTATION);
    tess_autojson *doc = *text ? yyjson_read(text, strlen(text), 0) : NULL;
    int32_t least = 0;
    yyjson_arr_iter entries = yyjson_arr_iter_with(tess_json_at(yyjson_doc_get_root(doc), "containers"));
    for (yyjson_val *entry; (entry = yyjson_arr_iter_next(&entries));) {
        if (strcmp(tess_json_text(entry, "name"), container) != 0)
            continue;
        yyjson_arr_iter gpus = yyjson_arr_iter_with(tess_json_at(entry, "gpus"));
        for (yyjson_val *gpu; (gpu = yyjson_arr_iter_next(&gpus));) {
            int32_t mib = yyjson_get_int(tess_json_at(gpu, "memoryMiB"));
            least = least == 0 || mib < least ? mib : least;
        }
    }
    return least;
}
