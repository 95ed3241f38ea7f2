#include "node/nri_containers.h"

#include <string.h>

#include "base/map.h"
#include "node/nri_adjustment.h"

enum {
    STATE_STOPPED = 4
};

const char *tess_nri_find(struct tess_nri_pairs pairs, const char *key)
{
    for (size_t i = pairs.count; i-- > 0;)
        if (strcmp(pairs.items[i].key, key) == 0)
            return pairs.items[i].value;
    return NULL;
}

static struct tess_nri_pairs describe_pairs(struct tess_arena *arena, NriPair *const *pairs, size_t count)
{
    struct tess_setting *items = tess_arena_alloc(arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = (struct tess_setting){ pairs[i]->key, pairs[i]->value };
    return (struct tess_nri_pairs){ items, count };
}

static struct tess_nri_pairs describe_variables(struct tess_arena *arena, const NriContainer *container)
{
    struct tess_setting *items = tess_arena_alloc(arena, container->n_variables, sizeof *items);
    size_t count = 0;
    struct tess_map by_name = { 0 };
    for (size_t i = 0; i < container->n_variables; i++) {
        char *entry = container->variables[i];
        size_t name_length = strcspn(entry, "=");
        if (!entry[name_length])
            continue;
        struct tess_setting *item = tess_map_get(&by_name, entry, name_length);
        if (!item) {
            item = &items[count++];
            item->key = memcpy(tess_arena_alloc(arena, name_length + 1, 1), entry, name_length);
            tess_map_put(&by_name, entry, name_length, item);
        }
        item->value = (char *)tess_nri_meant_value(item->key, entry + name_length + 1);
    }
    tess_map_clear(&by_name, NULL);
    return (struct tess_nri_pairs){ items, count };
}

static struct tess_nri_container describe_pod(struct tess_arena *arena, const NriPod *pod)
{
    static const NriPod unknown = NRI_POD__INIT;
    pod = pod ? pod : &unknown;
    return (struct tess_nri_container){
        .pod_uid = pod->uid,
        .pod_name = pod->name,
        .pod_namespace = pod->namespace_name,
        .pod_annotations = describe_pairs(arena, pod->annotations, pod->n_annotations),
    };
}

static void describe_container(struct tess_arena *arena, const NriContainer *container,
                               struct tess_nri_container *described)
{
    described->id = container->id;
    described->name = container->name;
    described->has_ended = container->state == STATE_STOPPED;
    described->pid = container->pid <= INT32_MAX ? (int32_t)container->pid : 0;
    described->annotations = describe_pairs(arena, container->annotations, container->n_annotations);
    described->variables = describe_variables(arena, container);
}

struct tess_nri_container tess_nri_describe(struct tess_arena *arena, const NriPod *pod,
                                            const NriContainer *container)
{
    struct tess_nri_container described = describe_pod(arena, pod);
    describe_container(arena, container, &described);
    return described;
}

struct tess_nri_container *tess_nri_describe_all(struct tess_arena *arena, const NriSynchronize *list)
{
    struct tess_nri_container *pods = tess_arena_alloc(arena, list->n_pods, sizeof *pods);
    struct tess_map pods_by_id = { 0 };
    for (size_t i = 0; i < list->n_pods; i++) {
        pods[i] = describe_pod(arena, list->pods[i]);
        tess_map_put(&pods_by_id, TESS_KEY(list->pods[i]->id), &pods[i]);
    }
    struct tess_nri_container *described = tess_arena_alloc(arena, list->n_containers, sizeof *described);
    for (size_t i = 0; i < list->n_containers; i++) {
        const struct tess_nri_container *pod =
            tess_map_get(&pods_by_id, TESS_KEY(list->containers[i]->pod_id));
        described[i] = pod ? *pod : describe_pod(arena, NULL);
        describe_container(arena, list->containers[i], &described[i]);
    }
    tess_map_clear(&pods_by_id, NULL);
    return described;
}
