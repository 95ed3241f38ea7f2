#include "scheduler/queue.h"

#include "base/alloc.h"
#include "core/storage/check.h"
#include "scheduler/choice.h"

struct tess_shape {
    struct tess_buffer key;
    struct tess_heap pods;
    bool parked;
    bool was_unfit; /* at the version below, and it has not fitted since */
    uint64_t unfit_at, storage_unfit_at;
    struct tess_heap_link in_ready;
    LIST_ENTRY(tess_shape) in_parked;
};

static struct tess_waiter *waiter_of(const struct tess_heap_link *link)
{
    return TESS_HEAP_ITEM(link, struct tess_waiter, in_shape);
}

static struct tess_shape *shape_of(const struct tess_heap_link *link)
{
    return TESS_HEAP_ITEM(link, struct tess_shape, in_ready);
}

static struct tess_waiter *first_of(const struct tess_shape *shape)
{
    return waiter_of(shape->pods.items[0]);
}

static bool pod_before(const struct tess_heap_link *a, const struct tess_heap_link *b)
{
    return tess_waiter_goes_before(waiter_of(a), waiter_of(b));
}

static bool shape_before(const struct tess_heap_link *a, const struct tess_heap_link *b)
{
    return tess_waiter_goes_before(first_of(shape_of(a)), first_of(shape_of(b)));
}

void tess_queue_init(struct tess_queue *queue, struct tess_cluster *cluster, struct tess_placer *placer,
                     void (*on_parked)(struct tess_waiter *))
{
    *queue = (struct tess_queue){
        .cluster = cluster, .placer = placer, .ready.before = shape_before, .on_parked = on_parked
    };
}

void tess_queue_free(struct tess_queue *queue)
{
    tess_map_clear(&queue->shapes, NULL);
    tess_heap_free(&queue->ready);
}

void tess_shape_add_key(const struct tess_request *request, struct tess_buffer *key)
{
    tess_request_add_key(request, key);
    tess_claim_refs_add_key(&request->claims, key);
    tess_request_add_peer_key(request, key);
}

static struct tess_shape *shape_for(struct tess_queue *queue, const struct tess_request *request)
{
    tess_autobuffer key = { 0 };
    tess_shape_add_key(request, &key);
    struct tess_shape *shape = tess_map_get(&queue->shapes, key.data, key.length);
    if (!shape) {
        shape = TESS_NEW(struct tess_shape);
        shape->pods.before = pod_before;
        tess_buffer_add(&shape->key, key.data, key.length);
        tess_map_put(&queue->shapes, key.data, key.length, shape);
    }
    return shape;
}

bool tess_queue_put(struct tess_queue *queue, struct tess_waiter *waiter)
{
    struct tess_shape *shape = shape_for(queue, waiter->request);
    if (shape == waiter->shape)
        return false;
    tess_queue_remove(queue, waiter);
    if (!shape->parked && shape->pods.count > 0)
        tess_heap_remove(&queue->ready, &shape->in_ready);
    waiter->shape = shape;
    tess_heap_push(&shape->pods, &waiter->in_shape);
    if (shape->parked) {
        queue->parked_pods++;
        queue->on_parked(waiter);
    } else {
        tess_heap_push(&queue->ready, &shape->in_ready);
    }
    return true;
}

void tess_queue_remove(struct tess_queue *queue, struct tess_waiter *waiter)
{
    struct tess_shape *shape = waiter->shape;
    if (!shape)
        return;
    waiter->shape = NULL;
    if (shape->parked)
        queue->parked_pods--;
    else
        tess_heap_remove(&queue->ready, &shape->in_ready);
    tess_heap_remove(&shape->pods, &waiter->in_shape);
    if (shape->pods.count > 0) {
        if (!shape->parked)
            tess_heap_push(&queue->ready, &shape->in_ready);
        return;
    }
    if (shape->parked)
        LIST_REMOVE(shape, in_parked);
    tess_map_remove(&queue->shapes, shape->key.data, shape->key.length);
    tess_heap_free(&shape->pods);
    tess_buffer_free(&shape->key);
    free(shape);
}

bool tess_queue_is_parked(const struct tess_waiter *waiter)
{
    return waiter->shape && waiter->shape->parked;
}

static bool may_fit(const struct tess_queue *queue, const struct tess_shape *shape)
{
    const struct tess_request *request = first_of(shape)->request;
    return !shape->was_unfit || tess_placer_worth_retrying(queue->placer, request, shape->unfit_at) ||
           tess_volumes_changed(tess_cluster_storage(queue->cluster), request, shape->storage_unfit_at);
}

static void wake_among(struct tess_queue *queue, struct tess_shapes *parked)
{
    for (struct tess_shape *shape = LIST_FIRST(parked), *next; shape; shape = next) {
        next = LIST_NEXT(shape, in_parked);
        shape->unfit_at = TESS_MAX(shape->unfit_at, queue->checked_at);
        if (!may_fit(queue, shape))
            continue;
        LIST_REMOVE(shape, in_parked);
        shape->parked = false;
        queue->parked_pods -= shape->pods.count;
        tess_heap_push(&queue->ready, &shape->in_ready);
    }
}

void tess_queue_wake(struct tess_queue *queue)
{
    struct tess_versions versions = tess_cluster_versions(queue->cluster);
    uint64_t storage_version = tess_cluster_storage(queue->cluster)->version;
    if (versions.relief > queue->checked_at)
        wake_among(queue, &queue->parked);
    bool round_is_over = queue->turns_before_storage == 0 || !tess_queue_has_ready(queue);
    if (versions.relief > queue->checked_at ||
        (storage_version > queue->storage_checked_at && round_is_over)) {
        size_t before = queue->ready.count;
        wake_among(queue, &queue->parked_with_claims);
        queue->turns_before_storage = 2 * (queue->ready.count - before);
        queue->storage_checked_at = storage_version;
    }
    queue->checked_at = versions.any;
}

const struct tess_waiter *tess_queue_first(const struct tess_queue *queue)
{
    return tess_queue_has_ready(queue) ? first_of(shape_of(queue->ready.items[0])) : NULL;
}

static void visit_pods(const struct tess_shape *shape, void (*visit)(struct tess_waiter *))
{
    for (size_t i = 0; i < shape->pods.count; i++)
        visit(waiter_of(shape->pods.items[i]));
}

void tess_queue_visit_fitting(struct tess_queue *queue, void (*visit)(struct tess_waiter *))
{
    for (size_t i = 0; i < queue->ready.count; i++) {
        const struct tess_shape *shape = shape_of(queue->ready.items[i]);
        struct tess_placement placement;
        const struct tess_request *request = first_of(shape)->request;
        if (request->claims.count > 0 || tess_placer_choose(queue->placer, request, &placement))
            visit_pods(shape, visit);
    }
}

static void park(struct tess_queue *queue, struct tess_shape *shape)
{
    tess_heap_remove(&queue->ready, &shape->in_ready);
    struct tess_shapes *parked =
        first_of(shape)->request->claims.count ? &queue->parked_with_claims : &queue->parked;
    LIST_INSERT_HEAD(parked, shape, in_parked);
    shape->parked = shape->was_unfit = true;
    shape->unfit_at = tess_cluster_versions(queue->cluster).any;
    shape->storage_unfit_at = tess_cluster_storage(queue->cluster)->version;
    queue->parked_pods += shape->pods.count;
    visit_pods(shape, queue->on_parked);
}

struct tess_waiter *tess_queue_try_next(struct tess_queue *queue, struct tess_placement *placement)
{
    struct tess_shape *shape = shape_of(queue->ready.items[0]);
    struct tess_waiter *waiter = first_of(shape);
    queue->turns_before_storage -= queue->turns_before_storage > 0;
    /* One freed slice can wake thousands of shapes. Once it is taken, the cheap question sends them back. */
    if (!may_fit(queue, shape) || !tess_choose_for(queue, waiter, NULL, placement)) {
        park(queue, shape);
        return NULL;
    }
    shape->was_unfit = false;
    tess_queue_remove(queue, waiter);
    return waiter;
}
