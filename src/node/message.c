#include "node/message.h"

#include <endian.h>
#include <errno.h>
#include <stdalign.h>
#include <string.h>

#include "base/alloc.h"

enum {
    BLOCK_SIZE = 16 << 10,
    MAX_READ_MIB = 128,
};

struct tess_arena_block {
    struct tess_arena_block *older;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

void *tess_arena_alloc(struct tess_arena *arena, size_t count, size_t size)
{
    size_t wanted = (count * size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    struct tess_arena_block *block = arena->newest;
    if (!block || wanted > block->size - block->used) {
        size_t room = TESS_MAX(wanted, (size_t)BLOCK_SIZE);
        block = tess_alloc(1, sizeof *block + room);
        block->older = arena->newest;
        block->size = room;
        arena->newest = block;
        arena->size += room;
    }
    block->used += wanted;
    return block->bytes + block->used - wanted;
}

void tess_arena_free(struct tess_arena *arena)
{
    while (arena->newest) {
        struct tess_arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
    arena->size = 0;
}

void *tess_message_new(struct tess_arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = tess_arena_alloc(arena, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

struct reading {
    struct tess_arena *arena;
    bool too_large;
};

static void *allocate_within_bound(void *context, size_t size)
{
    struct reading *reading = context;
    reading->too_large |= reading->arena->size + size > (size_t)MAX_READ_MIB << 20;
    return reading->too_large ? NULL : tess_arena_alloc(reading->arena, 1, size);
}

static void leave_to_arena(TESS_UNUSED void *context, TESS_UNUSED void *memory)
{
}

void *tess_message_read(struct tess_arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                        size_t length, struct tess_error *err)
{
    struct reading reading = { arena, false };
    ProtobufCAllocator allocator = { allocate_within_bound, leave_to_arena, &reading };
    void *message = protobuf_c_message_unpack(type, &allocator, length, bytes);
    if (reading.too_large)
        tess_error_set(err, -EMSGSIZE, "a message needs more than %d MiB to read", MAX_READ_MIB);
    else if (!message)
        tess_error_set(err, -EBADMSG, "a message is not valid protobuf");
    return reading.too_large ? NULL : message;
}

void tess_message_write(struct tess_buffer *out, const void *message)
{
    if (!message)
        return;
    char *end = tess_buffer_reserve(out, protobuf_c_message_get_packed_size(message));
    tess_buffer_truncate(out, out->length + protobuf_c_message_pack(message, (uint8_t *)end));
}

uint32_t tess_be32_read(const void *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return be32toh(value);
}

void tess_be32_write(struct tess_buffer *out, size_t value)
{
    uint32_t swapped = htobe32((uint32_t)value);
    TESS_BUFFER_ADD_VALUE(out, swapped);
}
