#include "scheduler/storage_watch.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/storage_object.h"

#define PATIENCE (5 * TESS_SECOND)

struct feed {
    struct tess_storage_watch *watch;
    enum tess_storage_kind kind;
    struct tess_watcher *watcher;
    bool forbidden;
};

struct tess_storage_watch {
    struct tess_storage *storage;
    void (*changed)(void *context);
    void *context;
    struct feed feeds[TESS_STORAGE_KINDS];
    struct tess_timer patience;
    bool starting;
};

static const struct feed *most_behind(const struct tess_storage_watch *watch)
{
    const struct feed *behind = NULL;
    for (const struct feed *feed = watch->feeds; feed < watch->feeds + TESS_STORAGE_KINDS; feed++) {
        if (feed->forbidden)
            return feed;
        if (!behind && !tess_watcher_is_current(feed->watcher))
            behind = feed;
    }
    return behind;
}

static char *excuse(const struct tess_storage_watch *watch, const struct feed *behind)
{
    const char *resource = strrchr(tess_storage_names(behind->kind).path, '/') + 1;
    if (behind->forbidden)
        return tess_format(
            "The pod's volume claims cannot be checked until the scheduler is allowed to list and "
            "watch %s.",
            resource);
    if (tess_timer_is_started(&watch->patience))
        return tess_strdup("The scheduler is reading the cluster's storage.");
    return tess_format("The pod's volume claims cannot be checked until the scheduler is up to date with %s.",
                       resource);
}

static void take_stock(void *context)
{
    struct tess_storage_watch *watch = context;
    const struct feed *behind = most_behind(watch);
    if (!behind || behind->forbidden)
        tess_timer_stop(&watch->patience);
    else if (!watch->storage->unknown)
        tess_timer_start(&watch->patience, PATIENCE);
    watch->starting &= tess_timer_is_started(&watch->patience);
    tess_autofree char *why = behind ? excuse(watch, behind) : NULL;
    tess_storage_set_unknown(watch->storage, why);
    watch->changed(watch->context);
}

static void on_currency(void *context)
{
    struct feed *feed = context;
    feed->forbidden &= !tess_watcher_is_current(feed->watcher);
    take_stock(feed->watch);
}

static void on_forbidden(void *context, const char *why)
{
    struct feed *feed = context;
    if (!feed->forbidden)
        tess_log(TESS_WARN, "pods with volume claims will wait: allow list and watch", "resource",
                 tess_storage_names(feed->kind).path, "error", why);
    feed->forbidden = true;
    take_stock(feed->watch);
}

static void remove_object(void *context, void *object)
{
    const struct tess_storage_watch *watch = ((struct feed *)context)->watch;
    tess_storage_remove(watch->storage, object);
    tess_storage_object_free(object);
    watch->changed(watch->context);
}

static void *update_object(void *context, void *known, yyjson_val *json)
{
    struct feed *feed = context;
    if (known)
        remove_object(feed, known);
    struct tess_storage_object *object = NULL;
    struct tess_error err;
    if (tess_storage_object_read(feed->kind, json, "default", &object, &err) < 0) {
        tess_log(TESS_WARN, "an object cannot be read, and is not used", "kind",
                 tess_storage_names(feed->kind).kind, "name", tess_json_text(json, "metadata", "name"),
                 "error", err.text);
        return NULL;
    }
    tess_storage_add(feed->watch->storage, object);
    feed->watch->changed(feed->watch->context);
    return object;
}

struct tess_storage_watch *tess_storage_watch_new(struct tess_client *client, struct tess_storage *storage,
                                                  void (*changed)(void *context), void *context)
{
    struct tess_storage_watch *watch = TESS_NEW(struct tess_storage_watch);
    *watch = (struct tess_storage_watch){ storage, changed, context, .starting = true };
    tess_timer_init(&watch->patience, tess_client_loop(client), take_stock, watch);
    for (enum tess_storage_kind kind = 0; kind < TESS_STORAGE_KINDS; kind++) {
        struct feed *feed = &watch->feeds[kind];
        struct tess_watcher_options options = { .path = tess_storage_names(kind).path,
                                                .handlers = { update_object, remove_object, feed },
                                                .currency_changed = on_currency,
                                                .forbidden = on_forbidden,
                                                .aside = true };
        *feed = (struct feed){ .watch = watch, .kind = kind, .watcher = tess_watcher_new(client, &options) };
    }
    take_stock(watch);
    return watch;
}

void tess_storage_watch_free(struct tess_storage_watch *watch)
{
    if (!watch)
        return;
    for (size_t kind = 0; kind < TESS_STORAGE_KINDS; kind++)
        tess_watcher_free(watch->feeds[kind].watcher);
    tess_timer_stop(&watch->patience);
    free(watch);
}

bool tess_storage_watch_is_catching_up(const struct tess_storage_watch *watch)
{
    return watch && tess_timer_is_started(&watch->patience);
}

bool tess_storage_watch_is_starting(const struct tess_storage_watch *watch)
{
    return watch && watch->starting;
}
