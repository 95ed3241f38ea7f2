/* containers.h: a pod's containers, and their resources as the kubelet counts them. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "core/request.h"

struct tess_container {
    const char *name;
    enum tess_lifetime lifetime;
    yyjson_val *json;
};

/* In the order they start: init containers, then the rest. It borrows from the pod's document. */
struct tess_containers {
    struct tess_container *items;
    size_t count;
};

struct tess_containers tess_containers_of(yyjson_val *pod);
void tess_containers_free(struct tess_containers *containers);
#define tess_autocontainers tess_cleanup(tess_containers_free) struct tess_containers

/* NULL if there is none of that name. The name need not end in a NUL. */
const struct tess_container *tess_containers_find(const struct tess_containers *containers, const char *name,
                                                  size_t length);

/* Sets each resource that a ResourceList names. An amount too large to count becomes the largest there is. */
int tess_resource_list_read(yyjson_val *list, struct tess_resources *resources, struct tess_error *err);

/* What one container's spec asks for: its requests, and its limits where it has no request. */
int tess_container_requests(const struct tess_container *container, struct tess_resources *requests,
                            struct tess_error *err);

/* Raises `total` to what the whole pod takes from its node, overhead and any resize under way included. */
int tess_pod_resources(yyjson_val *pod, const struct tess_containers *containers,
                       struct tess_resources *total, struct tess_error *err);

/* An entry of status.conditions, of a pod or a node; or NULL. */
yyjson_val *tess_condition_find(yyjson_val *object, const char *type);
