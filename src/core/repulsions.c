#include "core/repulsions.h"

#include "base/alloc.h"

struct holder {
    const struct tess_repulsion *term;
    struct tess_node *node;
};

struct group {
    struct holder *holders; /* never empty */
    size_t count;
};

struct tess_barred_level {
    const char *topology_key;
    struct tess_map values;
};

static void free_group(void *group)
{
    free(((struct group *)group)->holders);
    free(group);
}

void tess_repulsions_add(struct tess_repulsions *repulsions, const struct tess_pod *pod)
{
    for (size_t i = 0; i < pod->repulsion_count; i++) {
        tess_autobuffer key = { 0 };
        tess_repulsion_add_key(&pod->repulsions[i], &key);
        struct group *group = tess_map_get(&repulsions->groups, key.data, key.length);
        if (!group) {
            group = TESS_NEW(struct group);
            tess_map_put(&repulsions->groups, key.data, key.length, group);
        }
        *TESS_APPEND(group->holders, group->count) = (struct holder){ &pod->repulsions[i], pod->node };
    }
}

void tess_repulsions_remove(struct tess_repulsions *repulsions, const struct tess_pod *pod)
{
    for (size_t i = 0; i < pod->repulsion_count; i++) {
        tess_autobuffer key = { 0 };
        tess_repulsion_add_key(&pod->repulsions[i], &key);
        struct group *group = tess_map_get(&repulsions->groups, key.data, key.length);
        struct holder *holder = group->holders;
        while (holder->term != &pod->repulsions[i])
            holder++;
        *holder = group->holders[--group->count];
        if (group->count == 0)
            free_group(tess_map_remove(&repulsions->groups, key.data, key.length));
    }
}

void tess_repulsions_free(struct tess_repulsions *repulsions)
{
    tess_map_clear(&repulsions->groups, free_group);
}

static bool repels(const struct tess_repulsion *term, const struct tess_request *request)
{
    if (term->namespace_count > 0 &&
        !tess_strings_contain(term->namespaces, term->namespace_count, request->namespace))
        return false;
    return !tess_selector_unmet(&term->selector, "", &request->labels);
}

static struct tess_barred_level *level_for(struct tess_barred *barred, const char *topology_key)
{
    for (size_t i = 0; i < barred->level_count; i++)
        if (strcmp(barred->levels[i].topology_key, topology_key) == 0)
            return &barred->levels[i];
    struct tess_barred_level *level = TESS_APPEND(barred->levels, barred->level_count);
    level->topology_key = topology_key;
    return level;
}

void tess_barred_find(struct tess_barred *barred, const struct tess_repulsions *repulsions,
                      const struct tess_request *request)
{
    size_t cursor = 0;
    for (const struct group *group; (group = tess_map_next(&repulsions->groups, &cursor));) {
        const struct tess_repulsion *term = group->holders[0].term;
        if (!repels(term, request))
            continue;
        struct tess_barred_level *level = level_for(barred, term->topology_key);
        for (size_t i = 0; i < group->count; i++) {
            struct tess_node *node = group->holders[i].node;
            const char *value = tess_labels_get(&node->spec.traits.labels, term->topology_key);
            if (value)
                tess_map_put(&level->values, TESS_KEY(value), node);
        }
    }
}

bool tess_barred_covers(const struct tess_barred *barred, const struct tess_node *node)
{
    for (size_t i = 0; i < barred->level_count; i++) {
        const char *value = tess_labels_get(&node->spec.traits.labels, barred->levels[i].topology_key);
        if (value && tess_map_get(&barred->levels[i].values, TESS_KEY(value)))
            return true;
    }
    return false;
}

void tess_barred_free(struct tess_barred *barred)
{
    for (size_t i = 0; i < barred->level_count; i++)
        tess_map_clear(&barred->levels[i].values, NULL);
    free(barred->levels);
    *barred = (struct tess_barred){ 0 };
}
