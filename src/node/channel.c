#include "node/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"

enum {
    READ_SIZE = 32 << 10,
    MAX_UNSENT = 4 << 20,
};

struct tess_channel {
    int fd;
    struct event *readable, *writable;
    struct tess_buffer unsent;
    struct tess_error failure; /* its code is 0 until then */
    struct tess_channel_handlers handlers;
};

void tess_channel_fail(struct tess_channel *channel, const struct tess_error *why)
{
    if (channel->failure.code)
        return;
    channel->failure = *why;
    channel->failure.code = tess_error_code(why);
    event_del(channel->writable);
    event_active(channel->readable, EV_READ, 0);
}

static void fail_with_errno(struct tess_channel *channel, int error)
{
    struct tess_error why;
    if (error == EPIPE || error == ECONNRESET)
        tess_error_set(&why, -ECONNRESET, "it closed the connection");
    else
        tess_error_set(&why, -error, "%s", strerror(error));
    tess_channel_fail(channel, &why);
}

static size_t send_some(struct tess_channel *channel, const void *bytes, size_t length)
{
    ssize_t sent = send(channel->fd, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        fail_with_errno(channel, errno);
    return (size_t)TESS_MAX(sent, 0);
}

void tess_channel_send(struct tess_channel *channel, const void *bytes, size_t length)
{
    size_t sent = channel->failure.code || channel->unsent.length ? 0 : send_some(channel, bytes, length);
    if (channel->failure.code || sent == length)
        return;
    if (channel->unsent.length + length - sent > MAX_UNSENT) {
        tess_channel_fail(channel, &(struct tess_error){ -ENOBUFS, "it does not read what it is sent" });
        return;
    }
    tess_buffer_add(&channel->unsent, (const char *)bytes + sent, length - sent);
    event_add(channel->writable, NULL);
}

static void on_writable(TESS_UNUSED evutil_socket_t fd, TESS_UNUSED short what, void *context)
{
    struct tess_channel *channel = context;
    tess_buffer_drop_front(&channel->unsent,
                           send_some(channel, channel->unsent.data, channel->unsent.length));
    if (channel->unsent.length == 0) {
        event_del(channel->writable);
        tess_buffer_free(&channel->unsent);
    }
}

static void receive(struct tess_channel *channel)
{
    uint8_t bytes[READ_SIZE];
    struct tess_error err;
    ssize_t length = recv(channel->fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (length == 0)
        fail_with_errno(channel, ECONNRESET);
    else if (length < 0 && errno != EAGAIN && errno != EINTR)
        fail_with_errno(channel, errno);
    else if (length > 0 &&
             channel->handlers.received(channel->handlers.context, bytes, (size_t)length, &err) < 0)
        tess_channel_fail(channel, &err);
}

static void on_readable(TESS_UNUSED evutil_socket_t fd, TESS_UNUSED short what, void *context)
{
    struct tess_channel *channel = context;
    if (!channel->failure.code)
        receive(channel);
    if (channel->failure.code) {
        struct tess_error why = channel->failure;
        channel->handlers.closed(channel->handlers.context, &why);
    }
}

bool tess_channel_has_input(const struct tess_channel *channel)
{
    char byte;
    return recv(channel->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

struct tess_channel *tess_channel_new(struct event_base *loop, int fd, struct tess_channel_handlers handlers)
{
    struct tess_channel *channel = TESS_NEW(struct tess_channel);
    channel->fd = fd;
    channel->handlers = handlers;
    channel->readable = tess_allocated(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, channel));
    channel->writable = tess_allocated(event_new(loop, fd, EV_WRITE | EV_PERSIST, on_writable, channel));
    event_add(channel->readable, NULL);
    return channel;
}

void tess_channel_free(struct tess_channel *channel)
{
    if (!channel)
        return;
    event_free(channel->readable);
    event_free(channel->writable);
    close(channel->fd);
    tess_buffer_free(&channel->unsent);
    free(channel);
}
