#include "kube/fractions.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "kube/fraction_values.h"
#include "kube/grant.h"
#include "kube/names.h"

/* The keys that apply to one container. The last four are the pod-wide ones, on the container they are for.
 */
struct keys {
    struct tess_annotation request, limit, mode, portion_limit;
    struct tess_annotation fraction, fraction_limit, memory, memory_limit;
};

struct sizes {
    struct tess_size request, limit, portion_limit, fraction, fraction_limit, memory, memory_limit;
};

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static struct tess_annotation *slot_for_suffix(struct keys *keys, const char *suffix)
{
    if (strcmp(suffix, TESS_REQUEST_SUFFIX) == 0)
        return &keys->request;
    if (strcmp(suffix, TESS_LIMIT_SUFFIX) == 0)
        return &keys->limit;
    return strcmp(suffix, TESS_MODE_SUFFIX) == 0 ? &keys->mode : NULL;
}

static int sort_container_key(struct tess_annotation annotation, const struct tess_containers *containers,
                              struct keys *by_container, struct tess_error *err)
{
    const char *kai_name = after_prefix(annotation.key, TESS_KAI_CONTAINER_PREFIX);
    const char *name = kai_name ? kai_name : after_prefix(annotation.key, TESS_CONTAINER_PREFIX);
    if (!name)
        return 0;
    size_t length = strcspn(name, ".");
    const char *suffix = name + length;
    if (kai_name ? strcmp(suffix, TESS_PORTION_LIMIT_SUFFIX) != 0 : strcmp(suffix, TESS_DEVICES_SUFFIX) == 0)
        return 0; /* not about GPUs, or a mirror of some earlier grant */
    const struct tess_container *container = tess_containers_find(containers, name, length);
    struct keys unused;
    struct keys *keys = container ? &by_container[container - containers->items] : &unused;
    struct tess_annotation *slot = kai_name ? &keys->portion_limit : slot_for_suffix(keys, suffix);
    if (!slot)
        return tess_fail(err, -EINVAL,
                         "annotation %.120s is not known: after the container's name use " TESS_REQUEST_SUFFIX
                         ", " TESS_LIMIT_SUFFIX " or " TESS_MODE_SUFFIX ", or remove it",
                         annotation.key);
    if (!container)
        return tess_fail(
            err, -EINVAL,
            "annotation %.120s names a container that this pod does not have: use the name of one "
            "that it has, such as %.63s",
            annotation.key, containers->items[containers->count - 1].name);
    *slot = annotation;
    return 0;
}

static bool has_own_size(const struct keys *keys)
{
    return keys->request.key || keys->limit.key;
}

static bool is_fractional(const struct keys *keys)
{
    return has_own_size(keys) || keys->fraction.key || keys->memory.key;
}

/* The container that the pod-wide keys are for: the one named, else the only one with a size of its own, else
 * the first app container. NULL if the one named does not exist. */
static const struct tess_container *target_container(struct tess_annotation named,
                                                     const struct tess_containers *containers,
                                                     const struct keys *by_container)
{
    if (named.key)
        return tess_containers_find(containers, tess_json_string(named.value), yyjson_get_len(named.value));
    const struct tess_container *sized = NULL, *first_app = NULL;
    size_t sized_count = 0;
    for (size_t i = containers->count; i-- > 0;) {
        sized = has_own_size(&by_container[i]) ? &containers->items[i] : sized;
        sized_count += has_own_size(&by_container[i]);
        first_app = containers->items[i].lifetime == TESS_APP ? &containers->items[i] : first_app;
    }
    return sized_count == 1 ? sized : first_app;
}

/* A dump or a copy of a bound pod carries our mirrors of its grant. They say what it once got, on one card,
 * and must not override what it asks for. */
static void forget_mirrors(yyjson_val *annotations, const char *container, struct keys *keys)
{
    struct tess_size request = { 0 };
    struct tess_error ignored;
    if ((keys->fraction.key || keys->memory.key) && keys->request.key &&
        tess_read_quantity(keys->request, &request, &ignored) == 0 &&
        request.amount == tess_grant_mirrored_mib(annotations, container))
        keys->request = keys->limit = (struct tess_annotation){ 0 };
}

static int sort_keys(yyjson_val *annotations, const struct tess_containers *containers,
                     struct keys *by_container, struct tess_error *err)
{
    yyjson_obj_iter entries = yyjson_obj_iter_with(annotations);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&entries));) {
        struct tess_annotation annotation = { tess_json_string(key), yyjson_obj_iter_get_val(key) };
        if (sort_container_key(annotation, containers, by_container, err) < 0)
            return tess_error_code(err);
    }
    struct tess_annotation named = tess_annotation_unless_blank(annotations, TESS_CONTAINER_NAME_ANNOTATION);
    const struct tess_container *target = target_container(named, containers, by_container);
    if (!target)
        return tess_fail(err, -EINVAL,
                         "annotation " TESS_CONTAINER_NAME_ANNOTATION
                         " is \"%.63s\", but this pod has no such "
                         "container: use the name of one that it has, such as %.63s",
                         tess_json_string(named.value), containers->items[containers->count - 1].name);
    struct keys *keys = &by_container[target - containers->items];
    keys->fraction = tess_annotation_unless_blank(annotations, TESS_FRACTION_ANNOTATION);
    keys->fraction_limit = tess_annotation_unless_blank(annotations, TESS_FRACTION_LIMIT_ANNOTATION);
    keys->memory = tess_annotation_unless_blank(annotations, TESS_MEMORY_ANNOTATION);
    keys->memory_limit = tess_annotation_unless_blank(annotations, TESS_MEMORY_LIMIT_ANNOTATION);
    forget_mirrors(annotations, target->name, keys);
    for (size_t i = 0; i < containers->count && named.key && !is_fractional(keys); i++)
        if (has_own_size(&by_container[i]))
            return tess_fail(err, -EINVAL,
                             "annotation " TESS_CONTAINER_NAME_ANNOTATION
                             " names container %.63s, but the GPU "
                             "memory is asked for container %.63s: remove it, or make the names the same",
                             target->name, containers->items[i].name);
    return 0;
}

static int read_sizes(const struct keys *keys, struct sizes *sizes, struct tess_error *err)
{
    if (tess_read_portion(keys->fraction, &sizes->fraction, err) < 0 ||
        tess_read_mib(keys->memory, &sizes->memory, err) < 0 ||
        tess_read_quantity(keys->request, &sizes->request, err) < 0 ||
        tess_read_quantity(keys->limit, &sizes->limit, err) < 0 ||
        tess_read_portion_limit(keys->fraction_limit, &sizes->fraction_limit, err) < 0 ||
        tess_read_portion_limit(keys->portion_limit, &sizes->portion_limit, err) < 0 ||
        tess_read_quantity_with_unit(keys->memory_limit, &sizes->memory_limit, err) < 0)
        return tess_error_code(err);
    return 0;
}

static int check_companions(const struct keys *keys, struct tess_error *err)
{
    if (keys->fraction.key && keys->memory.key)
        return tess_fail(err, -EINVAL, "annotations %s and %s are both set: remove one", keys->fraction.key,
                         keys->memory.key);
    const char *portion_limit = keys->fraction_limit.key ? keys->fraction_limit.key : keys->portion_limit.key;
    if (portion_limit && !keys->fraction.key)
        return tess_fail(err, -EINVAL,
                         "annotation %s needs " TESS_FRACTION_ANNOTATION
                         " for the same container: add that, or remove the limit",
                         portion_limit);
    if (keys->memory_limit.key && !keys->memory.key)
        return tess_fail(err, -EINVAL,
                         "annotation %s needs " TESS_MEMORY_ANNOTATION ": add that, or remove the limit",
                         keys->memory_limit.key);
    /* Beside a per-container request, the limit is what a binder or an admission webhook left. */
    const char *pod_wide = keys->fraction.key ? keys->fraction.key : keys->memory.key;
    if (keys->limit.key && pod_wide && !keys->request.key && !keys->memory_limit.key)
        return tess_fail(err, -EINVAL, "annotation %s cannot limit %s: use %s.limit instead", keys->limit.key,
                         pod_wide, pod_wide);
    return 0;
}

static int check_agreement(const struct keys *keys, const struct sizes *sizes, struct tess_error *err)
{
    enum relation {
        SAME,
        AT_LEAST,
        ABOVE
    };
    const struct {
        const char *key;
        int32_t amount;
        enum relation must_be;
        const char *other_key;
        int32_t other_amount;
    } rules[] = {
#define RULE(name, relation, other) \
    { keys->name.key, sizes->name.amount, relation, keys->other.key, sizes->other.amount }
        RULE(request, SAME, memory),
        RULE(limit, SAME, memory_limit),
        RULE(portion_limit, SAME, fraction_limit),
        RULE(memory_limit, AT_LEAST, memory),
        RULE(limit, AT_LEAST, request),
        RULE(fraction_limit, ABOVE, fraction),
        RULE(portion_limit, ABOVE, fraction),
#undef RULE
    };
    for (size_t i = 0; i < TESS_COUNT(rules); i++) {
        const char *key = rules[i].key, *other = rules[i].other_key;
        int order = TESS_COMPARE(rules[i].amount, rules[i].other_amount);
        if (!key || !other)
            continue;
        if (rules[i].must_be == SAME && order != 0)
            return tess_fail(err, -EINVAL,
                             "annotations %s and %s differ: make them the same size, or remove one", key,
                             other);
        if (order < 0 || (order == 0 && rules[i].must_be == ABOVE))
            return tess_fail(err, -EINVAL, "annotation %s is %s %s: raise the limit, or lower the request",
                             key, order < 0 ? "below" : "not above", other);
    }
    return 0;
}

static struct tess_size first_given(const struct tess_size *sizes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (sizes[i].amount > 0)
            return sizes[i];
    return (struct tess_size){ 0 };
}

/* Leaves the ask's size at 0 if the container has no fraction. */
static int read_ask(const struct keys *keys, struct tess_ask *ask, struct tess_error *err)
{
    struct sizes sizes = { 0 };
    if (read_sizes(keys, &sizes, err) < 0 || tess_read_mode(keys->mode, &ask->mode, err) < 0 ||
        check_companions(keys, err) < 0 || check_agreement(keys, &sizes, err) < 0)
        return tess_error_code(err);
    const struct tess_size requests[] = { sizes.request, sizes.fraction, sizes.memory, sizes.limit };
    const struct tess_size limits[] = { sizes.limit, sizes.memory_limit, sizes.fraction_limit,
                                        sizes.portion_limit };
    ask->size = first_given(requests, TESS_COUNT(requests));
    ask->limit = first_given(limits, TESS_COUNT(limits));
    return 0;
}

static int check_pod(const struct keys *by_container, size_t count, struct tess_annotation device_count,
                     const struct tess_request *request, struct tess_error *err)
{
    size_t fractions = 0;
    const char *example = NULL, *stray_mode = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct keys *keys = &by_container[i];
        const char *candidates[] = { keys->fraction.key, keys->memory.key, keys->request.key,
                                     keys->limit.key };
        for (size_t c = 0; c < TESS_COUNT(candidates) && !example; c++)
            example = candidates[c];
        fractions += is_fractional(keys);
        stray_mode = keys->mode.key && !is_fractional(keys) ? keys->mode.key : stray_mode;
    }
    if (!example && device_count.key)
        return tess_fail(err, -EINVAL,
                         "annotation %s needs a fraction: add " TESS_FRACTION_ANNOTATION
                         " or " TESS_MEMORY_ANNOTATION ", or remove it",
                         device_count.key);
    if (!example)
        return 0;
    if (request->resources.common[TESS_WHOLE_GPUS] > 0)
        return tess_fail(err, -EINVAL,
                         "annotation %s asks for part of a GPU, and a container asks for whole ones with "
                         "nvidia.com/gpu: remove one of the two",
                         example);
    if (stray_mode)
        return tess_fail(
            err, -EINVAL,
            "annotation %s is for a container that has no GPU fraction: name the container that has "
            "it, or remove the annotation",
            stray_mode);
    if (fractions > TESS_MAX_ASKS)
        return tess_fail(
            err, -E2BIG,
            "annotations such as %s give fractions to %zu containers, and the most is %d: split the "
            "pod",
            example, fractions, TESS_MAX_ASKS);
    return 0;
}

int tess_fractions_read(yyjson_val *annotations, const struct tess_containers *containers,
                        struct tess_request *request, struct tess_error *err)
{
    tess_autofree struct keys *by_container = tess_alloc(containers->count, sizeof *by_container);
    tess_autofree struct tess_ask *asks = tess_alloc(containers->count, sizeof *asks);
    struct tess_annotation device_count =
        tess_annotation_unless_blank(annotations, TESS_DEVICE_COUNT_ANNOTATION);
    int32_t devices = 1;
    if (sort_keys(annotations, containers, by_container, err) < 0 ||
        tess_read_device_count(device_count, &devices, err) < 0)
        return tess_error_code(err);
    for (size_t i = 0; i < containers->count; i++) {
        asks[i] = (struct tess_ask){ .devices = devices, .lifetime = containers->items[i].lifetime };
        if (read_ask(&by_container[i], &asks[i], err) < 0)
            return tess_error_code(err);
    }
    if (check_pod(by_container, containers->count, device_count, request, err) < 0)
        return tess_error_code(err);
    for (size_t i = 0; i < containers->count; i++)
        if (asks[i].size.amount > 0)
            tess_request_add_ask(request, containers->items[i].name, asks[i]);
    return 0;
}
