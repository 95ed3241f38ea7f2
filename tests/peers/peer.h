/* peer.h: the other end of a unix socket. While it waits, the code under test runs on its loop. Whatever goes
 * wrong, or takes half a minute, aborts. */
#pragma once

#include "base/loop.h"
#include "bytes.h"

struct event_base *peer_loop(void);
const char *peer_path(const char *name); /* in a private folder that goes at exit; "" names the folder */

#define WAIT_UNTIL(condition)              \
    for (int64_t since = 0; !(condition);) \
    peer_turn(&since, __FILE__, __LINE__)
void peer_turn(int64_t *since, const char *file, int line);

int peer_listen(const char *path);
int peer_accept(int listener);
int peer_connect(const char *path);
int peer_pair(int *other_end);

void peer_send(int fd, struct bytes bytes); /* or as much as is read before a hang-up */
struct bytes peer_read(int fd, size_t length);
void peer_wait_for_hang_up(int fd); /* discards what comes, and closes the socket */

/* Sends, in pieces that are each handled before the next, then ends the connection. Discards the answers. */
void peer_say_all(int fd, struct bytes bytes, size_t piece);

/* The DATA of one HTTP/2 stream, up to the end of its next gRPC message, whose content this gives. */
struct bytes peer_read_grpc(int fd, uint32_t stream);
