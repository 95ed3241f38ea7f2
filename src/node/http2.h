/* http2.h: either end of an HTTP/2 connection: an nghttp2 session joined to a socket. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/error.h"
#include "base/loop.h"

struct tess_http2;

/* A failure of any of the first three closes the connection. Only closed() may free it, and it must. */
struct tess_http2_handlers {
    int (*header)(void *context, int32_t stream, const char *name, const char *value, struct tess_error *err);
    int (*data)(void *context, int32_t stream, const uint8_t *bytes, size_t length, struct tess_error *err);
    int (*peer_finished)(void *context, int32_t stream, struct tess_error *err); /* it will send no more */
    void (*stream_closed)(void *context, int32_t stream, uint32_t code);
    void (*closed)(void *context, const struct tess_error *why); /* -ECONNRESET: the peer hung up */
    void *context;
};

struct tess_http2 *tess_http2_new(struct event_base *loop, int fd, bool is_server,
                                  struct tess_http2_handlers handlers);
void tess_http2_free(struct tess_http2 *http2); /* closes the socket and calls nothing; accepts NULL */

/* For submitting frames. Flush afterwards; that may call stream_closed(), and no other handler. */
nghttp2_session *tess_http2_session(const struct tess_http2 *http2);
void tess_http2_flush(struct tess_http2 *http2);

nghttp2_nv tess_http2_header(const char *name, const char *value);
