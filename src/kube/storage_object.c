#include "kube/storage_object.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/quantity.h"
#include "kube/disks.h"
#include "kube/selectors.h"

#define STORAGE_API "/apis/storage.k8s.io/v1/"

static char *text_or_null(yyjson_val *value)
{
    struct tess_json_scratch scratch;
    const char *text = tess_label_text(value, &scratch);
    return *text ? tess_strdup(text) : NULL;
}

static bool is(yyjson_val *value, const char *text)
{
    struct tess_json_scratch scratch;
    return strcmp(tess_label_text(value, &scratch), text) == 0;
}

/* An absent size leaves the number alone. */
static int read_size(yyjson_val *value, const char *field, int64_t *bytes, struct tess_error *err)
{
    if (!value || yyjson_is_null(value))
        return 0;
    struct tess_json_scratch scratch;
    const char *text = tess_label_text(value, &scratch);
    int status = tess_quantity_parse(text, bytes);
    if (status == -ERANGE)
        *bytes = INT64_MAX;
    else if (status < 0)
        return tess_fail(err, -EINVAL, "%s must be a size such as 10Gi, not \"%.80s\"", field, text);
    return 0;
}

static int read_label_selector(yyjson_val *json, struct tess_selector *selector, struct tess_error *err)
{
    tess_selector_read_map(tess_json_at(json, "matchLabels"), selector);
    return tess_selector_read_expressions(tess_json_at(json, "matchExpressions"), selector, err);
}

static int read_terms(yyjson_val *json, struct tess_storage_object *object, struct tess_volume_terms *terms,
                      struct tess_error *err)
{
    static const char *const modes[] = { "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany",
                                         "ReadWriteOncePod" };
    yyjson_val *spec = tess_json_at(json, "spec");
    yyjson_val *class =
        tess_json_at(json, "metadata", "annotations", "volume.beta.kubernetes.io/storage-class");
    struct tess_json_scratch scratch;
    tess_replace(&object->class_name,
                 tess_label_text(class ? class : tess_json_at(spec, "storageClassName"), &scratch));
    terms->attributes_class = text_or_null(tess_json_at(spec, "volumeAttributesClassName"));
    terms->block = is(tess_json_at(spec, "volumeMode"), "Block");
    yyjson_arr_iter listed = yyjson_arr_iter_with(tess_json_at(spec, "accessModes"));
    for (yyjson_val *mode; (mode = yyjson_arr_iter_next(&listed));) {
        size_t bit = 0;
        while (bit < TESS_COUNT(modes) && !is(mode, modes[bit]))
            bit++;
        if (bit == TESS_COUNT(modes))
            return tess_fail(err, -EINVAL,
                             "access mode \"%.40s\" is not ReadWriteOnce, ReadOnlyMany, ReadWriteMany or "
                             "ReadWriteOncePod",
                             tess_json_string(mode));
        terms->modes |= 1U << bit;
    }
    return 0;
}

static int read_claim(yyjson_val *json, struct tess_storage_object *object, struct tess_error *err)
{
    struct tess_claim *claim = &object->claim;
    yyjson_val *spec = tess_json_at(json, "spec"),
               *annotations = tess_json_at(json, "metadata", "annotations");
    claim->volume = text_or_null(tess_json_at(spec, "volumeName"));
    claim->selected_node = text_or_null(tess_json_at(annotations, TESS_SELECTED_NODE_ANNOTATION));
    claim->bound = claim->volume && tess_json_at(annotations, "pv.kubernetes.io/bind-completed");
    claim->lost = is(tess_json_at(json, "status", "phase"), "Lost");
    yyjson_arr_iter owners = yyjson_arr_iter_with(tess_json_at(json, "metadata", "ownerReferences"));
    for (yyjson_val *owner; !claim->controller && (owner = yyjson_arr_iter_next(&owners));)
        if (is(tess_json_at(owner, "controller"), "true"))
            claim->controller = text_or_null(tess_json_at(owner, "uid"));
    if (read_terms(json, object, &claim->terms, err) < 0 ||
        read_label_selector(tess_json_at(spec, "selector"), &claim->selector, err) < 0)
        return tess_error_code(err);
    return read_size(tess_json_at(spec, "resources", "requests", "storage"),
                     "spec.resources.requests.storage", &object->bytes, err);
}

/* A term with no requirement matches no node. */
static void drop_last_if_empty(struct tess_reach *reach)
{
    reach->term_count -= reach->terms[reach->term_count - 1].count == 0;
}

static int read_node_affinity(yyjson_val *required, struct tess_reach *reach, struct tess_error *err)
{
    reach->limited = yyjson_is_obj(required);
    yyjson_arr_iter terms = yyjson_arr_iter_with(tess_json_at(required, "nodeSelectorTerms"));
    for (yyjson_val *term; (term = yyjson_arr_iter_next(&terms)); drop_last_if_empty(reach)) {
        struct tess_selector *selector = TESS_APPEND(reach->terms, reach->term_count);
        if (tess_selector_read_expressions(tess_json_at(term, "matchExpressions"), selector, err) < 0 ||
            tess_selector_read_fields(tess_json_at(term, "matchFields"), selector, err) < 0)
            return tess_wrap(err, "node affinity");
    }
    return 0;
}

/* A volume in several zones joins their names with "__". */
static void read_zones(yyjson_val *labels, struct tess_selector *zones)
{
    static const char *const keys[] = { "topology.kubernetes.io/zone", "topology.kubernetes.io/region",
                                        "failure-domain.beta.kubernetes.io/zone",
                                        "failure-domain.beta.kubernetes.io/region" };
    for (size_t i = 0; i < TESS_COUNT(keys); i++) {
        tess_autofree char *names = text_or_null(tess_json_at(labels, keys[i]));
        struct tess_requirement *zone = names ? tess_selector_add(zones, keys[i], TESS_OP_IN) : NULL;
        for (char *name = names, *end; name; name = end ? end + 2 : NULL) {
            end = strstr(name, "__");
            if (end)
                *end = '\0';
            tess_requirement_add_value(zone, name);
        }
    }
}

static int read_volume(yyjson_val *json, struct tess_storage_object *object, struct tess_error *err)
{
    struct tess_volume *volume = &object->volume;
    yyjson_val *spec = tess_json_at(json, "spec"), *labels = tess_json_at(json, "metadata", "labels");
    yyjson_val *claim = tess_json_at(spec, "claimRef");
    if (yyjson_is_obj(claim))
        volume->claim =
            tess_format("%s/%s", tess_json_text(claim, "namespace"), tess_json_text(claim, "name"));
    else
        tess_labels_read(labels, &volume->labels);
    volume->claim_uid = text_or_null(tess_json_at(claim, "uid"));
    volume->available = is(tess_json_at(json, "status", "phase"), "Available");
    const char *handle = NULL;
    volume->driver = tess_strdup_optional(tess_disk_driver(spec, &handle));
    volume->handle = volume->driver ? tess_strdup(handle) : NULL;
    read_zones(labels, &volume->zones);
    if (read_terms(json, object, &volume->terms, err) < 0 ||
        read_node_affinity(tess_json_at(spec, "nodeAffinity", "required"), &object->reach, err) < 0)
        return tess_error_code(err);
    return read_size(tess_json_at(spec, "capacity", "storage"), "spec.capacity.storage", &object->bytes, err);
}

static int read_class(yyjson_val *json, struct tess_storage_object *object, struct tess_error *err)
{
    object->class.driver = tess_strdup_optional(tess_provisioner_driver(tess_json_text(json, "provisioner")));
    const char *mode = tess_json_text(json, "volumeBindingMode");
    object->class.waits = strcmp(mode, "WaitForFirstConsumer") == 0;
    if (*mode && !object->class.waits && strcmp(mode, "Immediate") != 0)
        return tess_fail(err, -EINVAL, "volumeBindingMode \"%.40s\" is not Immediate or WaitForFirstConsumer",
                         mode);
    struct tess_reach *reach = &object->reach;
    struct tess_json_scratch scratch;
    yyjson_arr_iter terms = yyjson_arr_iter_with(tess_json_at(json, "allowedTopologies"));
    for (yyjson_val *term; (term = yyjson_arr_iter_next(&terms)); drop_last_if_empty(reach)) {
        reach->limited = true;
        struct tess_selector *selector = TESS_APPEND(reach->terms, reach->term_count);
        yyjson_arr_iter demands = yyjson_arr_iter_with(tess_json_at(term, "matchLabelExpressions"));
        for (yyjson_val *demand; (demand = yyjson_arr_iter_next(&demands));) {
            struct tess_requirement *label =
                tess_selector_add(selector, tess_json_text(demand, "key"), TESS_OP_IN);
            yyjson_arr_iter values = yyjson_arr_iter_with(tess_json_at(demand, "values"));
            for (yyjson_val *value; (value = yyjson_arr_iter_next(&values));)
                tess_requirement_add_value(label, tess_label_text(value, &scratch));
        }
    }
    return 0;
}

static int read_csi_node(yyjson_val *json, struct tess_storage_object *object, struct tess_error *err)
{
    struct tess_json_scratch scratch;
    yyjson_arr_iter drivers = yyjson_arr_iter_with(tess_json_at(json, "spec", "drivers"));
    for (yyjson_val *driver; (driver = yyjson_arr_iter_next(&drivers));) {
        const char *text = tess_json_scalar(tess_json_at(driver, "allocatable", "count"), &scratch);
        int64_t count = 0;
        if (text && tess_integer_parse(text, &count) < 0)
            return tess_fail(err, -EINVAL,
                             "allocatable.count must be a whole number from 0 up, not \"%.80s\"", text);
        if (text)
            *TESS_APPEND(object->csi_node.limits, object->csi_node.limit_count) =
                (struct tess_attach_limit){ tess_strdup(tess_json_text(driver, "name")), count };
    }
    return 0;
}

static int read_csi_driver(yyjson_val *json, struct tess_storage_object *object,
                           TESS_UNUSED struct tess_error *err)
{
    object->tracks_capacity = is(tess_json_at(json, "spec", "storageCapacity"), "true");
    return 0;
}

/* With no topology it serves no node; with an empty one, all. */
static int read_capacity(yyjson_val *json, struct tess_storage_object *object, struct tess_error *err)
{
    tess_replace(&object->class_name, tess_json_text(json, "storageClassName"));
    object->bytes = -1;
    struct tess_reach *reach = &object->reach;
    reach->limited = true;
    yyjson_val *topology = tess_json_at(json, "nodeTopology");
    if (yyjson_is_obj(topology) &&
        read_label_selector(topology, TESS_APPEND(reach->terms, reach->term_count), err) < 0)
        return tess_wrap(err, "nodeTopology");
    if (read_size(tess_json_at(json, "capacity"), "capacity", &object->bytes, err) < 0)
        return tess_error_code(err);
    return read_size(tess_json_at(json, "maximumVolumeSize"), "maximumVolumeSize", &object->bytes, err);
}

static const struct {
    struct tess_storage_names names;
    int (*read)(yyjson_val *json, struct tess_storage_object *object, struct tess_error *err);
} kinds[] = {
    [TESS_CLAIM] = { { "PersistentVolumeClaim", "/api/v1/persistentvolumeclaims" }, read_claim },
    [TESS_VOLUME] = { { "PersistentVolume", "/api/v1/persistentvolumes" }, read_volume },
    [TESS_STORAGE_CLASS] = { { "StorageClass", STORAGE_API "storageclasses" }, read_class },
    [TESS_CSI_NODE] = { { "CSINode", STORAGE_API "csinodes" }, read_csi_node },
    [TESS_CSI_DRIVER] = { { "CSIDriver", STORAGE_API "csidrivers" }, read_csi_driver },
    [TESS_CSI_CAPACITY] = { { "CSIStorageCapacity", STORAGE_API "csistoragecapacities" }, read_capacity },
};

struct tess_storage_names tess_storage_names(enum tess_storage_kind kind)
{
    return kinds[kind].names;
}

int tess_storage_object_read(enum tess_storage_kind kind, yyjson_val *json, const char *namespace,
                             struct tess_storage_object **object, struct tess_error *err)
{
    yyjson_val *metadata = tess_json_at(json, "metadata");
    tess_autofree char *own_namespace = text_or_null(tess_json_at(metadata, "namespace"));
    struct tess_json_scratch scratch;
    const char *name = tess_label_text(tess_json_at(metadata, "name"), &scratch);
    struct tess_storage_object *read = TESS_NEW(struct tess_storage_object);
    read->kind = kind;
    read->key = kind == TESS_CLAIM || kind == TESS_CSI_CAPACITY
                    ? tess_format("%s/%s", own_namespace ? own_namespace : namespace, name)
                    : tess_strdup(name);
    read->uid = tess_strdup(tess_json_text(metadata, "uid"));
    read->version = tess_strdup(tess_json_text(metadata, "resourceVersion"));
    read->class_name = tess_strdup("");
    read->deleting = *tess_json_text(metadata, "deletionTimestamp");
    if (kinds[kind].read(json, read, err) < 0) {
        tess_storage_object_free(read);
        return tess_error_code(err);
    }
    *object = read;
    return 0;
}
