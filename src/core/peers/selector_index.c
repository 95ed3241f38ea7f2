#include "core/peers/selector_index.h"

#include "base/alloc.h"

static struct tess_candidates *filed_under(struct tess_selector_index *index, const char *key,
                                           const char *value)
{
    tess_buffer_truncate(&index->scratch, 0);
    tess_buffer_add_field(&index->scratch, key);
    tess_buffer_add_field(&index->scratch, value);
    return tess_map_get(&index->by_label, index->scratch.data, index->scratch.length);
}

void tess_selector_index_add(struct tess_selector_index *index, const struct tess_selector *selector,
                             void *item)
{
    struct tess_candidates *shortest = NULL;
    for (size_t i = 0; i < selector->count && (!shortest || shortest->count > 0); i++) {
        const struct tess_requirement *requirement = &selector->items[i];
        if (requirement->op != TESS_OP_IN || requirement->value_count != 1)
            continue;
        struct tess_candidates *list = filed_under(index, requirement->key, requirement->values[0]);
        if (!list) {
            list = TESS_NEW(struct tess_candidates);
            tess_map_put(&index->by_label, index->scratch.data, index->scratch.length, list);
        }
        shortest = !shortest || list->count < shortest->count ? list : shortest;
    }
    shortest = shortest ? shortest : &index->unfiled;
    *TESS_APPEND(shortest->items, shortest->count) = item;
}

static void add_all(struct tess_candidates *to, const struct tess_candidates *from)
{
    for (size_t i = 0; from && i < from->count; i++)
        *TESS_APPEND(to->items, to->count) = from->items[i];
}

struct tess_candidates tess_selector_index_find(struct tess_selector_index *index,
                                                const struct tess_labels *labels)
{
    index->found.count = 0;
    add_all(&index->found, &index->unfiled);
    for (size_t i = 0; index->by_label.count > 0 && i < labels->count; i++)
        add_all(&index->found, filed_under(index, labels->items[i].key, labels->items[i].value));
    return index->found;
}

static void free_list(void *list)
{
    free(((struct tess_candidates *)list)->items);
    free(list);
}

void tess_selector_index_free(struct tess_selector_index *index)
{
    tess_map_clear(&index->by_label, free_list);
    free(index->unfiled.items);
    free(index->found.items);
    tess_buffer_free(&index->scratch);
    *index = (struct tess_selector_index){ 0 };
}
