/* servers.h: what the control daemon keeps: servers, their namespaces, and connections. */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>

#include "base/error.h"
#include "machine/pipe.h"

#define SIM_SERVER_NAME "nvidia-cuda-mps-server"
#define SIM_DEFAULT_NAME "default"

/* Its process starts with its first client, and again after it has died. */
struct sim_server {
    TAILQ_ENTRY(sim_server) link;
    char *name;
    double percent; /* 0: not set */
    bool has_uid;
    uid_t uid;
    pid_t pid; /* 0 while it has no process */
    uint64_t id;
    int line; /* to the process, which ends when this closes */
};

struct sim_namespace {
    TAILQ_ENTRY(sim_namespace) link;
    struct sim_server *server;
    char *name, *directory;
    double percent;
    int listener;
};

struct sim_connection {
    TAILQ_ENTRY(sim_connection) link;
    int fd;
    pid_t pid;
    uid_t uid;
    enum {
        SIM_SILENT,
        SIM_WAITING_TO_JOIN,
        SIM_JOINED,
        SIM_WAITING_FOR_THE_END,
    } stage;
    uint64_t client;
    struct sim_namespace *namespace; /* NULL at the top socket */
    struct sim_server *server;       /* whose context it shares, or NULL */
};

extern struct sim_daemon {
    int protocol;
    bool multiuser, accounts_memory, shares_contexts, top_socket_shares;
    double default_percent;
    bool quitting;
    int64_t quit_deadline; /* monotonic; 0: it waits for its clients */
    TAILQ_HEAD(, sim_server) servers;
    TAILQ_HEAD(, sim_namespace) namespaces;
    TAILQ_HEAD(, sim_connection) connections;
} sim_daemon;

int sim_listen_in(const char *directory, int *listener, struct tess_error *err);
void sim_stop_listening_in(const char *directory, int listener);

struct sim_server *sim_server_named(const char *name);
int sim_server_create(const char *name, struct sim_server **server, struct tess_error *err);
int sim_server_start(struct sim_server *server, struct tess_error *err); /* unless it runs */
void sim_server_stop(struct sim_server *server);
void sim_server_delete(struct sim_server *server);

/* The server of the top socket's clients. In protocol 2 it makes way for another user's once it is idle. */
int sim_server_for(uid_t uid, struct sim_server **server, struct tess_error *err);

struct sim_namespace *sim_namespace_named(const struct sim_server *server, const char *name);
int sim_namespace_create(struct sim_server *server, const char *name, struct sim_namespace **namespace,
                         struct tess_error *err);
void sim_namespace_delete(struct sim_namespace *namespace); /* terminates its clients */

bool sim_is_client(const struct sim_connection *connection); /* joined, alive and not terminated */
struct sim_connection *sim_client_with_pid(const char *pid);
size_t sim_count_clients(const struct sim_server *server,
                         const struct sim_namespace *namespace); /* NULL: any */

int sim_server_main(void); /* the server's process */
