/* loop.h: libevent's loop, and timers on it. Everything built on one loop belongs to that loop's thread. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

/* Also makes a write to a closed socket an error rather than a signal. Free it with event_base_free(). */
struct event_base *tess_loop_new(void);

/* Fires once for each start. It lives inside its owner, which must not move, and must stop it before going
 * away. A zeroed timer may be stopped. */
struct tess_timer {
    struct event_base *loop;
    struct event *event; /* made on first use */
    void (*fire)(void *context);
    void *context;
};

void tess_timer_init(struct tess_timer *timer, struct event_base *loop, void (*fire)(void *), void *context);

/* Replaces any earlier start. With no delay it fires once the loop has looked at its sockets again. */
void tess_timer_start(struct tess_timer *timer, int64_t delay);
bool tess_timer_is_started(const struct tess_timer *timer);
void tess_timer_stop(struct tess_timer *timer);

/* Free it with event_free(). */
struct event *tess_catch_signal(struct event_base *loop, int number, event_callback_fn handler,
                                void *context);
