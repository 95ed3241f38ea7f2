#include "kube/containers.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"

static void add_containers(struct tess_containers *containers, yyjson_val *list, enum tess_lifetime lifetime)
{
    yyjson_arr_iter items = yyjson_arr_iter_with(list);
    for (yyjson_val *json; (json = yyjson_arr_iter_next(&items));) {
        bool sidecar = lifetime == TESS_INIT && strcmp(tess_json_text(json, "restartPolicy"), "Always") == 0;
        *TESS_APPEND(containers->items, containers->count) =
            (struct tess_container){ tess_json_text(json, "name"), sidecar ? TESS_SIDECAR : lifetime, json };
    }
}

struct tess_containers tess_containers_of(yyjson_val *pod)
{
    struct tess_containers containers = { 0 };
    add_containers(&containers, tess_json_at(pod, "spec", "initContainers"), TESS_INIT);
    add_containers(&containers, tess_json_at(pod, "spec", "containers"), TESS_APP);
    return containers;
}

void tess_containers_free(struct tess_containers *containers)
{
    free(containers->items);
}

const struct tess_container *tess_containers_find(const struct tess_containers *containers, const char *name,
                                                  size_t length)
{
    for (size_t i = 0; i < containers->count; i++)
        if (strncmp(containers->items[i].name, name, length) == 0 && !containers->items[i].name[length])
            return &containers->items[i];
    return NULL;
}

static int read_amount(const char *name, yyjson_val *value, int64_t *amount, struct tess_error *err)
{
    struct tess_json_scratch scratch;
    const char *text = tess_json_scalar(value, &scratch);
    if (!text)
        return tess_fail(err, -EINVAL, "%.80s must be a quantity such as 2, 500m or 4Gi", name);
    bool is_cpu = strcmp(name, tess_resource_name(TESS_CPU)) == 0;
    int status = is_cpu ? tess_quantity_parse_milli(text, amount) : tess_quantity_parse(text, amount);
    if (status == -ERANGE)
        *amount = INT64_MAX;
    else if (status < 0)
        return tess_fail(err, status, "%.80s is \"%.40s\", which is not a quantity such as 2, 500m or 4Gi",
                         name, text);
    int64_t milli = 0;
    if (strcmp(name, tess_resource_name(TESS_WHOLE_GPUS)) == 0 &&
        tess_quantity_parse_milli(text, &milli) == 0 && milli % 1000 != 0)
        return tess_fail(err, -EINVAL,
                         "%s is \"%.40s\", but it counts whole GPUs; for part of one use the annotation "
                         "gpu-fraction",
                         name, text);
    return 0;
}

int tess_resource_list_read(yyjson_val *list, struct tess_resources *resources, struct tess_error *err)
{
    if (list && !yyjson_is_obj(list) && !yyjson_is_null(list))
        return tess_fail(err, -EINVAL, "must map resource names to quantities");
    yyjson_obj_iter entries = yyjson_obj_iter_with(list);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&entries));) {
        int64_t amount = 0;
        if (read_amount(tess_json_string(key), yyjson_obj_iter_get_val(key), &amount, err) < 0)
            return tess_error_code(err);
        tess_resources_set(resources, tess_json_string(key), amount);
    }
    return 0;
}

int tess_container_requests(const struct tess_container *container, struct tess_resources *requests,
                            struct tess_error *err)
{
    static const char *const weakest_first[] = { "limits", "requests" };
    for (size_t i = 0; i < TESS_COUNT(weakest_first); i++)
        if (tess_resource_list_read(tess_json_at(container->json, "resources", weakest_first[i]), requests,
                                    err) < 0)
            return tess_wrap(err, "container %.80s: resources.%s", container->name, weakest_first[i]);
    return 0;
}

static yyjson_val *find_entry(yyjson_val *list, const char *field, const char *wanted)
{
    yyjson_arr_iter items = yyjson_arr_iter_with(list);
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&items));)
        if (strcmp(tess_json_text(item, field), wanted) == 0)
            return item;
    return NULL;
}

yyjson_val *tess_condition_find(yyjson_val *object, const char *type)
{
    return find_entry(tess_json_at(object, "status", "conditions"), "type", type);
}

static int raise_to_list(struct tess_resources *most, yyjson_val *list, struct tess_error *err)
{
    tess_autoresources listed = { 0 };
    int status = tess_resource_list_read(list, &listed, err);
    tess_resources_raise(most, &listed);
    return status;
}

/* While a container is being resized it may hold its old amount or its new one. */
static int container_holds(yyjson_val *pod, const struct tess_container *container,
                           struct tess_resources *held, struct tess_error *err)
{
    const char *list = container->lifetime == TESS_APP ? "containerStatuses" : "initContainerStatuses";
    yyjson_val *status = find_entry(tess_json_at(pod, "status", list), "name", container->name);
    if (tess_container_requests(container, held, err) < 0)
        return tess_error_code(err);
    if (container->lifetime == TESS_INIT || !tess_json_at(status, "resources"))
        return 0;
    if (strcmp(tess_json_text(tess_condition_find(pod, "PodResizePending"), "reason"), "Infeasible") == 0)
        held->common[TESS_CPU] = held->common[TESS_MEMORY] = 0; /* the only two that can be resized */
    if (raise_to_list(held, tess_json_at(status, "resources", "requests"), err) < 0 ||
        raise_to_list(held, tess_json_at(status, "allocatedResources"), err) < 0)
        return tess_wrap(err, "status of container %.80s", container->name);
    return 0;
}

static int sum_containers(yyjson_val *pod, const struct tess_containers *containers,
                          struct tess_resources *peak, struct tess_error *err)
{
    tess_autoresources running = { 0 };
    for (size_t i = 0; i < containers->count; i++) {
        tess_autoresources held = { 0 };
        if (container_holds(pod, &containers->items[i], &held, err) < 0)
            return tess_error_code(err);
        if (containers->items[i].lifetime == TESS_INIT) {
            tess_resources_add(&held, &running);
            tess_resources_raise(peak, &held);
        } else {
            tess_resources_add(&running, &held);
        }
    }
    tess_resources_raise(peak, &running);
    return 0;
}

/* A pod-level request replaces the containers' sum. A limit stands in where nothing at all is requested. */
static int apply_pod_level(yyjson_val *resources, struct tess_resources *sum, struct tess_error *err)
{
    tess_autoresources limits = { 0 };
    if (tess_resource_list_read(tess_json_at(resources, "limits"), &limits, err) < 0)
        return tess_wrap(err, "spec.resources.limits");
    for (enum tess_resource r = TESS_CPU; r <= TESS_MEMORY; r++)
        sum->common[r] = sum->common[r] ? sum->common[r] : limits.common[r];
    if (tess_resource_list_read(tess_json_at(resources, "requests"), sum, err) < 0)
        return tess_wrap(err, "spec.resources.requests");
    return 0;
}

int tess_pod_resources(yyjson_val *pod, const struct tess_containers *containers,
                       struct tess_resources *total, struct tess_error *err)
{
    tess_autoresources sum = { 0 };
    tess_autoresources overhead = { 0 };
    if (sum_containers(pod, containers, &sum, err) < 0 ||
        apply_pod_level(tess_json_at(pod, "spec", "resources"), &sum, err) < 0)
        return tess_error_code(err);
    if (tess_resource_list_read(tess_json_at(pod, "spec", "overhead"), &overhead, err) < 0)
        return tess_wrap(err, "spec.overhead");
    tess_resources_add(&sum, &overhead);
    sum.common[TESS_PODS] = 1;
    tess_resources_raise(total, &sum);
    return 0;
}
