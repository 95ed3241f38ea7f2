/* objects.h: Pods and Nodes written as YAML, read as the scheduler reads them. */
#pragma once

#include "check.h"

#include <string.h>

#include "base/alloc.h"
#include "base/document.h"
#include "core/placer.h"
#include "kube/bound_pod.h"
#include "kube/node_spec.h"
#include "kube/pod_request.h"

#define ONE_CONTAINER "containers: [{name: a}]"
#define CHECK_CONTAINS(text, part) CHECK(strstr((text), (part)), "\"%s\" lacks \"%s\"", (text), (part))

static inline yyjson_val *parse_yaml(struct tess_documents *documents, const char *yaml)
{
    struct tess_error err;
    CHECK(tess_documents_parse("test", yaml, documents, &err) == 0, "%s in %s", err.text, yaml);
    return yyjson_doc_get_root(documents->items[documents->count - 1].json);
}

/* The arguments are the insides of YAML flow mappings. */
static inline struct tess_request *request_of(const char *metadata, const char *spec)
{
    tess_autodocuments documents = { 0 };
    tess_autofree char *yaml = tess_format("{metadata: {%s}, spec: {%s}}", metadata, spec);
    struct tess_request *request = NULL;
    struct tess_error err;
    CHECK(tess_pod_request_read(parse_yaml(&documents, yaml), "default", &request, &err) == 0, "%s",
          err.text);
    return request;
}

static inline struct tess_request *request_annotated(const char *annotations, const char *spec)
{
    tess_autofree char *metadata = tess_format("annotations: {%s}", annotations);
    return request_of(metadata, spec);
}

static inline struct tess_pod *bound_pod_of(const char *yaml)
{
    tess_autodocuments documents = { 0 };
    return tess_bound_pod_read(parse_yaml(&documents, yaml));
}

/* A node with 64 cores and cards of those sizes, ended by 0, whose UUIDs are GPU-0, GPU-1 and so on. */
static inline struct tess_node_spec spec_with_cards(const int32_t *mib)
{
    struct tess_node_spec spec = { .allocatable.common = { 64000, TESS_MIB << 18, 110 } };
    for (; mib[spec.gpu_count]; spec.allocatable.common[TESS_WHOLE_GPUS]++) {
        tess_autofree char *uuid = tess_format("GPU-%zu", spec.gpu_count);
        tess_node_spec_add_gpu(&spec, uuid, "card", mib[spec.gpu_count]);
    }
    return spec;
}
#define CARDS(...) ((const int32_t[]){ __VA_ARGS__, 0 })

struct scene {
    struct tess_cluster *cluster;
    struct tess_placer *placer;
    struct tess_placement placement; /* of the last pod placed */
    struct tess_pod *pod;
    struct tess_buffer why; /* of the last pod refused */
};

static inline struct scene scene_with(struct tess_placer_options options)
{
    struct tess_cluster *cluster = tess_cluster_new();
    return (struct scene){ .cluster = cluster, .placer = tess_placer_new(cluster, options) };
}

static inline void scene_free(struct scene *scene)
{
    tess_placer_free(scene->placer);
    tess_cluster_free(scene->cluster);
    tess_buffer_free(&scene->why);
}
#define SCENE(name, ...) \
    tess_cleanup(scene_free) struct scene name = scene_with((struct tess_placer_options){ __VA_ARGS__ })

static inline struct tess_node *add_node(struct scene *scene, const char *name, struct tess_node_spec spec)
{
    tess_labels_set(&spec.traits.labels, "host", name);
    return tess_cluster_set_node(scene->cluster, name, &spec);
}

/* Takes the request. Gives the name of the pod's node, or "" if it must wait. */
static inline const char *place(struct scene *scene, struct tess_request *request)
{
    tess_autorequest *owned = request;
    tess_buffer_truncate(&scene->why, 0);
    tess_placer_observe(scene->placer, owned);
    if (!tess_placer_choose(scene->placer, owned, &scene->placement)) {
        tess_placer_explain(scene->placer, owned, &scene->why);
        return "";
    }
    scene->pod = tess_pod_from_placement(owned, &scene->placement);
    tess_cluster_add_pod(scene->cluster, scene->placement.node->name, scene->pod);
    return scene->placement.node->name;
}

#define CHECK_PLACED(scene, request) CHECK(*place(&(scene), (request)), "%s", tess_buffer_text(&(scene).why))
#define CHECK_WAITS(scene, request, cause)                       \
    do {                                                         \
        assert_string_equal(place(&(scene), (request)), "");     \
        CHECK_CONTAINS(tess_buffer_text(&(scene).why), (cause)); \
    } while (0)
