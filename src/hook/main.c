/* tessera-hook SOCKET: an OCI createRuntime hook. It holds a container, which has its cgroup but has run
 * nothing yet, until the agent lets it start. The runtime runs it on the host, so it needs no library. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "hook/protocol.h"

enum {
    TRIES_A_SECOND = 20
};

static int fail(const char *what, const char *why)
{
    fprintf(stderr, "Tessera: %s: %s\n", what, why);
    return 1;
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    for (int tries = 0; fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0; tries++) {
        if (tries == TESS_HOOK_CONNECT_SECONDS * TRIES_A_SECOND)
            return -1;
        usleep(1000000 / TRIES_A_SECOND);
    }
    return fd;
}

static int pass_on_state(int fd)
{
    char bytes[4096];
    ssize_t length = 0;
    while ((length = read(STDIN_FILENO, bytes, sizeof bytes)) > 0)
        if (send(fd, bytes, (size_t)length, MSG_NOSIGNAL) != length)
            return -1;
    return length < 0 ? -1 : shutdown(fd, SHUT_WR);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return fail("usage", "tessera-hook SOCKET, with a container's state on standard input");
    int fd = connect_to(argv[1]);
    if (fd < 0 || pass_on_state(fd) < 0)
        return fail("cannot reach the node's agent to set the GPU limit", strerror(errno));
    char answer[2048] = "";
    if (recv(fd, answer, sizeof answer - 1, MSG_WAITALL) <= 0)
        return fail("the GPU limit is not set", "the node's agent went away");
    return strcmp(answer, TESS_HOOK_GO_AHEAD) == 0 ? 0 : fail("the container cannot start", answer);
}
