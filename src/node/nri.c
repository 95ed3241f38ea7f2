/* Containers start unadjusted while no plugin is connected, so this looks for the runtime very often, until
 * it has been away for so long that it is probably not restarting. */
#include "node/nri.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/unix_socket.h"
#include "node/nri_session.h"

#define EAGER_INTERVAL (20 * TESS_MILLISECOND)
#define EAGER_TIME (120 * TESS_SECOND)
#define PATIENT_INTERVAL (250 * TESS_MILLISECOND)
#define SOUND_SESSION TESS_SECOND

struct tess_nri {
    struct event_base *loop;
    const char *const *socket_paths;
    struct tess_nri_handlers handlers;

    struct tess_nri_session *session;
    const char *path;   /* the session's */
    int64_t changed_at; /* when a session last began or ended */
    struct tess_timer retry;
    struct tess_backoff backoff; /* for a runtime that accepts us and then fails */
    struct tess_error problem;
};

static void set_problem(struct tess_nri *nri, const struct tess_error *problem, bool is_news)
{
    if (is_news || strcmp(problem->text, nri->problem.text) != 0)
        tess_log(TESS_WARN, "not connected to the container runtime", "reason", problem->text);
    nri->problem = *problem;
}

static void on_ended(void *context, const struct tess_error *why)
{
    struct tess_nri *nri = context;
    bool was_synchronized = tess_nri_session_is_synchronized(nri->session);
    struct tess_error problem = *why;
    tess_error_prefix(&problem, "NRI at %s", nri->path);
    set_problem(nri, &problem, was_synchronized);
    tess_nri_session_free(nri->session);
    nri->session = NULL;

    int64_t now = tess_monotonic_now();
    if (was_synchronized && now - nri->changed_at >= SOUND_SESSION)
        nri->backoff.failures = 0;
    nri->changed_at = now;
    tess_timer_start(&nri->retry, tess_backoff_next(&nri->backoff));
    if (was_synchronized)
        nri->handlers.disconnected(nri->handlers.context);
}

static int connect_to_any(struct tess_nri *nri, int *fd, struct tess_error *err)
{
    tess_autobuffer missing = { 0 };
    err->code = 0;
    for (const char *const *path = nri->socket_paths; *path; path++) {
        struct tess_error failure;
        nri->path = *path;
        if (tess_unix_connect(*path, fd, &failure) == 0)
            return 0;
        if (failure.code == -ENOENT)
            tess_buffer_printf(&missing, "%s%s", missing.length ? " or " : "", *path);
        else if (err->code == 0)
            tess_error_set(err, failure.code, "NRI at %s", failure.text);
    }
    if (err->code < 0)
        return tess_error_code(err);
    return tess_fail(err, -ENOENT,
                     "there is no NRI socket at %s: the container runtime is down, or has NRI turned off",
                     tess_buffer_text(&missing));
}

static void try_to_connect(void *context)
{
    struct tess_nri *nri = context;
    int64_t now = tess_monotonic_now();
    int fd = -1;
    struct tess_error err;
    if (connect_to_any(nri, &fd, &err) < 0) {
        set_problem(nri, &err, false);
        tess_timer_start(&nri->retry, now - nri->changed_at < EAGER_TIME ? EAGER_INTERVAL : PATIENT_INTERVAL);
        return;
    }
    nri->changed_at = now;
    nri->session = tess_nri_session_new(nri->loop, fd, &nri->handlers, on_ended, nri);
}

struct tess_nri *tess_nri_new(struct event_base *loop, const char *const *socket_paths,
                              struct tess_nri_handlers handlers)
{
    struct tess_nri *nri = TESS_NEW(struct tess_nri);
    *nri = (struct tess_nri){
        .loop = loop,
        .socket_paths = socket_paths,
        .handlers = handlers,
        .changed_at = tess_monotonic_now(),
        .backoff = { .first = TESS_MILLISECOND, .longest = 500 * TESS_MILLISECOND },
        .problem = { -EAGAIN, "waiting for the container runtime to accept the NRI plugin" },
    };
    tess_timer_init(&nri->retry, loop, try_to_connect, nri);
    tess_timer_start(&nri->retry, 0);
    return nri;
}

void tess_nri_free(struct tess_nri *nri)
{
    if (!nri)
        return;
    tess_nri_session_free(nri->session);
    tess_timer_stop(&nri->retry);
    free(nri);
}

const char *tess_nri_problem(const struct tess_nri *nri)
{
    return nri->session && tess_nri_session_is_synchronized(nri->session) ? NULL : nri->problem.text;
}
