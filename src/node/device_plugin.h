/* device_plugin.h: serves one extended resource to the kubelet, and registers again whenever the kubelet has
 * restarted. No handler may free the plugin. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "gpu/edits.h"

struct tess_device_plugin;

struct tess_offered_device {
    const char *id;
    bool healthy;
};

/* The strings must outlive the plugin. A handler's failure goes to the kubelet with its message. */
struct tess_device_plugin_options {
    const char *folder;      /* the kubelet's device-plugins */
    const char *socket_name; /* ours, in it */
    const char *resource;

    /* For one container. Only the edits' annotations and variables are sent. */
    int (*allocate)(void *context, const char *const *ids, size_t count, struct tess_edits *edits,
                    struct tess_error *err);
    int (*pre_start)(void *context, struct tess_error *err);
    void (*changed)(void *context); /* see tess_device_plugin_problem() */
    void *context;

    /* Optional: the socket of another plugin for the resource. The kubelet heeds the last to register, so we
     * stand back while that one runs, and register again when it has gone. */
    const char *rival_name;
};

/* It registers once it has been given its first list. */
struct tess_device_plugin *tess_device_plugin_new(struct event_base *loop,
                                                  const struct tess_device_plugin_options *options);
void tess_device_plugin_free(struct tess_device_plugin *plugin); /* removes the socket; accepts NULL */

/* Copies the list, and sends it if it differs from the last. A handler may call this. */
void tess_device_plugin_offer(struct tess_device_plugin *plugin, const struct tess_offered_device *devices,
                              size_t count);

const char *
tess_device_plugin_problem(const struct tess_device_plugin *plugin); /* NULL while it is watched */
