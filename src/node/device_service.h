/* device_service.h: a device plugin's answers to the kubelet. */
#pragma once

#include "node/device_plugin.h"
#include "node/grpc_server.h"

struct tess_device_service {
    struct tess_device_plugin_options options;
    struct tess_offered_device *devices;
    size_t device_count;
};

/* The context of its methods, and of watches_changed(), is the service. */
struct tess_grpc_service tess_device_service_methods(struct tess_device_service *service,
                                                     void (*watches_changed)(void *context));

/* Copies the list, and tells whether it differs from the last. An empty list leaves nothing to free. */
bool tess_device_service_offer(struct tess_device_service *service, const struct tess_offered_device *devices,
                               size_t count);
