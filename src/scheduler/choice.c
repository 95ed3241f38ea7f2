#include "scheduler/choice.h"

#include "base/alloc.h"
#include "core/storage/storage.h"

enum {
    MOST_SHUNNED = 64
};

static void forgive(struct tess_waiter *waiter)
{
    tess_strings_free(waiter->shunned, waiter->shunned_count);
    waiter->shunned = NULL;
    waiter->shunned_count = 0;
}

void tess_choice_shun(struct tess_waiter *waiter, const char *node_name)
{
    if (waiter->shunned_count == MOST_SHUNNED)
        forgive(waiter);
    if (!tess_strings_contain(waiter->shunned, waiter->shunned_count, node_name))
        *TESS_APPEND(waiter->shunned, waiter->shunned_count) = tess_strdup(node_name);
}

static const char *selected_node(const struct tess_storage *storage, const struct tess_request *request)
{
    for (size_t i = 0; i < request->claims.count; i++) {
        const struct tess_storage_entry *entry =
            tess_storage_find_claim(storage, request->namespace, request->claims.items[i].name);
        if (entry && entry->object && entry->object->claim.selected_node)
            return entry->object->claim.selected_node;
    }
    return NULL;
}

static bool choose_within(struct tess_placer *placer, const struct tess_request *request,
                          struct tess_confinement confinement, struct tess_placement *placement)
{
    struct tess_request confined = *request;
    confined.confinement = &confinement;
    return tess_placer_choose(placer, &confined, placement);
}

bool tess_choose_for(const struct tess_queue *queue, struct tess_waiter *waiter, const char *preferred,
                     struct tess_placement *placement)
{
    const struct tess_request *request = waiter->request;
    if (!preferred && waiter->had_room)
        preferred = selected_node(tess_cluster_storage(queue->cluster), request);
    tess_autofree char *name = tess_strdup_optional(preferred);
    if (name &&
        choose_within(queue->placer, request, (struct tess_confinement){ &name, 1, false }, placement))
        return true;
    const struct tess_confinement others = { waiter->shunned, waiter->shunned_count, true };
    if (others.count > 0 && choose_within(queue->placer, request, others, placement))
        return true;
    forgive(waiter);
    return tess_placer_choose(queue->placer, request, placement);
}
