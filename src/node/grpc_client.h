/* grpc_client.h: one unary gRPC call, on a connection of its own to a unix socket. */
#pragma once

#include "base/loop.h"
#include "node/message.h"

struct tess_grpc_call;

struct tess_grpc_call_options {
    const char *socket_path;
    const char *method;                           /* "/package.Service/Method" */
    const void *request;                          /* NULL is the empty message */
    const ProtobufCMessageDescriptor *reply_type; /* NULL if the reply is of no interest */
    int64_t timeout;

    /* Called once, from the loop, and the call is already gone. The reply lasts until it returns. */
    void (*done)(void *context, const void *reply, const struct tess_error *failure);
    void *context;
};

/* Copies what it needs. */
struct tess_grpc_call *tess_grpc_call(struct event_base *loop, const struct tess_grpc_call_options *options);
void tess_grpc_call_cancel(struct tess_grpc_call *call); /* calls nothing; accepts NULL */
