#include "machine/pipe.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"

const char *sim_pipe_directory(void)
{
    const char *directory = getenv("CUDA_MPS_PIPE_DIRECTORY");
    return directory && *directory ? directory : "/tmp/nvidia-mps";
}

bool sim_pipe_address(const char *directory, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    return snprintf(address->sun_path, sizeof address->sun_path, "%s/control", directory) <
           (int)sizeof address->sun_path;
}

int sim_pipe_connect(void)
{
    struct sockaddr_un address;
    if (!sim_pipe_address(sim_pipe_directory(), &address) || access(address.sun_path, F_OK) < 0)
        return -1;
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)&address, sizeof address)) == 0)
        return fd;
    close(fd);
    return -1;
}

struct sim_pipe_reply *sim_pipe_ask(int fd, struct sim_pipe_request request)
{
    struct sim_pipe_reply *reply = TESS_NEW(struct sim_pipe_reply);
    request.mark = SIM_PIPE_MARK;
    if (TEMP_FAILURE_RETRY(send(fd, &request, sizeof request, MSG_NOSIGNAL)) > 0 &&
        TEMP_FAILURE_RETRY(
            recv(fd, reply, offsetof(struct sim_pipe_reply, text) + sizeof reply->text - 1, 0)) > 0)
        return reply;
    free(reply);
    return NULL;
}

double sim_pipe_read_percent(const char *text)
{
    char *end = NULL;
    const double percent = strtod(text, &end);
    return !*end && percent > 0 && percent <= 100 ? percent : 0;
}
