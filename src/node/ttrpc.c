#include "node/ttrpc.h"

#include <errno.h>
#include <string.h>
#include <ttrpc.pb-c.h>

#include "base/alloc.h"
#include "node/channel.h"

enum {
    FRAME_HEADER = 8,    /* connection, length */
    MESSAGE_HEADER = 10, /* length, stream, type, flags */
    MAX_FRAME_IN = (4 << 20) + MESSAGE_HEADER,
    MAX_FRAME_OUT = 4096, /* the runtime hangs up on more */

    /* Older runtimes do not keep to ttrpc's 4 MiB. If a large container made us hang up, it would start
     * unadjusted, so this is above what CRI carries. */
    MAX_MESSAGE = 32 << 20,
};

/* Requests come on connection 1 with type 1, and responses on connection 2 with type 2. */
enum {
    PLUGIN_CONNECTION = 1,
    RUNTIME_CONNECTION = 2,
    REQUEST = 1,
    RESPONSE = 2,
};

struct tess_ttrpc {
    struct tess_channel *channel;
    struct tess_ttrpc_handlers handlers;
    struct tess_buffer frame_header;
    uint32_t frame_connection, frame_left;
    struct tess_buffer request, response; /* as much of each as has come */
    uint32_t next_stream, awaited_stream;
};

static void send_message(struct tess_ttrpc *link, uint32_t connection, uint32_t stream, uint8_t type,
                         const void *envelope)
{
    tess_autobuffer message = { 0 };
    tess_be32_write(&message, protobuf_c_message_get_packed_size(envelope));
    tess_be32_write(&message, stream);
    tess_buffer_add(&message, (uint8_t[]){ type, 0 }, 2);
    tess_message_write(&message, envelope);

    tess_autobuffer frames = { 0 };
    for (size_t at = 0; at < message.length; at += MAX_FRAME_OUT) {
        size_t length = TESS_MIN(message.length - at, (size_t)MAX_FRAME_OUT);
        tess_be32_write(&frames, connection);
        tess_be32_write(&frames, length);
        tess_buffer_add(&frames, message.data + at, length);
    }
    tess_channel_send(link->channel, frames.data, frames.length);
}

void tess_ttrpc_call(struct tess_ttrpc *link, const char *service, const char *method, const void *message)
{
    tess_autobuffer payload = { 0 };
    tess_message_write(&payload, message);
    TtrpcRequest request = TTRPC_REQUEST__INIT;
    request.service = (char *)service;
    request.method = (char *)method;
    request.payload = (ProtobufCBinaryData){ payload.length, (uint8_t *)payload.data };
    link->awaited_stream = link->next_stream;
    link->next_stream += 2;
    send_message(link, RUNTIME_CONNECTION, link->awaited_stream, REQUEST, &request);
}

void tess_ttrpc_answer(struct tess_ttrpc *link, uint32_t stream, const void *message)
{
    tess_autobuffer payload = { 0 };
    tess_message_write(&payload, message);
    TtrpcResponse response = TTRPC_RESPONSE__INIT;
    response.payload = (ProtobufCBinaryData){ payload.length, (uint8_t *)payload.data };
    send_message(link, PLUGIN_CONNECTION, stream, RESPONSE, &response);
}

/* Of the character at the start of the text; 0 if it is not UTF-8. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    if (*text < 0x80)
        return 1;
    size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    uint32_t code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return *text < 0xc0 || *text >= 0xf8 || code < smallest[length] || code > 0x10ffff || is_surrogate
               ? 0
               : length;
}

/* The runtime cannot read a response with broken UTF-8, such as a name that was cut short. */
static void mend_text(char *text)
{
    while (*text) {
        size_t length = character_length((unsigned char *)text);
        if (length == 0)
            *text = '?';
        text += TESS_MAX(length, 1);
    }
}

void tess_ttrpc_refuse(struct tess_ttrpc *link, uint32_t stream, enum tess_rpc_code code, const char *why)
{
    tess_autofree char *text = tess_strdup(why);
    mend_text(text);
    TtrpcStatus status = TTRPC_STATUS__INIT;
    status.code = code;
    status.message = text;
    TtrpcResponse response = TTRPC_RESPONSE__INIT;
    response.status = &status;
    send_message(link, PLUGIN_CONNECTION, stream, RESPONSE, &response);
}

static int deliver_request(struct tess_ttrpc *link, uint32_t stream, const char *body, size_t length,
                           struct tess_error *err)
{
    tess_autoarena arena = { 0 };
    const TtrpcRequest *read = tess_message_read(&arena, &ttrpc_request__descriptor, body, length, err);
    if (!read)
        return tess_wrap(err, "a ttrpc request");
    struct tess_ttrpc_request request = { stream, read->service, read->method, read->payload.data,
                                          read->payload.len };
    return link->handlers.requested(link->handlers.context, &request, err);
}

static int deliver_response(struct tess_ttrpc *link, uint32_t stream, const char *body, size_t length,
                            struct tess_error *err)
{
    if (stream == 0 || stream != link->awaited_stream)
        return tess_fail(err, -EPROTO, "it answered ttrpc stream %u, which asked nothing", stream);
    link->awaited_stream = 0;
    tess_autoarena arena = { 0 };
    const TtrpcResponse *read = tess_message_read(&arena, &ttrpc_response__descriptor, body, length, err);
    if (!read)
        return tess_wrap(err, "a ttrpc response");
    bool refused = read->status && read->status->code != TESS_RPC_OK;
    return link->handlers.answered(link->handlers.context, refused ? read->status->message : NULL, err);
}

static int deliver_whole_messages(struct tess_ttrpc *link, struct tess_buffer *input, struct tess_error *err)
{
    bool is_request = input == &link->request;
    size_t at = 0;
    while (input->length - at >= MESSAGE_HEADER) {
        const char *header = input->data + at;
        uint32_t length = tess_be32_read(header), stream = tess_be32_read(header + 4);
        if (length > MAX_MESSAGE)
            return tess_fail(err, -EMSGSIZE, "a ttrpc message of %u bytes is too large", length);
        if (header[8] != (is_request ? REQUEST : RESPONSE))
            return tess_fail(err, -EPROTO, "a ttrpc message has the unexpected type %u", (uint8_t)header[8]);
        if (input->length - at - MESSAGE_HEADER < length)
            break;
        if ((is_request ? deliver_request : deliver_response)(link, stream, header + MESSAGE_HEADER, length,
                                                              err) < 0)
            return tess_error_code(err);
        at += MESSAGE_HEADER + length;
    }
    tess_buffer_drop_front(input, at);
    if (input->length == 0)
        tess_buffer_free(input);
    return 0;
}

static int begin_frame(struct tess_ttrpc *link, struct tess_error *err)
{
    link->frame_connection = tess_be32_read(link->frame_header.data);
    link->frame_left = tess_be32_read(link->frame_header.data + 4);
    tess_buffer_truncate(&link->frame_header, 0);
    if (link->frame_connection != PLUGIN_CONNECTION && link->frame_connection != RUNTIME_CONNECTION)
        return tess_fail(err, -EPROTO, "a frame is for the unknown connection %u", link->frame_connection);
    if (link->frame_left > MAX_FRAME_IN)
        return tess_fail(err, -EMSGSIZE, "a frame of %u bytes is too large", link->frame_left);
    return 0;
}

static int on_received(void *context, const uint8_t *bytes, size_t length, struct tess_error *err)
{
    struct tess_ttrpc *link = context;
    for (size_t at = 0, taken; at < length; at += taken) {
        if (link->frame_left == 0) {
            taken = TESS_MIN(length - at, FRAME_HEADER - link->frame_header.length);
            tess_buffer_add(&link->frame_header, bytes + at, taken);
            if (link->frame_header.length == FRAME_HEADER && begin_frame(link, err) < 0)
                return tess_error_code(err);
            continue;
        }
        struct tess_buffer *input =
            link->frame_connection == PLUGIN_CONNECTION ? &link->request : &link->response;
        taken = TESS_MIN(length - at, link->frame_left);
        link->frame_left -= (uint32_t)taken;
        tess_buffer_add(input, bytes + at, taken);
        if (deliver_whole_messages(link, input, err) < 0)
            return tess_error_code(err);
    }
    return 0;
}

static void on_closed(void *context, const struct tess_error *why)
{
    struct tess_ttrpc *link = context;
    link->handlers.closed(link->handlers.context, why);
}

bool tess_ttrpc_has_input(const struct tess_ttrpc *link)
{
    return link->frame_header.length || link->frame_left || link->request.length ||
           tess_channel_has_input(link->channel);
}

struct tess_ttrpc *tess_ttrpc_new(struct event_base *loop, int fd, struct tess_ttrpc_handlers handlers)
{
    struct tess_ttrpc *link = TESS_NEW(struct tess_ttrpc);
    link->handlers = handlers;
    link->next_stream = 1;
    link->channel =
        tess_channel_new(loop, fd, (struct tess_channel_handlers){ on_received, on_closed, link });
    return link;
}

void tess_ttrpc_free(struct tess_ttrpc *link)
{
    if (!link)
        return;
    tess_channel_free(link->channel);
    tess_buffer_free(&link->frame_header);
    tess_buffer_free(&link->request);
    tess_buffer_free(&link->response);
    free(link);
}
