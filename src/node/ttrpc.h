/* ttrpc.h: the plugin's end of NRI's transport, which is two ttrpc connections multiplexed on one socket. On
 * one the runtime calls us, and on the other we call it. */
#pragma once

#include "base/loop.h"
#include "node/message.h"

struct tess_ttrpc;

/* It lasts until the handler returns. */
struct tess_ttrpc_request {
    uint32_t stream;
    const char *service, *method;
    const uint8_t *payload;
    size_t length;
};

/* A failure of either of the first two closes the link. Only closed() may free it, and it must. */
struct tess_ttrpc_handlers {
    int (*requested)(void *context, const struct tess_ttrpc_request *request, struct tess_error *err);
    int (*answered)(void *context, const char *refusal, struct tess_error *err); /* NULL on success */
    void (*closed)(void *context, const struct tess_error *why);
    void *context;
};

struct tess_ttrpc *tess_ttrpc_new(struct event_base *loop, int fd, struct tess_ttrpc_handlers handlers);
void tess_ttrpc_free(struct tess_ttrpc *link); /* closes the socket and calls nothing; accepts NULL */

/* One call at a time. */
void tess_ttrpc_call(struct tess_ttrpc *link, const char *service, const char *method, const void *message);

void tess_ttrpc_answer(struct tess_ttrpc *link, uint32_t stream, const void *message); /* NULL is empty */
void tess_ttrpc_refuse(struct tess_ttrpc *link, uint32_t stream, enum tess_rpc_code code, const char *why);

bool tess_ttrpc_has_input(const struct tess_ttrpc *link); /* some of a request has come, and is unhandled */
