#include "scheduler/pods.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "kube/bound_pod.h"
#include "kube/pod_request.h"

/* It has either a waiter or a room. */
struct known_pod {
    struct tess_pod *room;
    struct tess_waiter *waiter;
    struct tess_resize *resize; /* while a bound pod's edit is unanswered */
};

static bool is_ours(const struct tess_term *term, yyjson_val *pod)
{
    const char *name = tess_json_text(pod, "spec", "schedulerName");
    for (size_t i = 0; i < term->options->name_count; i++)
        if (strcmp(name, term->options->names[i]) == 0)
            return true;
    return false;
}

static void drop_waiter(struct tess_term *term, struct known_pod *known)
{
    if (!known->waiter)
        return;
    tess_preparer_let_go(known->waiter);
    tess_binder_let_go(known->waiter);
    tess_queue_remove(&term->queue, known->waiter);
    tess_reporter_forget(known->waiter);
    tess_waiter_free(known->waiter);
    known->waiter = NULL;
    term->waiter_count--;
}

/* Returns true if the pod now waits for something else than before. */
static bool enqueue(struct tess_waiter *waiter)
{
    struct tess_term *term = waiter->term;
    if (!waiter->eligible_at) {
        waiter->eligible_at = tess_monotonic_now();
        tess_placer_observe(term->placer, waiter->request);
    }
    if (waiter->request->claims.count > 0)
        tess_term_watch_storage(term);
    if (waiter->had_room != tess_waiter_shows_room(waiter)) {
        tess_queue_remove(&term->queue, waiter);
        waiter->had_room = !waiter->had_room;
    }
    return !tess_timer_is_started(&waiter->rest) && tess_queue_put(&term->queue, waiter);
}

static void on_rested(void *context)
{
    struct tess_waiter *waiter = context;
    if (waiter->request->hold == TESS_HOLD_NONE)
        enqueue(waiter);
    tess_term_poke(waiter->term);
}

static struct tess_waiter *new_waiter(struct tess_term *term)
{
    struct tess_waiter *waiter = TESS_NEW(struct tess_waiter);
    waiter->term = term;
    waiter->arrival = term->arrivals++;
    waiter->backoff = (struct tess_backoff){ .first = TESS_SECOND, .longest = 60 * TESS_SECOND };
    tess_timer_init(&waiter->rest, tess_client_loop(term->client), on_rested, waiter);
    term->waiter_count++;
    return waiter;
}

/* Room held for a pod's claims, unlike a Binding's, outlasts a new version that asks for the same. */
static void read_version(struct tess_waiter *waiter, yyjson_val *pod)
{
    tess_autobuffer before = { 0 };
    tess_autobuffer after = { 0 };
    if (waiter->preparation)
        tess_shape_add_key(waiter->request, &before);
    tess_waiter_read(waiter, pod);
    if (waiter->preparation && waiter->request->hold == TESS_HOLD_NONE)
        tess_shape_add_key(waiter->request, &after);
    if (!tess_buffer_equal(&before, &after))
        tess_preparer_let_go(waiter);
}

static void update_waiting(struct tess_waiter *waiter, yyjson_val *pod)
{
    /* A list may show the very version that a Binding in flight names. That settles nothing. */
    if (waiter->version && strcmp(waiter->version, tess_json_text(pod, "metadata", "resourceVersion")) == 0)
        return;
    tess_binder_let_go(waiter);
    const char *hold_reason = waiter->request && !waiter->gated ? waiter->request->hold_reason : NULL;
    tess_autofree char *was_held_for = tess_strdup(hold_reason ? hold_reason : "");
    read_version(waiter, pod);
    tess_reporter_saw_version(waiter);
    if (waiter->request->hold != TESS_HOLD_NONE) {
        tess_queue_remove(&waiter->term->queue, waiter);
        if (!waiter->gated && strcmp(was_held_for, waiter->request->hold_reason) != 0)
            tess_reporter_update(waiter);
    } else if (!waiter->preparation && enqueue(waiter) && waiter->report) {
        tess_reporter_update(waiter);
    }
}

/* What was placed before this term is the only history of demand that there is. */
static void observe_bound(struct tess_term *term, yyjson_val *pod)
{
    tess_autorequest *request = NULL;
    struct tess_error err;
    if (is_ours(term, pod) && tess_pod_request_read(pod, "default", &request, &err) == 0)
        tess_placer_observe(term->placer, request);
}

static void set_room(struct tess_term *term, struct known_pod *known, struct tess_pod *room,
                     const char *node_name)
{
    if (known->room && strcmp(known->room->node->name, node_name) == 0 && tess_pod_equal(known->room, room)) {
        tess_pod_free(room);
        return;
    }
    if (known->room)
        tess_cluster_remove_pod(term->cluster, known->room);
    tess_cluster_add_pod(term->cluster, node_name, room);
    known->room = room;
}

static void update_bound(struct tess_term *term, struct known_pod *known, yyjson_val *pod,
                         const char *node_name)
{
    if (known->waiter)
        known->room = tess_binder_confirm(known->waiter, node_name);
    else if (!known->room)
        observe_bound(term, pod);
    drop_waiter(term, known);
    tess_autogrant grant = { 0 };
    set_room(term, known, tess_bound_pod_read_with_grant(pod, &grant), node_name);
    if (is_ours(term, pod))
        known->resize = tess_resizer_see(&term->resizer, known->resize, pod, &grant, known->room);
}

static void drop_room(struct tess_term *term, struct known_pod *known)
{
    tess_resizer_forget(known->resize);
    if (known->room)
        tess_cluster_remove_pod(term->cluster, known->room);
    known->resize = NULL;
    known->room = NULL;
}

static void remove_pod(void *context, void *state)
{
    struct tess_term *term = context;
    struct known_pod *known = state;
    drop_waiter(term, known);
    drop_room(term, known);
    free(known);
    tess_term_poke(term);
}

static void *update_pod(void *context, void *state, yyjson_val *pod)
{
    struct tess_term *term = context;
    const char *node_name = tess_json_text(pod, "spec", "nodeName");
    bool waits = !*node_name && is_ours(term, pod) && !*tess_json_text(pod, "metadata", "deletionTimestamp");
    if (tess_pod_is_finished(pod) || (!*node_name && !waits)) {
        if (state)
            remove_pod(term, state);
        return NULL;
    }
    struct known_pod *known = state ? state : TESS_NEW(struct known_pod);
    if (waits) /* only a restore from backup unbinds a pod */
        drop_room(term, known);
    if (waits && !known->waiter)
        known->waiter = new_waiter(term);
    if (waits)
        update_waiting(known->waiter, pod);
    else
        update_bound(term, known, pod, node_name);
    tess_term_poke(term);
    return known;
}

struct tess_mirror_handlers tess_pod_handlers(struct tess_term *term)
{
    return (struct tess_mirror_handlers){ update_pod, remove_pod, term };
}
