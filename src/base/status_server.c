#include "base/status_server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/quantity.h"

enum {
    HEADER_BYTES = 16384,
    UNREAD_BYTES = 4 * HEADER_BYTES,
    IDLE_SECONDS = 10,
    ACCEPT_PAUSE_MS = 200,
    MOST_DESCRIPTORS = 512,
};

struct tess_status_server {
    struct evhttp *http;
    struct evconnlistener *listener;
    struct tess_timer pause;
    struct tess_status_source source;
};

static int answer(const struct tess_status_source *source, const char *path, struct tess_buffer *out)
{
    if (strcmp(path, "/metrics") == 0) {
        source->write_metrics(source->context, out);
        return HTTP_OK;
    }
    if (strcmp(path, "/healthz") != 0 && strcmp(path, "/readyz") != 0) {
        tess_buffer_add_text(out, "not found; try /metrics, /healthz or /readyz\n");
        return HTTP_NOTFOUND;
    }
    const char *problem = strcmp(path, "/readyz") == 0 ? source->why_not_ready(source->context) : NULL;
    tess_buffer_printf(out, "%s\n", problem ? problem : "ok");
    return problem ? HTTP_SERVUNAVAIL : HTTP_OK;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct tess_status_server *server = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    tess_autobuffer text = { 0 };
    int status = answer(&server->source, path ? path : "", &text);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    evhttp_add_header(headers, "Connection", "close");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), text.data, text.length);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void resume_accepting(void *context)
{
    struct tess_status_server *server = context;
    evconnlistener_enable(server->listener);
}

/* libevent cannot limit connections, so this judges by the descriptors in use: the kernel gives out the
 * lowest that is free. Callers must not use up those that the daemon's real work needs. */
static bool is_crowded(const struct tess_status_server *server)
{
    tess_autoclose int lowest_free = fcntl(evconnlistener_get_fd(server->listener), F_DUPFD_CLOEXEC, 0);
    return lowest_free < 0 || lowest_free >= TESS_MIN(MOST_DESCRIPTORS, getdtablesize() / 2);
}

static struct bufferevent *new_connection(struct event_base *loop, void *context)
{
    struct tess_status_server *server = context;
    if (is_crowded(server)) {
        evconnlistener_disable(server->listener);
        tess_timer_start(&server->pause, ACCEPT_PAUSE_MS * TESS_MILLISECOND);
    }
    /* Without the watermark, a client that sends and never reads would be buffered without limit. */
    struct bufferevent *connection = tess_allocated(bufferevent_socket_new(loop, -1, 0));
    bufferevent_setwatermark(connection, EV_READ, 0, UNREAD_BYTES);
    return connection;
}

static int resolve(const char *address, struct addrinfo **found, struct tess_error *err)
{
    tess_autofree char *copy = tess_strdup(address);
    char *host = copy;
    char *colon = strrchr(copy, ':');
    int64_t port = 0;
    if (colon && tess_integer_parse(colon + 1, &port) == 0 && port <= UINT16_MAX) {
        *colon = '\0';
        if (host[0] == '[' && colon[-1] == ']') {
            host++;
            colon[-1] = '\0';
        }
        struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
        if (getaddrinfo(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, colon + 1, &hints, found) == 0)
            return 0;
    }
    return tess_fail(err, -EINVAL, "\"%s\" is not an address and port such as 127.0.0.1:8080", address);
}

static void log_address(int fd)
{
    struct sockaddr_storage address = { 0 };
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    tess_autofree char *text = tess_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    tess_log(TESS_INFO, "listening", "address", text);
}

int tess_status_server_new(struct event_base *loop, const char *address, struct tess_status_source source,
                           struct tess_status_server **server, struct tess_error *err)
{
    struct addrinfo *found = NULL;
    if (resolve(address, &found, err) < 0)
        return tess_error_code(err);
    unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    struct evconnlistener *listener =
        evconnlistener_new_bind(loop, NULL, NULL, flags, -1, found->ai_addr, (int)found->ai_addrlen);
    int cause = errno;
    freeaddrinfo(found);
    if (!listener)
        return tess_fail(err, -EIO, "cannot listen on %s: %s", address, strerror(cause));

    struct evhttp *http = tess_allocated(evhttp_new(loop));
    *server = TESS_NEW(struct tess_status_server);
    **server = (struct tess_status_server){ .http = http, .listener = listener, .source = source };
    tess_timer_init(&(*server)->pause, loop, resume_accepting, *server);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, HEADER_BYTES);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_timeout(http, IDLE_SECONDS);
    evhttp_set_bevcb(http, new_connection, *server);
    evhttp_set_gencb(http, on_request, *server);
    evhttp_bind_listener(http, listener);
    log_address(evconnlistener_get_fd(listener));
    return 0;
}

void tess_status_server_free(struct tess_status_server *server)
{
    if (!server)
        return;
    tess_timer_stop(&server->pause);
    evhttp_free(server->http);
    free(server);
}
