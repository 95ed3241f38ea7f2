/* message.h: protobuf messages to and from bytes, and what ttrpc and gRPC have in common. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"
#include "base/error.h"

enum tess_rpc_code {
    TESS_RPC_OK = 0,
    TESS_RPC_UNKNOWN = 2,
    TESS_RPC_UNIMPLEMENTED = 12,
};

/* Memory that is freed all at once. A zeroed arena is empty and ready. */
struct tess_arena {
    struct tess_arena_block *newest;
    size_t size;
};

void *tess_arena_alloc(struct tess_arena *arena, size_t count, size_t size); /* zeroed */
void tess_arena_free(struct tess_arena *arena);
#define tess_autoarena tess_cleanup(tess_arena_free) struct tess_arena

/* A message with its defaults. */
void *tess_message_new(struct tess_arena *arena, const ProtobufCMessageDescriptor *type);

/* NULL if the bytes are malformed, or would make the arena too large: a field takes many times more memory
 * than it does bytes. */
void *tess_message_read(struct tess_arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                        size_t length, struct tess_error *err);

void tess_message_write(struct tess_buffer *out, const void *message); /* NULL is the empty message */

/* A frame's big-endian numbers. */
uint32_t tess_be32_read(const void *bytes);
void tess_be32_write(struct tess_buffer *out, size_t value);
