/* bytes.h: protobuf, ttrpc and HTTP/2 written by hand, so that tests do not lean on the code that they test.
 * Every value lasts until forget_bytes(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
    const char *data;
    size_t length;
};

#define NOTHING ((struct bytes){ "", 0 })
#define JOIN(...)                               \
    join_bytes((struct bytes[]){ __VA_ARGS__ }, \
               sizeof((struct bytes[]){ __VA_ARGS__ }) / sizeof(struct bytes))

struct bytes join_bytes(const struct bytes *parts, size_t count);
struct bytes from_text(const char *text);
struct bytes from_hex(const char *digits);
struct bytes repeated(struct bytes part, size_t times);
struct bytes slice(struct bytes whole, size_t at, size_t at_most);
struct bytes big_endian(size_t value, size_t width);
size_t read_big_endian(const char *data, size_t width);
const char *to_hex(struct bytes bytes);
void forget_bytes(void);

/* Protobuf's fields. */
struct bytes nested(unsigned field, struct bytes content);
struct bytes string(unsigned field, const char *text);
struct bytes number(unsigned field, uint64_t value);
struct bytes pair(unsigned field, const char *key, const char *value);

/* NRI's transport. A request comes as whole frames. */
struct bytes mux_frames(uint32_t connection, struct bytes content, size_t frame_size);
struct bytes ttrpc_message(uint32_t stream, uint8_t type, struct bytes body);
struct bytes nri_request(uint32_t stream, const char *method, struct bytes payload);

enum http2_frame_type {
    HTTP2_DATA = 0,
    HTTP2_HEADERS = 1,
    HTTP2_RESET = 3,
    HTTP2_SETTINGS = 4,
    HTTP2_PING = 6,
    HTTP2_WINDOW_UPDATE = 8,
};
enum {
    END_STREAM = 1,
    END_HEADERS = 4,
};

struct bytes http2_frame(enum http2_frame_type type, uint8_t flags, uint32_t stream, struct bytes content);
struct bytes http2_header(const char *name, const char *value); /* each under 127 bytes */
struct bytes http2_data(uint32_t stream, struct bytes content, bool ends);
struct bytes http2_greeting(bool from_client);

struct bytes grpc_message(struct bytes message);
struct bytes grpc_request(uint32_t stream, const char *path, struct bytes body);
struct bytes grpc_reply(struct bytes body); /* a success on stream 1, after the greeting */
