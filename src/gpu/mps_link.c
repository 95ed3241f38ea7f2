#include "gpu/mps_link.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/unix_socket.h"
#include "gpu/mps_channel.h"

#define CLIENT_FOLDER "/run/nvidia-mps"
#define UNREACHABLE "`tessera mps` cannot be reached"
#define ENDING_WAIT (1500 * TESS_MILLISECOND)

struct ending {
    LIST_ENTRY(ending) link;
    uint64_t id;
    struct tess_timer timer;
    void (*done)(void *context);
    void *context;
};

struct tess_mps_link {
    struct event_base *loop;
    char *socket_path;
    void (*changed)(void *context);
    void *context;
    struct tess_timer connect;
    struct tess_backoff backoff;
    struct tess_mps_channel *channel; /* NULL while there is no connection */
    struct tess_mps_report report;
    char *wish; /* the line; NULL until there is one */
    LIST_HEAD(, ending) endings;
    uint64_t last_id;
};

static void forget(struct ending *ending)
{
    LIST_REMOVE(ending, link);
    tess_timer_stop(&ending->timer);
    free(ending);
}

static void finish_ending(void *context)
{
    struct ending ending = *(struct ending *)context;
    forget(context);
    if (ending.done)
        ending.done(ending.context);
}

static void on_message(void *context, yyjson_val *message)
{
    struct tess_mps_link *link = context;
    uint64_t id = 0;
    if (tess_mps_read_report(message, &link->report)) {
        link->backoff.failures = 0;
        link->changed(link->context);
    } else if (tess_mps_read_ended(message, &id)) {
        for (struct ending *ending = LIST_FIRST(&link->endings); ending; ending = LIST_NEXT(ending, link))
            if (ending->id == id)
                tess_timer_start(&ending->timer, 0);
    }
}

static void try_later(struct tess_mps_link *link, const char *cause)
{
    tess_timer_start(&link->connect, tess_backoff_next(&link->backoff));
    struct tess_mps_report report = { .restarts = link->report.restarts };
    snprintf(report.problem, sizeof report.problem, UNREACHABLE ": %.900s", cause);
    if (strcmp(report.problem, link->report.problem) == 0)
        return;
    link->report = report;
    link->changed(link->context);
}

static void on_closed(void *context)
{
    struct tess_mps_link *link = context;
    tess_mps_channel_free(link->channel);
    link->channel = NULL;
    try_later(link, "it hung up");
}

static void try_connect(void *context)
{
    struct tess_mps_link *link = context;
    struct tess_error err = { 0 };
    int fd = -1;
    if (tess_unix_connect(link->socket_path, &fd, &err) < 0) {
        try_later(link, err.text);
        return;
    }
    link->channel = tess_mps_channel_new(link->loop, fd, on_message, on_closed, link);
    if (link->wish)
        tess_mps_channel_send(link->channel, link->wish);
}

struct tess_mps_link *tess_mps_link_new(struct event_base *loop, const char *socket_path,
                                        void (*changed)(void *context), void *context)
{
    struct tess_mps_link *link = TESS_NEW(struct tess_mps_link);
    *link = (struct tess_mps_link){ .loop = loop,
                                    .socket_path = tess_strdup(socket_path),
                                    .changed = changed,
                                    .context = context,
                                    .backoff = { .first = 50 * TESS_MILLISECOND, .longest = TESS_SECOND },
                                    .report.problem = UNREACHABLE " yet" };
    tess_timer_init(&link->connect, loop, try_connect, link);
    tess_timer_start(&link->connect, 0);
    return link;
}

void tess_mps_link_free(struct tess_mps_link *link)
{
    if (!link)
        return;
    while (!LIST_EMPTY(&link->endings))
        forget(LIST_FIRST(&link->endings));
    tess_timer_stop(&link->connect);
    tess_mps_channel_free(link->channel);
    free(link->socket_path);
    free(link->wish);
    free(link);
}

struct tess_mps_status tess_mps_link_status(const struct tess_mps_link *link)
{
    const struct tess_mps_report *report = &link->report;
    return (struct tess_mps_status){ report->protocol, report->running, report->restarts,
                                     *report->problem ? report->problem : NULL };
}

void tess_mps_link_want(struct tess_mps_link *link, const struct tess_mps_use *uses, size_t count,
                        bool release_driver)
{
    struct tess_mps_wish wish = { .release_driver = release_driver && count == 0 };
    for (size_t i = 0; i < count; i++)
        tess_mps_uses_add(&wish.uses, uses[i]);
    tess_autofree char *before = link->wish;
    link->wish = tess_mps_wish_line(&wish);
    if (link->channel && (!before || strcmp(before, link->wish) != 0))
        tess_mps_channel_send(link->channel, link->wish);
}

bool tess_mps_link_serves(const struct tess_mps_link *link, struct tess_mps_use use)
{
    return tess_mps_uses_have(&link->report.served, use);
}

/* Else a time-slicing container could join the shared server, or put a link where another's mount starts. */
static void hide_shared_server(struct tess_edits *edits)
{
    const char *options[] = { "ro", "nosuid", "nodev", "noexec", "size=4k" };
    tess_edits_add_mount(edits,
                         &(struct tess_mount){ (char *)"tmpfs", (char *)CLIENT_FOLDER "/" TESS_MPS_SERVER,
                                               (char *)"tmpfs", (char **)options, TESS_COUNT(options) });
}

int tess_mps_link_add_edits(const struct tess_mps_link *link, struct tess_mps_use use,
                            struct tess_edits *edits, struct tess_error *err)
{
    const struct tess_mps_report *report = &link->report;
    if (report->protocol == 0)
        return tess_fail(err, -ENODEV, "MPS is not available: %s", report->problem);
    if (tess_mps_check_use(report->protocol, use, err) < 0 ||
        tess_mps_make_folder(report->pipe_folder, report->protocol, use, err) < 0)
        return tess_error_code(err);
    tess_autofree char *source = tess_mps_folder(report->pipe_folder, report->protocol, use);
    tess_edits_bind(edits, source, CLIENT_FOLDER, true);
    tess_edits_set_variable(edits, "CUDA_MPS_PIPE_DIRECTORY", CLIENT_FOLDER);
    if (!use.shares_sms)
        hide_shared_server(edits);
    if (report->protocol == 2 && *report->shm_folder)
        tess_edits_bind(edits, report->shm_folder, "/dev/shm", true);
    if (report->protocol == 2 && use.compute_percent) {
        tess_autofree char *percent = tess_format("%d", use.compute_percent);
        tess_edits_set_variable(edits, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", percent);
    }
    return 0;
}

void tess_mps_link_end_clients(struct tess_mps_link *link, const int32_t *pids, size_t count,
                               void (*done)(void *context), void *context)
{
    struct ending *ending = TESS_NEW(struct ending);
    *ending = (struct ending){ .id = ++link->last_id, .done = done, .context = context };
    LIST_INSERT_HEAD(&link->endings, ending, link);
    bool asks = link->channel && count > 0;
    tess_timer_init(&ending->timer, link->loop, finish_ending, ending);
    tess_timer_start(&ending->timer, asks ? ENDING_WAIT : 0);
    if (asks) {
        tess_autofree char *line = tess_mps_end_line(ending->id, pids, count);
        tess_mps_channel_send(link->channel, line);
    }
}
