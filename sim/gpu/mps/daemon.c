#include "mps/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "machine/mps.h"
#include "machine/physical.h"
#include "machine/switches.h"
#include "mps/commands.h"

#define MAX_WORDS 32
#define WAITING_POLL_MS 20

static int signals = -1, top_listener = -1;
static char *pid_file;

static int claim_directory(struct tess_error *err)
{
    mkdir(sim_pipe_directory(), 0755);
    tess_autofree char *path = tess_format("%s/nvidia-cuda-mps-control.pid", sim_pipe_directory());
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644); /* open until the process ends */
    if (fd < 0)
        return tess_fail(err, -errno, "%s: %s", path, strerror(errno));
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return tess_fail(err, -EEXIST, "An instance of this daemon is already running");
    if (ftruncate(fd, 0) < 0 || dprintf(fd, "%d\n", getpid()) < 0)
        return tess_fail(err, -errno, "%s: %s", path, strerror(errno));
    pid_file = tess_strdup(path);
    return 0;
}

int sim_daemon_open(const char *configuration, struct tess_error *err)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    signals = signalfd(-1, &endings, SFD_CLOEXEC);
    umask(022);
    if (!sim_driver_loading() || sim_switch(SIM_SWITCH_MPS_REFUSES_TO_START) ||
        !sim_physical_join(SIM_ROLE_MPS_DAEMON))
        return tess_fail(err, -ENODEV, "the driver does not let the daemon start");
    if (claim_directory(err) < 0 || (configuration && sim_apply_configuration(configuration, err) < 0))
        return tess_error_code(err);
    return sim_listen_in(sim_pipe_directory(), &top_listener, err);
}

static void send_reply(const struct sim_connection *connection, const struct sim_pipe_reply *reply)
{
    send(connection->fd, reply, offsetof(struct sim_pipe_reply, text) + strlen(reply->text),
         MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void send_text(const struct sim_connection *connection, int status, const char *text)
{
    tess_autofree struct sim_pipe_reply *reply = TESS_NEW(struct sim_pipe_reply);
    reply->status = status;
    snprintf(reply->text, sizeof reply->text, "%s", text);
    send_reply(connection, reply);
}

/* Gives no server to a client that keeps its own contexts. */
static int find_server(struct sim_connection *client, struct sim_server **server, struct tess_error *err)
{
    *server = NULL;
    if (sim_daemon.quitting)
        return tess_fail(err, -ESHUTDOWN, "the daemon is quitting");
    if (client->namespace)
        *server = client->namespace->server;
    else if (!sim_daemon.shares_contexts || !sim_daemon.top_socket_shares)
        return 0;
    else if (sim_server_for(client->uid, server, err) < 0)
        return tess_error_code(err);
    if (!(*server)->has_uid && !sim_daemon.multiuser) {
        (*server)->has_uid = true;
        (*server)->uid = client->uid;
    }
    if ((*server)->has_uid && (*server)->uid != client->uid)
        return tess_fail(err, -EACCES, "the server is another user's");
    if (!client->namespace)
        client->namespace = sim_namespace_named(*server, SIM_DEFAULT_NAME);
    return sim_server_start(*server, err);
}

static void try_to_join(struct sim_connection *client)
{
    struct tess_error err = { 0 };
    struct sim_server *server = NULL;
    const int result = find_server(client, &server, &err);
    if (result == -EBUSY)
        return;
    if (result < 0 || !sim_mps_attach(client->client, (uint32_t)client->pid, server ? server->id : 0,
                                      sim_daemon.accounts_memory)) {
        fprintf(stderr, "client %d is refused: %s\n", client->pid,
                result < 0 ? err.text : "it is on another machine");
        client->stage = SIM_SILENT;
        send_text(client, SIM_ERROR_MPS_CONNECTION_FAILED, "");
        return;
    }
    client->stage = SIM_JOINED;
    client->server = server;
    tess_autofree struct sim_pipe_reply *reply = TESS_NEW(struct sim_pipe_reply);
    reply->shares_context = server != NULL;
    reply->server_percent = server ? server->percent : 0;
    reply->namespace_percent = client->namespace ? client->namespace->percent : 0;
    send_reply(client, reply);
}

static int run_command(struct sim_pipe_request *request, struct tess_buffer *out, struct tess_error *err)
{
    char *words[MAX_WORDS + 1] = { NULL };
    char *rest = NULL;
    request->words[sizeof request->words - 1] = '\0';
    for (size_t count = 0; count < MAX_WORDS; count++)
        words[count] = strtok_r(count ? NULL : request->words, " \t\r\n", &rest);
    if (!words[0])
        return 0;
    const bool is_line = request->wish == SIM_PIPE_LINE;
    if (is_line && (sim_daemon.protocol == 2 || strcmp(words[0], "quit") == 0))
        return sim_run_classic(words, out, err);
    if (is_line || sim_daemon.protocol == 2)
        return tess_fail(err, -EPROTO, "the daemon speaks protocol %d", sim_daemon.protocol);
    return sim_run_verb(words, out, err);
}

static void obey(struct sim_connection *connection, struct sim_pipe_request *request)
{
    struct tess_error err = { 0 };
    tess_autobuffer out = { 0 };
    const bool was_quitting = sim_daemon.quitting;
    int result = 0;
    sim_daemon.quitting = false;
    if (connection->namespace || (connection->uid != 0 && connection->uid != geteuid()))
        result = tess_fail(&err, -EACCES, "only the daemon's user may command it, at its top socket");
    else if (request->wish == SIM_PIPE_QUIT)
        sim_daemon.quitting = true;
    else
        result = run_command(request, &out, &err);
    if (result < 0)
        tess_buffer_printf(&out, "%s\n", err.text);
    if (sim_daemon.quitting)
        connection->stage = SIM_WAITING_FOR_THE_END;
    else /* protocol 2 tells of a failure only in words */
        send_text(connection, result < 0 && (sim_daemon.protocol == 3 || request->wish != SIM_PIPE_LINE),
                  tess_buffer_text(&out));
    sim_daemon.quitting |= was_quitting;
}

static void hang_up(struct sim_connection *connection)
{
    sim_mps_client(connection->client); /* has its death judged while its server still runs */
    TAILQ_REMOVE(&sim_daemon.connections, connection, link);
    close(connection->fd);
    free(connection);
}

static void read_request(struct sim_connection *connection)
{
    struct sim_pipe_request request;
    const ssize_t length = recv(connection->fd, &request, sizeof request, MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length != sizeof request || request.mark != SIM_PIPE_MARK || connection->stage != SIM_SILENT) {
        hang_up(connection);
    } else if (request.wish == SIM_PIPE_JOIN) {
        connection->client = request.client;
        connection->stage = SIM_WAITING_TO_JOIN;
    } else {
        obey(connection, &request);
    }
}

static void accept_at(int listener, struct sim_namespace *namespace)
{
    struct ucred peer = { .uid = (uid_t)-1 };
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
    struct sim_connection *connection = TESS_NEW(struct sim_connection);
    *connection =
        (struct sim_connection){ .fd = fd, .pid = peer.pid, .uid = peer.uid, .namespace = namespace };
    TAILQ_INSERT_TAIL(&sim_daemon.connections, connection, link);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

/* A client can be terminated without a word to us, so whoever waits for one to go has us look again. */
static void sleep_until_needed(void)
{
    tess_autofree struct pollfd *fds = NULL;
    size_t count = 0;
    bool somebody_waits = sim_daemon.quitting;
    const struct sim_server *server = NULL;
    const struct sim_namespace *namespace = NULL;
    const struct sim_connection *connection = NULL;
#define WATCH(descriptor) (*TESS_APPEND(fds, count) = (struct pollfd){ .fd = (descriptor), .events = POLLIN })
    WATCH(signals);
    WATCH(top_listener);
    TAILQ_FOREACH (server, &sim_daemon.servers, link)
        WATCH(server->line);
    TAILQ_FOREACH (namespace, &sim_daemon.namespaces, link)
        WATCH(namespace->listener);
    TAILQ_FOREACH (connection, &sim_daemon.connections, link) {
        WATCH(connection->fd);
        somebody_waits |= connection->stage == SIM_WAITING_TO_JOIN;
    }
    poll(fds, count, somebody_waits ? WAITING_POLL_MS : -1);
}

/* Tries everything, since a command can change the lists. */
static void serve_all(void)
{
    struct sim_server *server = NULL;
    struct sim_namespace *namespace = NULL;
    struct sim_connection *connection = NULL;
    TAILQ_FOREACH (server, &sim_daemon.servers, link)
        if (is_readable(server->line))
            sim_server_stop(server);
    accept_at(top_listener, NULL);
    TAILQ_FOREACH (namespace, &sim_daemon.namespaces, link)
        accept_at(namespace->listener, namespace);
    for (struct sim_connection *each = TAILQ_FIRST(&sim_daemon.connections), *next = NULL; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        read_request(each);
    }
    TAILQ_FOREACH (connection, &sim_daemon.connections, link)
        if (connection->stage == SIM_WAITING_TO_JOIN)
            try_to_join(connection);
}

static bool may_quit(void)
{
    return sim_daemon.quitting &&
           (sim_count_clients(NULL, NULL) == 0 ||
            (sim_daemon.quit_deadline && tess_monotonic_now() >= sim_daemon.quit_deadline));
}

void sim_daemon_serve(void)
{
    while (!may_quit()) {
        sleep_until_needed();
        sim_switch_hang_while(SIM_SWITCH_MPS_HANGS);
        if (is_readable(signals))
            return;
        serve_all();
    }
}

void sim_daemon_close(void)
{
    sim_count_clients(NULL, NULL); /* has the dead judged while their servers still run */
    if (top_listener >= 0)
        sim_stop_listening_in(sim_pipe_directory(), top_listener);
    for (struct sim_server *each = TAILQ_FIRST(&sim_daemon.servers), *next = NULL; each; each = next) {
        next = TAILQ_NEXT(each, link);
        sim_server_delete(each);
    }
    if (pid_file)
        unlink(pid_file);
    const struct sim_connection *connection = NULL;
    TAILQ_FOREACH (connection, &sim_daemon.connections, link)
        if (connection->stage == SIM_WAITING_FOR_THE_END)
            send_text(connection, 0, "");
}
