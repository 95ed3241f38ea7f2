#include "node/grpc_client.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/unix_socket.h"
#include "node/grpc.h"
#include "node/http2.h"

enum {
    MAX_REPLY_MIB = 16
};

struct tess_grpc_call {
    char *socket_path, *method;
    const ProtobufCMessageDescriptor *reply_type;
    void (*done)(void *context, const void *reply, const struct tess_error *failure);
    void *context;

    struct tess_http2 *http2;
    int32_t stream;
    struct tess_buffer request, reply;
    char http_status[4], grpc_status[8];
    char *grpc_message;

    struct tess_timer end; /* the timeout, until the outcome is known */
    bool is_settled;
    struct tess_error failure; /* its code is 0 once it has settled well */
};

void tess_grpc_call_cancel(struct tess_grpc_call *call)
{
    if (!call)
        return;
    tess_http2_free(call->http2);
    tess_timer_stop(&call->end);
    tess_buffer_free(&call->request);
    tess_buffer_free(&call->reply);
    free(call->grpc_message);
    free(call->socket_path);
    free(call->method);
    free(call);
}

static void finish(void *context)
{
    struct tess_grpc_call *call = context;
    tess_autoarena arena = { 0 };
    const void *reply = NULL;
    struct tess_error failure = call->failure;
    bool failed =
        failure.code < 0 || tess_grpc_read(&arena, &call->reply, call->reply_type, &reply, &failure) < 0;
    if (failed && call->http2) /* a failure to connect names the path already */
        tess_error_prefix(&failure, "%s", call->socket_path);
    if (failed)
        tess_error_prefix(&failure, "%s", strrchr(call->method, '/') + 1);

    void (*done)(void *, const void *, const struct tess_error *) = call->done;
    void *owner = call->context;
    tess_grpc_call_cancel(call);
    done(owner, reply, failed ? &failure : NULL);
}

/* The first outcome stands. */
static void settle(struct tess_grpc_call *call, const struct tess_error *outcome)
{
    if (call->is_settled)
        return;
    call->is_settled = true;
    call->failure = *outcome;
    tess_timer_start(&call->end, 0);
}

static int on_header(void *context, int32_t stream, const char *name, const char *value,
                     TESS_UNUSED struct tess_error *err)
{
    struct tess_grpc_call *call = context;
    if (stream != call->stream)
        return 0;
    if (strcmp(name, ":status") == 0) {
        snprintf(call->http_status, sizeof call->http_status, "%s", value);
    } else if (strcmp(name, "grpc-status") == 0) {
        snprintf(call->grpc_status, sizeof call->grpc_status, "%s", value);
    } else if (strcmp(name, "grpc-message") == 0) {
        free(call->grpc_message);
        call->grpc_message = tess_grpc_unescape(value);
    }
    return 0;
}

static int on_data(void *context, int32_t stream, const uint8_t *bytes, size_t length, struct tess_error *err)
{
    struct tess_grpc_call *call = context;
    if (call->reply.length + length > (size_t)MAX_REPLY_MIB << 20)
        return tess_fail(err, -EMSGSIZE, "the reply exceeds %d MiB", MAX_REPLY_MIB);
    if (stream == call->stream)
        tess_buffer_add(&call->reply, bytes, length);
    return 0;
}

static int on_peer_finished(void *context, int32_t stream, TESS_UNUSED struct tess_error *err)
{
    struct tess_grpc_call *call = context;
    struct tess_error outcome = { 0 };
    if (strcmp(call->http_status, "200") != 0)
        tess_error_set(&outcome, -EPROTO, "it answered with HTTP status %s", call->http_status);
    else if (!*call->grpc_status)
        tess_error_set(&outcome, -EPROTO, "the reply has no gRPC status");
    else if (strcmp(call->grpc_status, "0") != 0)
        tess_error_set(&outcome, -EREMOTEIO, "%.600s (gRPC status %s)",
                       call->grpc_message ? call->grpc_message : "it failed", call->grpc_status);
    if (stream == call->stream)
        settle(call, &outcome);
    return 0;
}

static void on_stream_closed(void *context, int32_t stream, uint32_t code)
{
    struct tess_grpc_call *call = context;
    struct tess_error outcome;
    tess_error_set(&outcome, -ECONNABORTED, "the call was reset: %s", nghttp2_http2_strerror(code));
    if (stream == call->stream)
        settle(call, &outcome);
}

static void on_closed(void *context, const struct tess_error *why)
{
    settle(context, why);
    finish(context);
}

static ssize_t read_request(TESS_UNUSED nghttp2_session *session, TESS_UNUSED int32_t stream, uint8_t *frame,
                            size_t room, uint32_t *flags, nghttp2_data_source *source,
                            TESS_UNUSED void *context)
{
    struct tess_buffer *request = source->ptr;
    size_t length = tess_grpc_take(request, frame, room);
    if (request->length == 0)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)length;
}

static void send_request(struct tess_grpc_call *call, const struct tess_grpc_call_options *options)
{
    tess_autofree char *timeout = tess_format("%" PRId64 "S", options->timeout / TESS_SECOND + 1);
    nghttp2_nv headers[] = {
        tess_http2_header(":method", "POST"),       tess_http2_header(":scheme", "http"),
        tess_http2_header(":path", call->method),   tess_http2_header(":authority", "localhost"),
        tess_http2_header("te", "trailers"),        tess_http2_header("content-type", TESS_GRPC_CONTENT_TYPE),
        tess_http2_header("grpc-timeout", timeout),
    };
    tess_grpc_write(&call->request, options->request);
    nghttp2_data_provider body = { .source.ptr = &call->request, .read_callback = read_request };
    call->stream = nghttp2_submit_request(tess_http2_session(call->http2), NULL, headers, TESS_COUNT(headers),
                                          &body, NULL);
    tess_http2_flush(call->http2);
}

struct tess_grpc_call *tess_grpc_call(struct event_base *loop, const struct tess_grpc_call_options *options)
{
    struct tess_grpc_call *call = TESS_NEW(struct tess_grpc_call);
    *call = (struct tess_grpc_call){
        .socket_path = tess_strdup(options->socket_path),
        .method = tess_strdup(options->method),
        .reply_type = options->reply_type,
        .done = options->done,
        .context = options->context,
    };
    tess_error_set(&call->failure, -ETIMEDOUT, "no answer in %g s", (double)options->timeout / TESS_SECOND);
    tess_timer_init(&call->end, loop, finish, call);
    tess_timer_start(&call->end, options->timeout);

    int fd = -1;
    struct tess_error err;
    if (tess_unix_connect(call->socket_path, &fd, &err) < 0) {
        settle(call, &err);
        return call;
    }
    call->http2 = tess_http2_new(loop, fd, false,
                                 (struct tess_http2_handlers){ on_header, on_data, on_peer_finished,
                                                               on_stream_closed, on_closed, call });
    send_request(call, options);
    return call;
}
