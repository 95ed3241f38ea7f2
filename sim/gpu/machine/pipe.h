/* pipe.h: the sockets in MPS's pipe directory. What passes over them is our own invention. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

#define SIM_PIPE_MARK UINT64_C(0x73696d2d6d707331)
#define SIM_PIPE_TEXT_SIZE (64 * 1024)

struct sim_pipe_request {
    uint64_t mark;
    enum sim_pipe_wish {
        SIM_PIPE_JOIN,      /* the connection stays open while the client lives */
        SIM_PIPE_LINE,      /* a command from stdin */
        SIM_PIPE_ARGUMENTS, /* a command from the command line */
        SIM_PIPE_QUIT,
    } wish;
    uint64_t client;
    char words[1024]; /* separated by white space */
};

/* Sent only up to the end of its text. */
struct sim_pipe_reply {
    int status; /* cuInit's result, or the command's exit status */
    bool shares_context;
    double server_percent, namespace_percent; /* 0: not set */
    char text[SIM_PIPE_TEXT_SIZE];
};

const char *sim_pipe_directory(void);
bool sim_pipe_address(const char *directory, struct sockaddr_un *address); /* false if it is too long */
int sim_pipe_connect(void);                                                /* -1 if no daemon is there */

/* Waits for as long as the daemon takes. NULL if it hangs up; otherwise the caller frees the reply. */
struct sim_pipe_reply *sim_pipe_ask(int fd, struct sim_pipe_request request);

double sim_pipe_read_percent(const char *text); /* 0 unless it is above 0 and at most 100 */
