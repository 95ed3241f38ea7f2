/* queue.h: whose turn it is. No I/O and no clock.
 *
 * Pods that ask for the same thing form a shape. When one of them fits nowhere, the whole shape is parked,
 * and costs nothing until the cluster changes in a way that could help it. */
#pragma once

#include "base/map.h"
#include "core/placer.h"
#include "scheduler/waiter.h"

struct tess_queue {
    struct tess_cluster *cluster;
    struct tess_placer *placer;
    struct tess_map shapes;
    struct tess_heap ready; /* shapes, by their first pods */
    LIST_HEAD(tess_shapes, tess_shape) parked;
    struct tess_shapes parked_with_claims;
    size_t parked_pods;
    uint64_t checked_at; /* no parked shape could fit at this version of the cluster */
    uint64_t storage_checked_at;

    /* One storage event can wake every pod of a class, and they may come faster than those can be tried. So
     * other pods get as many turns before storage wakes any again. */
    size_t turns_before_storage;

    /* Called for a pod that joins a parked shape, and for each pod of a shape that is parked. It must not
     * change the queue. */
    void (*on_parked)(struct tess_waiter *waiter);
};

void tess_queue_init(struct tess_queue *queue, struct tess_cluster *cluster, struct tess_placer *placer,
                     void (*on_parked)(struct tess_waiter *));
void tess_queue_free(struct tess_queue *queue); /* once it is empty */

/* Adds bytes that are equal for two requests only if they have one shape. */
void tess_shape_add_key(const struct tess_request *request, struct tess_buffer *key);

/* Adds a pod, or moves one whose request has been read again. Returns false if it stays where it was. */
bool tess_queue_put(struct tess_queue *queue, struct tess_waiter *waiter);
void tess_queue_remove(struct tess_queue *queue, struct tess_waiter *waiter); /* if it is there */
bool tess_queue_is_parked(const struct tess_waiter *waiter);

/* Gives their turn back to parked shapes that may now fit. It is cheapest when called after every change. */
void tess_queue_wake(struct tess_queue *queue);

static inline bool tess_queue_has_ready(const struct tess_queue *queue)
{
    return queue->ready.count > 0;
}

const struct tess_waiter *tess_queue_first(const struct tess_queue *queue); /* of the ready pods; or NULL */

/* Visits each pod that would fit if it came first, and each with a claim, since that may not be known yet.
 * The visitor must not change the queue. */
void tess_queue_visit_fitting(struct tess_queue *queue, void (*visit)(struct tess_waiter *));

/* Tries the first ready pod. If it fits, it leaves the queue and is returned; if not, its shape is parked. */
struct tess_waiter *tess_queue_try_next(struct tess_queue *queue, struct tess_placement *placement);
