#include "bytes.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

enum {
    HTTP2_MAX_FRAME = 16384
};

static char **kept;
static size_t kept_count;

static char *keep(size_t length)
{
    return *TESS_APPEND(kept, kept_count) = tess_alloc(length + 1, 1);
}

void forget_bytes(void)
{
    tess_strings_free(kept, kept_count);
    kept = NULL;
    kept_count = 0;
}

struct bytes join_bytes(const struct bytes *parts, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    char *data = keep(length), *end = data;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, parts[i].data, parts[i].length);
    return (struct bytes){ data, length };
}

struct bytes from_text(const char *text)
{
    return JOIN((struct bytes){ text, strlen(text) });
}

struct bytes from_hex(const char *digits)
{
    size_t length = strlen(digits) / 2;
    char *data = keep(length);
    for (size_t i = 0; i < length; i++)
        data[i] = (char)strtol((char[]){ digits[2 * i], digits[2 * i + 1], '\0' }, NULL, 16);
    return (struct bytes){ data, length };
}

const char *to_hex(struct bytes bytes)
{
    char *digits = keep(2 * bytes.length);
    for (size_t i = 0; i < bytes.length; i++)
        snprintf(digits + 2 * i, 3, "%02x", (uint8_t)bytes.data[i]);
    return digits;
}

struct bytes repeated(struct bytes part, size_t times)
{
    char *data = keep(part.length * times);
    for (size_t i = 0; i < times; i++)
        memcpy(data + i * part.length, part.data, part.length);
    return (struct bytes){ data, part.length * times };
}

struct bytes slice(struct bytes whole, size_t at, size_t at_most)
{
    return (struct bytes){ whole.data + at, TESS_MIN(at_most, whole.length - at) };
}

struct bytes big_endian(size_t value, size_t width)
{
    char *data = keep(width);
    for (size_t i = width; i-- > 0; value >>= 8)
        data[i] = (char)value;
    return (struct bytes){ data, width };
}

size_t read_big_endian(const char *data, size_t width)
{
    size_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | (uint8_t)data[i];
    return value;
}

static struct bytes varint(uint64_t value)
{
    return value < 0x80 ? big_endian(value, 1) : JOIN(big_endian(value | 0x80, 1), varint(value >> 7));
}

struct bytes nested(unsigned field, struct bytes content)
{
    return JOIN(varint(field << 3 | 2), varint(content.length), content);
}

struct bytes string(unsigned field, const char *text)
{
    return nested(field, from_text(text));
}

struct bytes number(unsigned field, uint64_t value)
{
    return JOIN(varint(field << 3), varint(value));
}

struct bytes pair(unsigned field, const char *key, const char *value)
{
    return nested(field, JOIN(string(1, key), *value ? string(2, value) : NOTHING));
}

struct bytes mux_frames(uint32_t connection, struct bytes content, size_t frame_size)
{
    tess_autofree struct bytes *frames = NULL;
    size_t count = 0;
    for (size_t at = 0; at < content.length; at += frame_size) {
        struct bytes part = slice(content, at, frame_size);
        *TESS_APPEND(frames, count) = JOIN(big_endian(connection, 4), big_endian(part.length, 4), part);
    }
    return join_bytes(frames, count);
}

struct bytes ttrpc_message(uint32_t stream, uint8_t type, struct bytes body)
{
    return JOIN(big_endian(body.length, 4), big_endian(stream, 4), big_endian(type, 1), big_endian(0, 1),
                body);
}

struct bytes nri_request(uint32_t stream, const char *method, struct bytes payload)
{
    struct bytes body = JOIN(string(1, "nri.pkg.api.v1alpha1.Plugin"), string(2, method),
                             payload.length ? nested(3, payload) : NOTHING, number(4, 2000000000));
    return mux_frames(1, ttrpc_message(stream, 1, body), (4 << 20) + 10);
}

struct bytes http2_frame(enum http2_frame_type type, uint8_t flags, uint32_t stream, struct bytes content)
{
    return JOIN(big_endian(content.length, 3), big_endian(type, 1), big_endian(flags, 1),
                big_endian(stream, 4), content);
}

struct bytes http2_header(const char *name, const char *value)
{
    return JOIN(big_endian(0, 1), big_endian(strlen(name), 1), from_text(name), big_endian(strlen(value), 1),
                from_text(value));
}

struct bytes http2_data(uint32_t stream, struct bytes content, bool ends)
{
    size_t count = content.length / HTTP2_MAX_FRAME + 1;
    tess_autofree struct bytes *frames = tess_alloc(count, sizeof *frames);
    for (size_t i = 0; i < count; i++)
        frames[i] = http2_frame(HTTP2_DATA, ends && i == count - 1 ? END_STREAM : 0, stream,
                                slice(content, i * HTTP2_MAX_FRAME, HTTP2_MAX_FRAME));
    return join_bytes(frames, count);
}

struct bytes http2_greeting(bool from_client)
{
    return JOIN(from_text(from_client ? "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" : ""),
                http2_frame(HTTP2_SETTINGS, 0, 0, NOTHING));
}

struct bytes grpc_message(struct bytes message)
{
    return JOIN(big_endian(0, 1), big_endian(message.length, 4), message);
}

struct bytes grpc_request(uint32_t stream, const char *path, struct bytes body)
{
    struct bytes headers =
        JOIN(http2_header(":method", "POST"), http2_header(":scheme", "http"), http2_header(":path", path),
             http2_header(":authority", "localhost"), http2_header("content-type", "application/grpc"));
    return JOIN(http2_frame(HTTP2_HEADERS, END_HEADERS, stream, headers), http2_data(stream, body, true));
}

struct bytes grpc_reply(struct bytes body)
{
    return JOIN(http2_greeting(false),
                http2_frame(HTTP2_HEADERS, END_HEADERS, 1, http2_header(":status", "200")),
                http2_data(1, body, false),
                http2_frame(HTTP2_HEADERS, END_HEADERS | END_STREAM, 1, http2_header("grpc-status", "0")));
}
