#include "scheduler/term.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "scheduler/namespaces.h"
#include "scheduler/nodes.h"
#include "scheduler/pods.h"

#define TIME_SLICE (2 * TESS_MILLISECOND) /* then the sockets get a turn */
#define SETTLE_TIME TESS_SECOND
#define TRICKLE_INTERVAL (200 * TESS_MILLISECOND)

/* In flight. More would cost us less each, but queue at the server ahead of a new pod's Binding. A condition
 * is much more work for it than an Event. */
#define CONDITION_WRITES 4
#define BACKGROUND_WRITES 16

void tess_term_poke(struct tess_term *term)
{
    if (!tess_timer_is_started(&term->work))
        tess_timer_start(&term->work, 0);
}

static void poke(void *term)
{
    tess_term_poke(term);
}

void tess_term_watch_storage(struct tess_term *term)
{
    if (!term->storage)
        term->storage = tess_storage_watch_new(term->client, tess_cluster_storage(term->cluster), poke, term);
}

bool tess_term_is_current(const struct tess_term *term)
{
    return tess_watcher_is_current(term->nodes) && tess_watcher_is_current(term->pods) &&
           tess_watcher_is_current(term->namespaces) && tess_heartbeats_are_known(term->heartbeats);
}

bool tess_term_is_settled(const struct tess_term *term)
{
    return tess_binder_is_settled(&term->binder) && tess_resizer_is_settled(&term->resizer);
}

/* Pods with claims would lose their turn to all others while the storage is first read. */
static bool may_decide(const struct tess_term *term)
{
    return !term->drained && !tess_timer_is_started(&term->settle) &&
           !tess_storage_watch_is_starting(term->storage);
}

/* A pod is decided only when its Binding can leave at once, so no decision grows old in a buffer. */
static bool decide_one(struct tess_term *term)
{
    if (!tess_queue_has_ready(&term->queue) || !may_decide(term) || tess_binder_room(&term->binder) == 0)
        return false;
    int64_t start = tess_monotonic_now();
    struct tess_placement placement;
    struct tess_waiter *waiter = tess_queue_try_next(&term->queue, &placement);
    tess_histogram_add(&term->stats->decision_time, tess_monotonic_now() - start);
    if (waiter)
        tess_preparer_place(waiter, &placement);
    tess_queue_wake(&term->queue); /* an earlier pod may have been waiting for this one */
    return true;
}

static size_t background_writes(const struct tess_term *term)
{
    return term->reporter.in_flight + tess_recorder_in_flight(term->recorder);
}

static bool report_one(struct tess_term *term)
{
    if (background_writes(term) >= TESS_MIN(tess_binder_room(&term->binder), BACKGROUND_WRITES) ||
        term->reporter.in_flight >= CONDITION_WRITES)
        return false;
    return tess_reporter_send_one(&term->reporter) || tess_recorder_send_one(term->recorder);
}

/* Neither kind of report is kept waiting for ever by Bindings, nor Events by conditions. */
static void trickle(struct tess_term *term)
{
    if (tess_timer_is_started(&term->trickle) || background_writes(term) > BACKGROUND_WRITES)
        return;
    bool sent = tess_reporter_send_one(&term->reporter);
    if (tess_recorder_send_one(term->recorder) || sent)
        tess_timer_start(&term->trickle, TRICKLE_INTERVAL);
}

static bool owes_room(const struct tess_term *term)
{
    const struct tess_waiter *first = tess_queue_first(&term->queue);
    return first && first->had_room;
}

static void work(void *context)
{
    struct tess_term *term = context;
    tess_binder_resend_due(&term->binder);
    /* Resizes come first: a running pod can grow only where it is, and a new one may go elsewhere. Not so one
     * whose volumes are being made for the room that it had. */
    bool owed = owes_room(term);
    tess_resizer_work(&term->resizer, tess_term_is_current(term) && may_decide(term) && !owed);
    if (tess_term_is_current(term)) {
        if (may_decide(term))
            tess_preparer_work(term);
        tess_queue_wake(&term->queue);
        int64_t slice_end = tess_monotonic_now() + TIME_SLICE;
        while (!tess_timer_is_started(&term->work) && (decide_one(term) || report_one(term)))
            if (tess_monotonic_now() >= slice_end || (owed && !owes_room(term)))
                tess_term_poke(term);
        trickle(term);
        tess_reporter_plan_refresh(&term->reporter);
    }
    if (term->drained && tess_term_is_settled(term) &&
        (!tess_term_is_current(term) ||
         (term->binder.in_flight == 0 && !tess_recorder_pending(term->recorder))))
        term->drained(term->drain_context);
}

static void inherit(struct tess_waiter *waiter)
{
    waiter->inherited = true;
}

/* What a killed predecessor had sent may still be on its way, for any pod that fits. The settling time lets
 * the watch show it. After that each such pod gets a new version, by being bound or told why not, which voids
 * the old Binding. */
static void guard_against_predecessor(struct tess_term *term)
{
    term->wary = false;
    tess_queue_visit_fitting(&term->queue, inherit);
    if (term->waiter_count == 0 && term->resizer.open_count == 0)
        tess_timer_stop(&term->settle);
}

static void on_pod_currency(void *context)
{
    struct tess_term *term = context;
    if (tess_watcher_is_current(term->pods)) {
        tess_log(TESS_INFO, "up to date with pods");
        if (term->wary)
            guard_against_predecessor(term);
    }
    tess_term_poke(term);
}

/* Pods come second because the strategy learns from them in terms of the cards that exist. */
static void on_node_currency(void *context)
{
    struct tess_term *term = context;
    struct tess_watcher_options pods = { .path = "/api/v1/pods",
                                         .field_selector = "status.phase!=Succeeded,status.phase!=Failed",
                                         .handlers = tess_pod_handlers(term),
                                         .currency_changed = on_pod_currency };
    const struct tess_scheduler_options *options = term->options;
    struct tess_heartbeat_options heartbeats = { options->agent_namespace ? options->agent_namespace
                                                                          : options->lease_namespace,
                                                 tess_node_heartbeat_changed, poke, term };
    if (!term->pods) {
        term->heartbeats = tess_heartbeats_new(term->client, heartbeats);
        term->pods = tess_watcher_new(term->client, &pods);
    }
    tess_term_poke(term);
}

struct tess_term *tess_term_new(struct tess_client *client, const struct tess_scheduler_options *options,
                                struct tess_stats *stats, int64_t number, bool handed_over)
{
    struct event_base *loop = tess_client_loop(client);
    struct tess_term *term = TESS_NEW(struct tess_term);
    *term = (struct tess_term){ .client = client, .options = options, .stats = stats, .number = number };
    term->cluster = tess_cluster_new();
    term->placer = tess_placer_new(term->cluster, options->placer);
    tess_queue_init(&term->queue, term->cluster, term->placer, tess_reporter_park);
    tess_binder_init(&term->binder);
    tess_resizer_init(&term->resizer, term);
    tess_reporter_init(&term->reporter, term);
    term->recorder = tess_recorder_new(
        client, (struct tess_recorder_options){ TESS_SCHEDULER_COMPONENT, &stats->events, poke, term });
    tess_timer_init(&term->work, loop, work, term);
    tess_timer_init(&term->settle, loop, poke, term);
    tess_timer_init(&term->trickle, loop, poke, term);
    term->wary = !handed_over;
    if (term->wary)
        tess_timer_start(&term->settle, SETTLE_TIME);
    struct tess_watcher_options nodes = { .path = "/api/v1/nodes",
                                          .handlers = tess_node_handlers(term),
                                          .currency_changed = on_node_currency };
    term->nodes = tess_watcher_new(client, &nodes);
    struct tess_watcher_options namespaces = { .path = "/api/v1/namespaces",
                                               .handlers = tess_namespace_handlers(term),
                                               .currency_changed = poke };
    term->namespaces = tess_watcher_new(client, &namespaces);
    return term;
}

void tess_term_drain(struct tess_term *term, void (*drained)(void *context), void *context)
{
    term->drained = drained;
    term->drain_context = context;
    tess_term_poke(term);
}

void tess_term_free(struct tess_term *term)
{
    if (!term)
        return;
    tess_heartbeats_free(term->heartbeats);
    tess_watcher_free(term->pods);
    tess_watcher_free(term->nodes);
    tess_watcher_free(term->namespaces);
    tess_storage_watch_free(term->storage);
    tess_binder_free(&term->binder);
    tess_reporter_free(&term->reporter);
    tess_recorder_free(term->recorder);
    tess_queue_free(&term->queue);
    tess_placer_free(term->placer);
    tess_cluster_free(term->cluster);
    tess_timer_stop(&term->work);
    tess_timer_stop(&term->settle);
    tess_timer_stop(&term->trickle);
    free(term);
}
