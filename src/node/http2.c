#include "node/http2.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "node/channel.h"

enum {
    MAX_STREAMS = 100
};

struct tess_http2 {
    struct tess_channel *channel;
    nghttp2_session *session;
    struct tess_http2_handlers handlers;
    bool in_nghttp2;           /* which cannot be entered twice */
    struct tess_error failure; /* its code is 0 until then */
};

static int as_callback_result(int status)
{
    return status < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

/* nghttp2 ends the name and the value with a NUL. */
static int on_header(TESS_UNUSED nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     TESS_UNUSED size_t name_length, const uint8_t *value, TESS_UNUSED size_t value_length,
                     TESS_UNUSED uint8_t flags, void *context)
{
    struct tess_http2 *http2 = context;
    return as_callback_result(http2->handlers.header(http2->handlers.context, frame->hd.stream_id,
                                                     (const char *)name, (const char *)value,
                                                     &http2->failure));
}

static int on_data(TESS_UNUSED nghttp2_session *session, TESS_UNUSED uint8_t flags, int32_t stream,
                   const uint8_t *bytes, size_t length, void *context)
{
    struct tess_http2 *http2 = context;
    return as_callback_result(
        http2->handlers.data(http2->handlers.context, stream, bytes, length, &http2->failure));
}

static int on_frame_received(TESS_UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct tess_http2 *http2 = context;
    bool can_end = frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS;
    if (!can_end || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    return as_callback_result(
        http2->handlers.peer_finished(http2->handlers.context, frame->hd.stream_id, &http2->failure));
}

/* nghttp2 answers a breach of the protocol by itself, and this is where it says why. */
static int on_frame_sent(TESS_UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct tess_http2 *http2 = context;
    const nghttp2_goaway *goaway = &frame->goaway;
    if (frame->hd.type == NGHTTP2_GOAWAY && goaway->error_code != NGHTTP2_NO_ERROR)
        tess_error_set(&http2->failure, -EPROTO, "it does not keep to HTTP/2: %s%s%.*s",
                       nghttp2_http2_strerror(goaway->error_code), goaway->opaque_data_len ? ", " : "",
                       (int)goaway->opaque_data_len,
                       goaway->opaque_data ? (const char *)goaway->opaque_data : "");
    return 0;
}

static int on_stream_closed(TESS_UNUSED nghttp2_session *session, int32_t stream, uint32_t code,
                            void *context)
{
    struct tess_http2 *http2 = context;
    http2->handlers.stream_closed(http2->handlers.context, stream, code);
    return 0;
}

static void note_result(struct tess_http2 *http2, ssize_t result)
{
    if (result < 0 && http2->failure.code == 0)
        tess_error_set(&http2->failure, -EPROTO, "it does not keep to HTTP/2: %s",
                       nghttp2_strerror((int)result));
}

void tess_http2_flush(struct tess_http2 *http2)
{
    if (http2->in_nghttp2)
        return;
    http2->in_nghttp2 = true;
    tess_autobuffer output = { 0 };
    for (ssize_t length = 1; length > 0 && http2->failure.code == 0;) {
        const uint8_t *bytes = NULL;
        length = nghttp2_session_mem_send(http2->session, &bytes);
        note_result(http2, length);
        tess_buffer_add(&output, bytes, (size_t)TESS_MAX(length, 0));
    }
    http2->in_nghttp2 = false;
    if (output.length)
        tess_channel_send(http2->channel, output.data, output.length);

    bool is_over = !nghttp2_session_want_read(http2->session) && !nghttp2_session_want_write(http2->session);
    if (is_over && http2->failure.code == 0)
        tess_error_set(&http2->failure, -ECONNRESET, "it closed the connection");
    if (http2->failure.code < 0)
        tess_channel_fail(http2->channel, &http2->failure);
}

static int on_received(void *context, const uint8_t *bytes, size_t length, TESS_UNUSED struct tess_error *err)
{
    struct tess_http2 *http2 = context;
    http2->in_nghttp2 = true;
    note_result(http2, nghttp2_session_mem_recv(http2->session, bytes, length));
    http2->in_nghttp2 = false;
    tess_http2_flush(http2);
    return 0;
}

static void on_closed(void *context, const struct tess_error *why)
{
    struct tess_http2 *http2 = context;
    http2->handlers.closed(http2->handlers.context, why);
}

static nghttp2_session *new_session(struct tess_http2 *http2, bool is_server)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(tess_allocated(callbacks), on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_session *session = NULL;
    (is_server ? nghttp2_session_server_new : nghttp2_session_client_new)(&session, callbacks, http2);
    nghttp2_session_callbacks_del(callbacks);

    /* A client takes no pushed streams. */
    nghttp2_settings_entry limit = { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS };
    nghttp2_settings_entry no_push = { NGHTTP2_SETTINGS_ENABLE_PUSH, 0 };
    nghttp2_submit_settings(tess_allocated(session), NGHTTP2_FLAG_NONE, is_server ? &limit : &no_push, 1);
    return session;
}

struct tess_http2 *tess_http2_new(struct event_base *loop, int fd, bool is_server,
                                  struct tess_http2_handlers handlers)
{
    struct tess_http2 *http2 = TESS_NEW(struct tess_http2);
    http2->handlers = handlers;
    http2->session = new_session(http2, is_server);
    http2->channel =
        tess_channel_new(loop, fd, (struct tess_channel_handlers){ on_received, on_closed, http2 });
    return http2;
}

void tess_http2_free(struct tess_http2 *http2)
{
    if (!http2)
        return;
    tess_channel_free(http2->channel);
    nghttp2_session_del(http2->session);
    free(http2);
}

nghttp2_session *tess_http2_session(const struct tess_http2 *http2)
{
    return http2->session;
}

nghttp2_nv tess_http2_header(const char *name, const char *value)
{
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                         NGHTTP2_NV_FLAG_NONE };
}
