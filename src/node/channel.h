/* channel.h: a connected socket on the loop. What is sent leaves at once, not on the loop's next turn. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/loop.h"

struct tess_channel;

struct tess_channel_handlers {
    /* A failure closes the channel. It must not free the channel. */
    int (*received)(void *context, const uint8_t *bytes, size_t length, struct tess_error *err);

    /* The last call, always from the loop. It must free the channel. -ECONNRESET: the peer hung up. */
    void (*closed)(void *context, const struct tess_error *why);
    void *context;
};

struct tess_channel *tess_channel_new(struct event_base *loop, int fd, struct tess_channel_handlers handlers);
void tess_channel_free(struct tess_channel *channel); /* closes the socket and calls nothing; accepts NULL */

/* Neither calls a handler before it returns. */
void tess_channel_send(struct tess_channel *channel, const void *bytes, size_t length);
void tess_channel_fail(struct tess_channel *channel, const struct tess_error *why);

bool tess_channel_has_input(const struct tess_channel *channel); /* that the loop has yet to deliver */
