/* grpc_server.h: a gRPC server on a unix socket, whose methods answer at once. No handler may free it. */
#pragma once

#include "base/loop.h"
#include "node/message.h"

struct tess_grpc_server;

struct tess_grpc_method {
    const char *path;                               /* "/package.Service/Method" */
    const ProtobufCMessageDescriptor *request_type; /* NULL if the request is of no interest */

    /* The reply is NULL, the empty message, unless it is set. A failure goes to the caller with its message.
     */
    int (*answer)(void *context, const void *request, struct tess_arena *arena, const void **reply,
                  struct tess_error *err);

    /* Its stream stays open, and it is answered again, without the request, after each refresh. */
    bool is_watch;
};

struct tess_grpc_service {
    const struct tess_grpc_method *methods;
    size_t method_count;
    void (*watches_changed)(void *context);
    void *context;
};

int tess_grpc_server_new(struct event_base *loop, const char *socket_path, struct tess_grpc_service service,
                         struct tess_grpc_server **server, struct tess_error *err);
void tess_grpc_server_free(
    struct tess_grpc_server *server); /* removes the socket; calls nothing; accepts NULL */

/* A watcher that reads slowly gets only the newest answer. A handler may call this. */
void tess_grpc_server_refresh(struct tess_grpc_server *server);

bool tess_grpc_server_is_watched(const struct tess_grpc_server *server);
bool tess_grpc_server_has_its_socket(const struct tess_grpc_server *server); /* not removed or replaced */
