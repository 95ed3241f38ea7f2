#include "base/loop.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

static void log_libevent(int severity, const char *message)
{
    tess_log(severity >= EVENT_LOG_ERR ? TESS_ERROR : TESS_DEBUG, message, "source", "libevent");
}

struct event_base *tess_loop_new(void)
{
    signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(log_libevent);
    /* A cached time would shorten every timer that is started late in a long turn of the loop. */
    struct event_config *config = tess_allocated(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = tess_allocated(event_base_new_with_config(config));
    event_config_free(config);
    return loop;
}

void tess_timer_init(struct tess_timer *timer, struct event_base *loop, void (*fire)(void *), void *context)
{
    *timer = (struct tess_timer){ .loop = loop, .fire = fire, .context = context };
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct tess_timer *timer = context;
    timer->fire(timer->context);
}

void tess_timer_start(struct tess_timer *timer, int64_t delay)
{
    if (!timer->event)
        timer->event = tess_allocated(evtimer_new(timer->loop, on_timeout, timer));
    delay = TESS_MAX(delay, 0);
    evtimer_add(timer->event, (&(struct timeval){ delay / TESS_SECOND, delay % TESS_SECOND }));
}

bool tess_timer_is_started(const struct tess_timer *timer)
{
    return timer->event && evtimer_pending(timer->event, NULL);
}

void tess_timer_stop(struct tess_timer *timer)
{
    if (timer->event)
        event_free(timer->event);
    timer->event = NULL;
}

struct event *tess_catch_signal(struct event_base *loop, int number, event_callback_fn handler, void *context)
{
    struct event *event = tess_allocated(evsignal_new(loop, number, handler, context));
    evsignal_add(event, NULL);
    return event;
}
