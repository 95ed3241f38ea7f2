/* resources.h: amounts of what the kubelet counts. A zeroed value is empty and ready. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/quantity.h"

enum tess_resource {
    TESS_CPU,        /* thousandths of a core */
    TESS_MEMORY,     /* bytes */
    TESS_PODS,       /* 1 for each pod */
    TESS_STORAGE,    /* ephemeral-storage, bytes */
    TESS_WHOLE_GPUS, /* nvidia.com/gpu */
    TESS_COMMON_RESOURCES,
};

struct tess_extended {
    char *name;
    int64_t amount;
};

struct tess_resources {
    int64_t common[TESS_COMMON_RESOURCES];
    struct tess_extended *extended; /* every other resource, sorted by name */
    size_t extended_count;
};

const char *tess_resource_name(enum tess_resource resource);

/* An amount as people write it: 0.5 for cpu, 2Gi for memory. */
struct tess_quantity_text tess_resource_text(const char *name, int64_t amount);

/* By Kubernetes name, common or extended. An absent resource is 0. */
int64_t tess_resources_get(const struct tess_resources *resources, const char *name);
void tess_resources_set(struct tess_resources *resources, const char *name, int64_t amount);

/* Resource by resource. Sums saturate, so an absurd request cannot wrap round into free room. */
void tess_resources_add(struct tess_resources *sum, const struct tess_resources *more);
void tess_resources_raise(struct tess_resources *most, const struct tess_resources *other);

void tess_resources_add_key(const struct tess_resources *resources, struct tess_buffer *key);
void tess_resources_free(struct tess_resources *resources);

#define tess_autoresources tess_cleanup(tess_resources_free) struct tess_resources
