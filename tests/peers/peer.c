#include "peer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/unix_socket.h"

static char *folder;

static void insist(bool condition, const char *otherwise)
{
    if (!condition) {
        dprintf(STDERR_FILENO, "%s\n", otherwise);
        abort();
    }
}

struct event_base *peer_loop(void)
{
    static struct event_base *loop;
    if (!loop)
        loop = tess_loop_new();
    return loop;
}

static void remove_folder(void)
{
    rmdir(folder);
}

const char *peer_path(const char *name)
{
    if (!folder) {
        folder = tess_strdup("/tmp/tessera-peer-XXXXXX"); /* $TMPDIR may be too long for a socket */
        insist(mkdtemp(folder) && atexit(remove_folder) == 0, "cannot make a folder in /tmp");
    }
    return JOIN(from_text(folder), from_text(*name ? "/" : ""), from_text(name)).data;
}

void peer_turn(int64_t *since, const char *file, int line)
{
    int64_t now = tess_monotonic_now();
    *since = *since ? *since : now;
    if (now - *since > 30 * TESS_SECOND)
        insist(false, tess_format("%s:%d: waited in vain", file, line));
    if (now - *since > TESS_MILLISECOND) /* so it is waiting for a timer */
        usleep(500);
    event_base_loop(peer_loop(), EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

int peer_listen(const char *path)
{
    int fd = -1;
    struct tess_error err;
    insist(tess_unix_listen(path, &fd, &err) == 0, err.text);
    return fd;
}

int peer_accept(int listener)
{
    int fd = -1;
    WAIT_UNTIL((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0);
    return fd;
}

int peer_connect(const char *path)
{
    int fd = -1;
    struct tess_error err;
    WAIT_UNTIL(tess_unix_connect(path, &fd, &err) == 0);
    return fd;
}

int peer_pair(int *other_end)
{
    int ends[2];
    insist(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "cannot make sockets");
    *other_end = ends[1];
    return ends[0];
}

static bool send_more(int fd, struct bytes *left)
{
    ssize_t sent = send(fd, left->data, left->length, MSG_NOSIGNAL);
    if (sent < 0)
        return errno != EAGAIN;
    *left = slice(*left, (size_t)sent, SIZE_MAX);
    return left->length == 0;
}

void peer_send(int fd, struct bytes bytes)
{
    WAIT_UNTIL(send_more(fd, &bytes));
}

static bool read_more(int fd, char **at, const char *end)
{
    ssize_t length = *at < end ? recv(fd, *at, (size_t)(end - *at), 0) : 0;
    insist(*at == end || length > 0 || (length < 0 && errno == EAGAIN), "the other end hung up");
    *at += TESS_MAX(length, 0);
    return *at == end;
}

struct bytes peer_read(int fd, size_t length)
{
    struct bytes bytes = repeated(from_text(" "), length);
    char *at = (char *)bytes.data;
    WAIT_UNTIL(read_more(fd, &at, bytes.data + length));
    return bytes;
}

static bool discard_until_hang_up(int fd)
{
    char discarded[16384];
    ssize_t length;
    while ((length = recv(fd, discarded, sizeof discarded, 0)) > 0)
        continue;
    return length == 0 || errno != EAGAIN;
}

void peer_wait_for_hang_up(int fd)
{
    WAIT_UNTIL(discard_until_hang_up(fd));
    close(fd);
}

void peer_say_all(int fd, struct bytes bytes, size_t piece)
{
    for (size_t at = 0; at < bytes.length && !discard_until_hang_up(fd); at += piece) {
        peer_send(fd, slice(bytes, at, piece));
        event_base_loop(peer_loop(), EVLOOP_NONBLOCK | EVLOOP_ONCE);
    }
    shutdown(fd, SHUT_WR);
    peer_wait_for_hang_up(fd);
}

struct bytes peer_read_grpc(int fd, uint32_t stream)
{
    struct bytes body = NOTHING;
    while (body.length < 5 || body.length < 5 + read_big_endian(body.data + 1, 4)) {
        struct bytes header = peer_read(fd, 9), content = peer_read(fd, read_big_endian(header.data, 3));
        if (header.data[3] == HTTP2_DATA && read_big_endian(header.data + 5, 4) == stream)
            body = JOIN(body, content);
    }
    return slice(body, 5, SIZE_MAX);
}
