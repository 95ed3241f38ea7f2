/* grpc.h: what gRPC adds to HTTP/2, for both its client and its server. */
#pragma once

#include "node/message.h"

#define TESS_GRPC_CONTENT_TYPE "application/grpc"

void tess_grpc_write(struct tess_buffer *body, const void *message); /* NULL is the empty message */

/* The body must be exactly one uncompressed message. With no type it is not read further, and *message is
 * NULL. */
int tess_grpc_read(struct tess_arena *arena, const struct tess_buffer *body,
                   const ProtobufCMessageDescriptor *type, const void **message, struct tess_error *err);

/* Moves what fits from the front of a body into an outgoing frame. */
size_t tess_grpc_take(struct tess_buffer *body, uint8_t *frame, size_t room);

/* To and from the percent-encoding of the grpc-message header. The caller frees the result. */
char *tess_grpc_escape(const char *text);
char *tess_grpc_unescape(const char *text);
