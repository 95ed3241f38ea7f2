/* The program in the test node's image: uses GPUs on command, and knows nothing of Tessera. */
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "commands.h"

enum {
    MAX_MESSAGE = 4096,
    SPIN_MILLISECONDS = 100,
};

static const char usage[] =
    "Usage: workload serve [COMMAND...]   does these, then what it is asked, until SIGTERM\n"
    "       workload ask COMMAND...       has the container's server do them\n"
    "       workload run COMMAND...       does them, and fails with the first that does\n"
    "Each command is one argument, and is answered by a line of JSON:\n"
    "  gpus                    lists what CUDA shows, making a context on each\n"
    "  nvml                    lists what NVML shows\n"
    "  sms 0 [GPU]             counts the multiprocessors that it may use\n"
    "  hold MIB [GPU]          takes that much more memory\n"
    "  managed MIB [GPU]       the same, as managed memory\n"
    "  free [COUNT]            gives back the newest blocks, or all\n"
    "  load COUNT [GPU]        loads modules\n"
    "  launch COUNT [GPU]      launches kernels\n"
    "  spin 1|0 [GPU]          keeps launching them, or stops\n"
    "  dodge                   from now on, goes round any preloaded library\n";

/* Abstract, so that the root may be read-only. A pod's containers share their network, but not their mounts.
 */
static struct sockaddr_un server_address(void)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (readlink("/proc/self/ns/mnt", address.sun_path + 1, sizeof address.sun_path - 1) < 0)
        perror("workload: /proc/self/ns/mnt");
    return address;
}

static int fail(const char *action)
{
    perror(action);
    return 1;
}

static void answer(int client)
{
    char command[MAX_MESSAGE] = "", text[MAX_MESSAGE] = "";
    FILE *reply =
        recv(client, command, sizeof command - 1, 0) > 0 ? fmemopen(text, sizeof text - 1, "w") : NULL;
    if (reply) {
        workload_run(command, reply);
        fclose(reply);
        fputs(text, stdout);
        fflush(stdout);
        send(client, text, strlen(text), MSG_NOSIGNAL);
    }
    close(client);
}

static void leave(int signal_number)
{
    (void)signal_number;
    _exit(0);
}

static int serve(char **commands)
{
    signal(SIGTERM, leave);
    struct sockaddr_un address = server_address();
    struct pollfd listener = { .fd = socket(AF_UNIX, SOCK_SEQPACKET, 0), .events = POLLIN };
    if (bind(listener.fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener.fd, SOMAXCONN) < 0)
        return fail("workload: cannot listen");
    for (; *commands; commands++)
        workload_run(*commands, stdout);
    for (;;) {
        if (poll(&listener, 1, workload_is_spinning() ? SPIN_MILLISECONDS : -1) > 0)
            answer(accept(listener.fd, NULL, NULL));
        workload_spin_once();
    }
}

static int ask(char **commands)
{
    struct sockaddr_un address = server_address();
    for (; *commands; commands++) {
        char text[MAX_MESSAGE] = "";
        int server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
        if (connect(server, (struct sockaddr *)&address, sizeof address) < 0 ||
            send(server, *commands, strlen(*commands), MSG_NOSIGNAL) < 0 ||
            recv(server, text, sizeof text - 1, 0) <= 0)
            return fail("workload: the server did not answer");
        fputs(text, stdout);
        close(server);
    }
    return 0;
}

static int run(char **commands)
{
    for (; *commands; commands++)
        if (workload_run(*commands, stdout) != 0)
            return 1;
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "serve") == 0)
        return serve(argv + 2);
    if (strcmp(mode, "ask") == 0)
        return ask(argv + 2);
    if (strcmp(mode, "run") == 0)
        return run(argv + 2);
    fputs(usage, stderr);
    return 2;
}
