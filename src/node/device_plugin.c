/* The kubelet's open ListAndWatch is the only proof that it knows us. While there is one, nothing here runs
 * unless a socket in the folder changes. Without one, we register again and again, less and less often. */
#include "node/device_plugin.h"

#include <device_plugin.pb-c.h>
#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/unix_socket.h"
#include "node/device_service.h"
#include "node/grpc_client.h"

#define REGISTER_TIMEOUT (15 * TESS_SECOND) /* the kubelet tries our socket for 10 */
#define WATCH_TIMEOUT (5 * TESS_SECOND)
#define SOUND_WATCH (5 * TESS_SECOND)

static const char KUBELET_SOCKET[] = "kubelet.sock";

struct tess_device_plugin {
    struct tess_device_service service; /* first, since the server's handlers are given it */
    struct event_base *loop;
    char *socket_path, *kubelet_path, *rival_path;
    bool has_list;

    struct tess_grpc_server *server;
    struct tess_grpc_call *registering;
    struct event *folder_changed; /* NULL without inotify; then a restart shows only by the broken stream */
    struct tess_timer retry, review;
    struct tess_backoff backoff;

    bool is_watched;
    int64_t watched_since;
    struct tess_error problem;
};

static void fail_and_retry(struct tess_device_plugin *plugin, const struct tess_error *problem)
{
    bool is_news = plugin->is_watched || strcmp(problem->text, plugin->problem.text) != 0;
    if (plugin->is_watched && tess_monotonic_now() - plugin->watched_since >= SOUND_WATCH)
        plugin->backoff.failures = 0;
    plugin->is_watched = false;
    plugin->problem = *problem;
    tess_timer_start(&plugin->retry, tess_backoff_next(&plugin->backoff));
    if (!is_news)
        return;
    tess_log(TESS_WARN, "not registered with the kubelet", "reason", problem->text);
    plugin->service.options.changed(plugin->service.options.context);
}

static void stop_serving(struct tess_device_plugin *plugin)
{
    tess_grpc_call_cancel(plugin->registering);
    plugin->registering = NULL;
    tess_grpc_server_free(plugin->server);
    plugin->server = NULL;
}

static void stand_back(struct tess_device_plugin *plugin)
{
    stop_serving(plugin);
    fail_and_retry(plugin,
                   &(struct tess_error){ -EBUSY, "another device plugin is serving the same resource" });
}

static void review(void *context)
{
    struct tess_device_plugin *plugin = context;
    if (plugin->server && !tess_grpc_server_has_its_socket(plugin->server)) {
        stop_serving(plugin);
        plugin->backoff.failures = 0;
        fail_and_retry(plugin, &(struct tess_error){ -ENOENT, "the device plugin's socket was removed" });
        return;
    }
    bool is_watched = plugin->server && tess_grpc_server_is_watched(plugin->server);
    if (is_watched == plugin->is_watched)
        return;
    if (!is_watched) {
        fail_and_retry(plugin,
                       &(struct tess_error){ -ECONNRESET, "the kubelet stopped watching the device plugin" });
        return;
    }
    plugin->is_watched = true;
    plugin->watched_since = tess_monotonic_now();
    tess_timer_stop(&plugin->retry);
    tess_log(TESS_INFO, "registered with the kubelet", "resource", plugin->service.options.resource);
    plugin->service.options.changed(plugin->service.options.context);
}

static void on_watches_changed(void *context)
{
    struct tess_device_plugin *plugin = context;
    tess_timer_start(&plugin->review, 0);
}

static void on_registered(void *context, TESS_UNUSED const void *reply, const struct tess_error *failure)
{
    struct tess_device_plugin *plugin = context;
    plugin->registering = NULL;
    if (plugin->is_watched)
        return;
    if (failure)
        fail_and_retry(plugin, failure);
    else if (!tess_timer_is_started(&plugin->retry))
        tess_timer_start(&plugin->retry, WATCH_TIMEOUT);
}

static bool creates(const char *events, size_t length, const char *name)
{
    struct inotify_event event;
    for (size_t at = 0; at < length; at += sizeof event + event.len) {
        memcpy(&event, events + at, sizeof event);
        if (event.len && (event.mask & IN_CREATE) && strcmp(events + at + sizeof event, name) == 0)
            return true;
    }
    return false;
}

static void on_folder_changed(evutil_socket_t fd, TESS_UNUSED short what, void *context)
{
    struct tess_device_plugin *plugin = context;
    char events[4096];
    ssize_t length = read(fd, events, sizeof events);
    const char *rival = plugin->service.options.rival_name;
    if (length > 0 && rival && creates(events, (size_t)length, rival)) {
        stand_back(plugin);
    } else if (length > 0 && creates(events, (size_t)length, KUBELET_SOCKET) && !plugin->is_watched) {
        plugin->backoff.failures = 0;
        tess_timer_start(&plugin->retry, tess_backoff_next(&plugin->backoff));
    }
    tess_timer_start(&plugin->review, 0);
}

static void watch_folder(struct tess_device_plugin *plugin)
{
    int fd = plugin->folder_changed ? event_get_fd(plugin->folder_changed)
                                    : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0)
        return;
    inotify_add_watch(fd, plugin->service.options.folder, IN_CREATE | IN_DELETE | IN_MOVE);
    if (!plugin->folder_changed)
        plugin->folder_changed =
            tess_allocated(event_new(plugin->loop, fd, EV_READ | EV_PERSIST, on_folder_changed, plugin));
    event_add(plugin->folder_changed, NULL);
}

static void start_registering(struct tess_device_plugin *plugin)
{
    PluginOptions wishes = PLUGIN_OPTIONS__INIT;
    wishes.pre_start_required = true;
    PluginRegistration request = PLUGIN_REGISTRATION__INIT;
    request.version = (char *)"v1beta1";
    request.socket_name = (char *)plugin->service.options.socket_name;
    request.resource = (char *)plugin->service.options.resource;
    request.options = &wishes;
    struct tess_grpc_call_options options = {
        .socket_path = plugin->kubelet_path,
        .method = "/v1beta1.Registration/Register",
        .request = &request,
        .timeout = REGISTER_TIMEOUT,
        .done = on_registered,
        .context = plugin,
    };
    tess_grpc_call_cancel(plugin->registering);
    plugin->registering = tess_grpc_call(plugin->loop, &options);
}

static void attempt(void *context)
{
    struct tess_device_plugin *plugin = context;
    watch_folder(plugin);
    if (plugin->rival_path && tess_unix_answers(plugin->rival_path)) {
        stand_back(plugin);
        return;
    }
    if (plugin->server && !tess_grpc_server_has_its_socket(plugin->server))
        stop_serving(plugin);
    struct tess_error err;
    struct tess_grpc_service service = tess_device_service_methods(&plugin->service, on_watches_changed);
    if (!plugin->server &&
        tess_grpc_server_new(plugin->loop, plugin->socket_path, service, &plugin->server, &err) < 0)
        fail_and_retry(plugin, &err);
    else
        start_registering(plugin);
}

struct tess_device_plugin *tess_device_plugin_new(struct event_base *loop,
                                                  const struct tess_device_plugin_options *options)
{
    struct tess_device_plugin *plugin = TESS_NEW(struct tess_device_plugin);
    *plugin = (struct tess_device_plugin){
        .service.options = *options,
        .loop = loop,
        .socket_path = tess_format("%s/%s", options->folder, options->socket_name),
        .kubelet_path = tess_format("%s/%s", options->folder, KUBELET_SOCKET),
        .rival_path = options->rival_name ? tess_format("%s/%s", options->folder, options->rival_name) : NULL,
        .backoff = { .first = 20 * TESS_MILLISECOND, .longest = 5 * TESS_SECOND },
        .problem = { -EAGAIN, "waiting for the kubelet to watch the device plugin" },
    };
    tess_timer_init(&plugin->retry, loop, attempt, plugin);
    tess_timer_init(&plugin->review, loop, review, plugin);
    return plugin;
}

void tess_device_plugin_free(struct tess_device_plugin *plugin)
{
    if (!plugin)
        return;
    stop_serving(plugin);
    if (plugin->folder_changed) {
        int fd = event_get_fd(plugin->folder_changed);
        event_free(plugin->folder_changed);
        close(fd);
    }
    tess_timer_stop(&plugin->retry);
    tess_timer_stop(&plugin->review);
    tess_device_service_offer(&plugin->service, NULL, 0);
    free(plugin->socket_path);
    free(plugin->kubelet_path);
    free(plugin->rival_path);
    free(plugin);
}

void tess_device_plugin_offer(struct tess_device_plugin *plugin, const struct tess_offered_device *devices,
                              size_t count)
{
    if (tess_device_service_offer(&plugin->service, devices, count) && plugin->server)
        tess_grpc_server_refresh(plugin->server);
    if (!plugin->has_list)
        tess_timer_start(&plugin->retry, 0);
    plugin->has_list = true;
}

const char *tess_device_plugin_problem(const struct tess_device_plugin *plugin)
{
    return plugin->is_watched ? NULL : plugin->problem.text;
}
