#include "cuda/object.h"

#include "base/map.h"

static struct tess_map objects;

void *sim_object_new(const struct sim_kind *kind, const void *owner)
{
    struct sim_object *object = tess_alloc(1, kind->size);
    *object =
        (struct sim_object){ .kind = kind, .owner = owner, .id = sim_next_id(), .device = SIM_NO_DEVICE };
    tess_map_put(&objects, &object, sizeof object, object);
    return object;
}

void *sim_object_new_holding(const struct sim_kind *kind, const void *owner, sim_device device,
                             uint64_t bytes)
{
    if (sim_device_take(device, bytes) != SIM_SUCCESS)
        return NULL;
    struct sim_object *object = sim_object_new(kind, owner);
    object->device = device;
    object->bytes = bytes;
    return object;
}

void *sim_object_find(const struct sim_kind *kind, const void *handle)
{
    struct sim_object *object = tess_map_get(&objects, &handle, sizeof handle);
    return object && object->kind == kind ? object : NULL;
}

void *sim_object_next(const struct sim_kind *kind, size_t *cursor)
{
    struct sim_object *object = NULL;
    do
        object = tess_map_next(&objects, cursor);
    while (object && object->kind != kind);
    return object;
}

void sim_object_end(void *object)
{
    const struct sim_object *header = object;
    tess_map_remove(&objects, &object, sizeof object);
    if (header->kind->finish)
        header->kind->finish(object);
    sim_device_give(header->device, header->bytes);
    free(object);
}

void sim_objects_end_owned_by(const void *owner)
{
    tess_autofree void **owned = NULL;
    size_t count = 0, cursor = 0;
    for (struct sim_object *each; (each = tess_map_next(&objects, &cursor));)
        if (each->owner == owner)
            *TESS_APPEND(owned, count) = each;
    for (size_t i = 0; i < count; i++)
        sim_object_end(owned[i]);
}

sim_result sim_handle_destroy(const struct sim_kind *kind, void *handle)
{
    if (!sim_object_find(kind, handle))
        return SIM_ERROR_INVALID_HANDLE;
    sim_object_end(handle);
    return SIM_SUCCESS;
}
