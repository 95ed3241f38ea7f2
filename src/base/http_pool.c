#include "base/http_pool.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"

enum {
    KEEPALIVE_SECONDS = 10,
    UNACKNOWLEDGED_MS = 30000, /* after which the kernel gives a connection up */
    IDLE_CONNECTIONS = 128,    /* enough for a full pipeline through a proxy that has only HTTP/1.1 */
};

/* libcurl visits every transfer on a connection, at a system call or two each, whenever a byte arrives on it.
 * So a busy connection is left to fill for a moment between reads. With many requests queued at the server
 * that delays little, and with few there is no pause. */
#define BUSY_TRANSFERS 4
#define PAUSE_PER_TRANSFER 400
#define LONGEST_PAUSE (8 * TESS_MILLISECOND)

struct watch {
    struct tess_http_pool *pool;
    struct event *readable;
    struct event *writable;
    struct tess_timer pause;
    bool wants_read;
};

struct tess_http_pool {
    struct event_base *loop;
    CURLM *multi;
    struct tess_timer timer;
    struct tess_map watches; /* descriptor to struct watch, while libcurl waits on it */
    int *connections;        /* descriptors, idle ones included */
    size_t connection_count;
    int running;
    const struct tess_http_pool *pacer;
    void (*progressed)(void *);
    void *context;
};

static void drive(struct tess_http_pool *pool, curl_socket_t fd, int ready)
{
    curl_multi_socket_action(pool->multi, fd, ready, &pool->running);
    pool->progressed(pool->context);
}

static void update_reading(void *context)
{
    struct watch *watch = context;
    if (watch->wants_read && !tess_timer_is_started(&watch->pause))
        event_add(watch->readable, NULL);
    else
        event_del(watch->readable);
}

static int64_t pause_for(const struct tess_http_pool *pool)
{
    if (pool->pacer)
        return pause_for(pool->pacer) == LONGEST_PAUSE ? LONGEST_PAUSE : 0;
    int64_t sharing = pool->running / (int64_t)TESS_MAX(pool->watches.count, 1);
    return sharing < BUSY_TRANSFERS ? 0 : TESS_MIN(sharing * PAUSE_PER_TRANSFER, LONGEST_PAUSE);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct watch *watch = context;
    struct tess_http_pool *pool = watch->pool;
    int64_t pause = what & EV_READ ? pause_for(pool) : 0;
    if (pause > 0) {
        tess_timer_start(&watch->pause, pause);
        update_reading(watch);
    }
    drive(pool, fd, what & EV_READ ? CURL_CSELECT_IN : CURL_CSELECT_OUT);
}

static void on_timer(void *pool)
{
    drive(pool, CURL_SOCKET_TIMEOUT, 0);
}

static struct watch *new_watch(struct tess_http_pool *pool, curl_socket_t fd)
{
    struct watch *watch = TESS_NEW(struct watch);
    watch->pool = pool;
    watch->readable = tess_allocated(event_new(pool->loop, fd, EV_READ | EV_PERSIST, on_ready, watch));
    watch->writable = tess_allocated(event_new(pool->loop, fd, EV_WRITE | EV_PERSIST, on_ready, watch));
    tess_timer_init(&watch->pause, pool->loop, update_reading, watch);
    tess_map_put(&pool->watches, &fd, sizeof fd, watch);
    return watch;
}

static void free_watch(void *context)
{
    struct watch *watch = context;
    if (!watch)
        return;
    event_free(watch->readable);
    event_free(watch->writable);
    tess_timer_stop(&watch->pause);
    free(watch);
}

static int watch_socket(CURL *handle, curl_socket_t fd, int wanted, void *context, void *socket_context)
{
    (void)handle;
    (void)socket_context;
    struct tess_http_pool *pool = context;
    if (wanted == CURL_POLL_REMOVE) {
        free_watch(tess_map_remove(&pool->watches, &fd, sizeof fd));
        return 0;
    }
    struct watch *watch = tess_map_get(&pool->watches, &fd, sizeof fd);
    watch = watch ? watch : new_watch(pool, fd);
    watch->wants_read = wanted & CURL_POLL_IN;
    update_reading(watch);
    if (wanted & CURL_POLL_OUT)
        event_add(watch->writable, NULL);
    else
        event_del(watch->writable);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct tess_http_pool *pool = context;
    if (milliseconds < 0)
        tess_timer_stop(&pool->timer);
    else
        tess_timer_start(&pool->timer, milliseconds * TESS_MILLISECOND);
    return 0;
}

static int on_open(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)purpose;
    struct tess_http_pool *pool = context;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ UNACKNOWLEDGED_MS }, sizeof(int));
    pool->connections = tess_resize(pool->connections, pool->connection_count + 1, sizeof fd);
    pool->connections[pool->connection_count++] = fd;
    return CURL_SOCKOPT_OK;
}

static int on_close(void *context, curl_socket_t fd)
{
    struct tess_http_pool *pool = context;
    for (size_t i = 0; i < pool->connection_count; i++)
        if (pool->connections[i] == fd)
            pool->connections[i] = pool->connections[--pool->connection_count];
    return close(fd);
}

struct tess_http_pool *tess_http_pool_new(struct event_base *loop, void (*progressed)(void *), void *context)
{
    curl_global_init(CURL_GLOBAL_DEFAULT); /* counted, so each pool may do it */
    struct tess_http_pool *pool = TESS_NEW(struct tess_http_pool);
    *pool = (struct tess_http_pool){ .loop = loop, .progressed = progressed, .context = context };
    tess_timer_init(&pool->timer, loop, on_timer, pool);
    pool->multi = tess_allocated(curl_multi_init());
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return pool;
}

void tess_http_pool_free(struct tess_http_pool *pool)
{
    curl_multi_cleanup(pool->multi);
    tess_map_clear(&pool->watches, free_watch);
    tess_timer_stop(&pool->timer);
    free(pool->connections);
    free(pool);
    curl_global_cleanup();
}

void tess_http_pool_pace(struct tess_http_pool *pool, const struct tess_http_pool *other)
{
    pool->pacer = other;
}

CURLM *tess_http_pool_multi(struct tess_http_pool *pool)
{
    return pool->multi;
}

CURL *tess_http_pool_new_handle(struct tess_http_pool *pool)
{
    CURL *handle = tess_allocated(curl_easy_init());
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, on_open);
    curl_easy_setopt(handle, CURLOPT_SOCKOPTDATA, pool);
    curl_easy_setopt(handle, CURLOPT_CLOSESOCKETFUNCTION, on_close);
    curl_easy_setopt(handle, CURLOPT_CLOSESOCKETDATA, pool);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    return handle;
}

void tess_http_pool_disconnect(struct tess_http_pool *pool)
{
    for (size_t i = 0; i < pool->connection_count; i++)
        shutdown(pool->connections[i], SHUT_RDWR);
}
