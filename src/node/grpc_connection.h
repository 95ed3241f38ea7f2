/* grpc_connection.h: the calls that one client makes to a gRPC server. */
#pragma once

#include "node/grpc_server.h"

struct tess_grpc_connection;

/* It takes the socket. The service must outlive it. closed() comes from the loop, and must free it. */
struct tess_grpc_connection *
tess_grpc_connection_new(struct event_base *loop, int fd, const struct tess_grpc_service *service,
                         void (*closed)(void *context, const struct tess_error *why), void *context);
void tess_grpc_connection_free(struct tess_grpc_connection *connection); /* calls nothing; accepts NULL */

void tess_grpc_connection_refresh(struct tess_grpc_connection *connection);
bool tess_grpc_connection_is_watching(const struct tess_grpc_connection *connection);
