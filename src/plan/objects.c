#include "plan/objects.h"

#include <errno.h>
#include <strings.h>

#include "base/alloc.h"
#include "kube/bound_pod.h"
#include "kube/node_spec.h"
#include "kube/selectors.h"
#include "plan/claims.h"
#include "plan/workloads.h"

/* KAI parks a pod here on each shared GPU, to hide the GPU from the kubelet. */
#define KAI_RESERVATION_NAMESPACE "kai-resource-reservation"

enum {
    MAX_KINDS_NAMED = 12,
};

struct tess_objects {
    struct tess_scenario *scenario;
    struct tess_read_options options;
    struct tess_workloads workloads;

    size_t finished, reservations, others;
    struct skipped_kind {
        char *name;
        size_t count;
    } kinds[MAX_KINDS_NAMED];
};

struct tess_objects *tess_objects_new(struct tess_scenario *scenario, struct tess_read_options options)
{
    struct tess_objects *objects = TESS_NEW(struct tess_objects);
    objects->scenario = scenario;
    objects->options = options;
    return objects;
}

void tess_objects_free(struct tess_objects *objects)
{
    for (size_t i = 0; i < MAX_KINDS_NAMED; i++)
        free(objects->kinds[i].name);
    tess_workloads_free(&objects->workloads);
    free(objects);
}

static int add_node(struct tess_objects *objects, const struct tess_object *object, struct tess_error *err)
{
    struct tess_plan_node *node = NULL;
    if (tess_scenario_add_node(objects->scenario, object->name, object->origin, &node, err) < 0)
        return tess_error_code(err);
    if (tess_node_spec_read(object->json, TESS_NODE_FORECAST, &node->spec, err) < 0)
        return tess_object_wrap(object, err);
    return 0;
}

static int add_namespace(struct tess_scenario *scenario, const struct tess_object *object)
{
    struct tess_plan_namespace *namespace = TESS_APPEND(scenario->namespaces, scenario->namespace_count);
    namespace->name = tess_scenario_keep(scenario, tess_strdup(object->name));
    tess_labels_read(tess_json_at(object->json, "metadata", "labels"), &namespace->labels);
    return 0;
}

static int64_t latest(yyjson_val *entries, const char *first, const char *second, const char *third)
{
    int64_t time = TESS_NO_TIME;
    size_t index, count;
    yyjson_val *entry;
    yyjson_arr_foreach (entries, index, count, entry)
        time = TESS_MAX(time, tess_object_time(tess_json_at(entry, first, second, third)));
    return time;
}

static int64_t end_time(yyjson_val *pod, int64_t created)
{
    if (!tess_pod_is_finished(pod))
        return tess_object_time(tess_json_at(pod, "metadata", "deletionTimestamp"));
    int64_t end =
        latest(tess_json_at(pod, "status", "containerStatuses"), "state", "terminated", "finishedAt");
    if (end < created || end == TESS_NO_TIME)
        end = latest(tess_json_at(pod, "status", "conditions"), "lastTransitionTime", NULL, NULL);
    return TESS_MAX(end, created);
}

static bool is_daemon(yyjson_val *pod)
{
    size_t index, count;
    yyjson_val *owner;
    yyjson_arr_foreach (tess_json_at(pod, "metadata", "ownerReferences"), index, count, owner) {
        const char *kind = tess_json_text(owner, "kind");
        if (strcmp(kind, "DaemonSet") == 0 || strcmp(kind, "Node") == 0)
            return true;
    }
    return tess_json_at(pod, "metadata", "annotations", "kubernetes.io/config.mirror") != NULL;
}

/* In a dump a scheduler chose the node, and we may choose again. In a manifest the author did. */
static void tie(struct tess_objects *objects, yyjson_val *json, struct tess_plan_pod *pod)
{
    struct tess_json_scratch scratch;
    const char *node = tess_json_scalar(tess_json_at(json, "spec", "nodeName"), &scratch);
    bool from_cluster = tess_json_at(json, "metadata", "uid") || tess_json_at(json, "status", "phase");
    bool keep = objects->options.keep_bound;
    pod->daemon = is_daemon(json);
    if (!node || !*node || (from_cluster && !pod->daemon && !keep))
        return;
    pod->node = tess_scenario_keep(objects->scenario, tess_strdup(node));
    pod->kept = keep && from_cluster;
    if (pod->kept)
        pod->holder = tess_bound_pod_read(json);
}

static int add_pod(struct tess_objects *objects, const struct tess_object *object, struct tess_error *err)
{
    int64_t created = tess_object_time(tess_json_at(object->json, "metadata", "creationTimestamp"));
    if (tess_pod_is_finished(object->json) && (!objects->options.keep_finished || created == TESS_NO_TIME)) {
        objects->finished++;
        return 0;
    }
    if (strcmp(object->namespace, KAI_RESERVATION_NAMESPACE) == 0) {
        objects->reservations++;
        return 0;
    }
    struct tess_plan_pod *pod = NULL;
    if (tess_scenario_add_pod(objects->scenario, object->name, object->origin, &pod, err) < 0 ||
        tess_object_read_request(object, object->json, objects->scenario, &pod->request, err) < 0)
        return tess_error_code(err);
    pod->created = created;
    pod->deleted = end_time(object->json, created);
    tie(objects, object->json, pod);
    return 0;
}

static void skip_kind(struct tess_objects *objects, const char *kind, const char *group)
{
    tess_autofree char *name = tess_format("%.80s%s%.80s", kind, *group ? "." : "", group);
    for (struct skipped_kind *known = objects->kinds; known < objects->kinds + MAX_KINDS_NAMED; known++) {
        if (!known->name)
            known->name = tess_strdup(name);
        if (strcmp(known->name, name) == 0) {
            known->count++;
            return;
        }
    }
    objects->others++;
}

/* "" for Kubernetes' own groups. Other projects reuse the names Job and Node. */
static char *foreign_group(yyjson_val *json)
{
    const char *version = tess_json_text(json, "apiVersion");
    size_t length = strcspn(version, "/");
    return tess_format("%.*s", memchr(version, '.', length) ? (int)TESS_MIN(length, 80) : 0, version);
}

/* How a kind that a plan reads is spelled, or NULL. */
static const char *known_kind(const char *kind)
{
    static const char *const kinds[] = {
        "Node",        "Pod",       "Deployment", "ReplicaSet", "ReplicationController",
        "StatefulSet", "DaemonSet", "Job",        "CronJob",    "Namespace",
    };
    for (size_t i = 0; i < TESS_COUNT(kinds); i++)
        if (strcasecmp(kind, kinds[i]) == 0)
            return kinds[i];
    return NULL;
}

static int add_object(struct tess_objects *objects, struct tess_object object, enum tess_wanted wanted,
                      struct tess_error *err)
{
    struct tess_json_scratch name_scratch, namespace_scratch;
    const char *name = tess_json_scalar(tess_json_at(object.json, "metadata", "name"), &name_scratch);
    const char *namespace =
        tess_json_scalar(tess_json_at(object.json, "metadata", "namespace"), &namespace_scratch);
    object.name = name ? name : "";
    object.namespace = namespace && *namespace ? namespace : "default";
    tess_autofree char *group = foreign_group(object.json);
    enum tess_storage_kind storage = tess_claims_kind(object.kind, group);
    if (storage != TESS_STORAGE_KINDS)
        return tess_claims_add_object(objects->scenario, storage, &object, wanted, err);
    const char *known = *group ? NULL : known_kind(object.kind);
    if (known && strcmp(known, object.kind) != 0)
        return tess_fail_at(err, object.origin, -EINVAL, "kind %s must be spelled %s", object.kind, known);
    if (known && strcmp(known, "Node") == 0)
        return wanted & TESS_WANT_NODES ? add_node(objects, &object, err) : 0;
    if (known && strcmp(known, "Namespace") == 0)
        return add_namespace(objects->scenario, &object);
    if (!(wanted & TESS_WANT_PODS))
        return 0;
    if (!known) {
        skip_kind(objects, object.kind, group);
        return 0;
    }
    if (strlen(object.namespace) > TESS_PLAN_MAX_NAME)
        return tess_fail_at(err, object.origin, -E2BIG, "the namespace is longer than the limit of %d bytes",
                            TESS_PLAN_MAX_NAME);
    tess_workloads_note_owners(&objects->workloads, &object);
    if (strcmp(object.kind, "Pod") == 0 && *object.name)
        return add_pod(objects, &object, err);
    return tess_workloads_add(&objects->workloads, &object, objects->scenario, err);
}

/* The length of "Pod" in "PodList", or -1 if the kind is not a list's. */
static int listed_kind_length(const char *kind)
{
    size_t length = strnlen(kind, 100);
    return length >= 4 && strcmp(kind + length - 4, "List") == 0 ? (int)length - 4 : -1;
}

/* The API server leaves the kind off the items of a typed list, so they may have one implied. Only the
 * document's own list knows its items' lines. */
static int add_value(struct tess_objects *objects, struct tess_object object,
                     const struct tess_document *lines, enum tess_wanted wanted, struct tess_error *err)
{
    if (*tess_json_text(object.json, "kind"))
        object.kind = tess_json_text(object.json, "kind");
    int length = listed_kind_length(object.kind);
    yyjson_val *items = yyjson_is_arr(object.json) ? object.json : tess_json_at(object.json, "items");
    bool is_list = length >= 0 || (!*object.kind && items) || yyjson_is_arr(object.json);
    if (!is_list && (!*object.kind || !yyjson_is_obj(object.json)))
        return tess_fail_at(err, object.origin, -EINVAL, "expected a Kubernetes object, with a kind");
    if (!is_list)
        return add_object(objects, object, wanted, err);
    if (items && !yyjson_is_arr(items) && !yyjson_is_null(items))
        return tess_fail_at(err, object.origin, -EINVAL, "items must be a list");
    tess_autofree char *implied = tess_format("%.*s", TESS_MAX(length, 0), object.kind);
    object.kind = implied;
    size_t index, count;
    yyjson_arr_foreach (items, index, count, object.json) {
        if (lines)
            object.origin.line = tess_document_item_line(lines, index);
        if (add_value(objects, object, NULL, wanted, err) < 0)
            return tess_error_code(err);
    }
    return 0;
}

bool tess_document_is_kubernetes(const struct tess_document *document)
{
    yyjson_val *root = yyjson_doc_get_root(document->json);
    yyjson_val *items = yyjson_is_arr(root) ? root : tess_json_at(root, "items");
    return tess_json_at(root, "kind") || (tess_json_at(root, "apiVersion") && tess_json_at(root, "spec")) ||
           (yyjson_is_arr(items) &&
            (!yyjson_arr_size(items) || tess_json_at(yyjson_arr_get_first(items), "kind")));
}

int tess_objects_add(struct tess_objects *objects, const char *file, const struct tess_documents *documents,
                     enum tess_wanted wanted, struct tess_error *err)
{
    for (size_t i = 0; i < documents->count; i++) {
        const struct tess_document *document = &documents->items[i];
        struct tess_object root = {
            .json = yyjson_doc_get_root(document->json),
            .kind = "",
            .origin = { file, document->line },
        };
        if (add_value(objects, root, document, wanted, err) < 0)
            return tess_error_code(err);
    }
    return 0;
}

static void note_skipped_kinds(const struct tess_objects *objects)
{
    tess_autobuffer note = { 0 };
    for (size_t i = 0; i < MAX_KINDS_NAMED && objects->kinds[i].name; i++)
        tess_buffer_printf(&note, "%s%zu %s", i ? ", " : "", objects->kinds[i].count, objects->kinds[i].name);
    if (objects->others > 0)
        tess_buffer_printf(&note, " and %zu more", objects->others);
    if (note.length > 0)
        tess_scenario_note(objects->scenario, tess_format("Skipped objects of other kinds: %s.", note.data));
}

/* Someone who gives only the GPU nodes does not mean to plan for the others' daemons and kept pods. */
static size_t drop_pods_of_absent_nodes(struct tess_scenario *scenario)
{
    struct tess_map nodes = { 0 };
    for (size_t i = 0; i < scenario->node_count; i++)
        tess_map_put(&nodes, TESS_KEY(scenario->nodes[i].name), &scenario->nodes[i]);
    size_t before = scenario->pod_count;
    scenario->pod_count = 0;
    for (size_t i = 0; i < before; i++) {
        struct tess_plan_pod *pod = &scenario->pods[i];
        if (pod->node && (pod->daemon || pod->kept) && !tess_map_get(&nodes, TESS_KEY(pod->node))) {
            free(pod->name);
            tess_pod_free(pod->holder);
        } else {
            scenario->pods[scenario->pod_count++] = *pod;
        }
    }
    tess_map_clear(&nodes, NULL);
    return before - scenario->pod_count;
}

static size_t lift_unchecked_holds(struct tess_scenario *scenario)
{
    size_t lifted = 0;
    for (size_t i = 0; i < scenario->pod_count; i++)
        lifted += !scenario->pods[i].node && scenario->pods[i].request->hold == TESS_HOLD_UNCHECKED;
    for (size_t i = 0; i < scenario->request_count; i++)
        if (scenario->requests[i]->hold == TESS_HOLD_UNCHECKED)
            scenario->requests[i]->hold = TESS_HOLD_NONE;
    return lifted;
}

int tess_objects_finish(struct tess_objects *objects, struct tess_error *err)
{
    struct tess_scenario *scenario = objects->scenario;
    if (tess_workloads_expand(&objects->workloads, scenario, err) < 0)
        return tess_error_code(err);
    note_skipped_kinds(objects);
    tess_scenario_note_count(scenario, "Skipped pods that have finished", objects->finished);
    tess_scenario_note_count(scenario, "Skipped KAI's reservation pods", objects->reservations);
    tess_scenario_note_count(scenario, "Skipped pods that belong on nodes not in the input",
                             drop_pods_of_absent_nodes(scenario));
    if (objects->options.ignore_unchecked)
        tess_scenario_note_count(scenario, "Pods whose unchecked constraints were ignored",
                                 lift_unchecked_holds(scenario));
    return tess_claims_finish(scenario, err);
}
