#include "node/grpc.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    PREFIX = 5 /* whether it is compressed, and its length */
};

void tess_grpc_write(struct tess_buffer *body, const void *message)
{
    tess_buffer_add(body, "", 1);
    tess_be32_write(body, message ? protobuf_c_message_get_packed_size(message) : 0);
    tess_message_write(body, message);
}

int tess_grpc_read(struct tess_arena *arena, const struct tess_buffer *body,
                   const ProtobufCMessageDescriptor *type, const void **message, struct tess_error *err)
{
    if (body->length < PREFIX || tess_be32_read(body->data + 1) != body->length - PREFIX)
        return tess_fail(err, -EBADMSG, "a body of %zu bytes is not one gRPC message", body->length);
    if (body->data[0] != 0)
        return tess_fail(err, -EBADMSG, "a gRPC message is compressed");
    *message = type ? tess_message_read(arena, type, body->data + PREFIX, body->length - PREFIX, err) : NULL;
    return type && !*message ? tess_error_code(err) : 0;
}

size_t tess_grpc_take(struct tess_buffer *body, uint8_t *frame, size_t room)
{
    size_t length = TESS_MIN(room, body->length);
    memcpy(frame, tess_buffer_text(body), length);
    tess_buffer_drop_front(body, length);
    return length;
}

char *tess_grpc_escape(const char *text)
{
    struct tess_buffer escaped = { 0 };
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_outer_space = *at == ' ' && (escaped.length == 0 || !at[1]); /* HTTP/2 forbids those */
        if (*at < ' ' || *at > '~' || *at == '%' || is_outer_space)
            tess_buffer_printf(&escaped, "%%%02X", *at);
        else
            tess_buffer_add(&escaped, at, 1);
    }
    return tess_buffer_take(&escaped);
}

char *tess_grpc_unescape(const char *text)
{
    struct tess_buffer plain = { 0 };
    for (const char *at = text; *at; at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
            at += 2;
        }
        tess_buffer_add(&plain, &byte, 1);
    }
    return tess_buffer_take(&plain);
}
