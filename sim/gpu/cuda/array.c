/* Arrays and mipmapped arrays, and the memory that is mapped into sparse and deferred ones. */
#include "cuda/array_size.h"
#include "cuda/context.h"
#include "cuda/stream.h"
#include "cuda/vmm.h"

#define TILE_BYTES (UINT64_C(64) * 1024)
#define UNBACKED (SIM_ARRAY3D_SPARSE | SIM_ARRAY3D_DEFERRED_MAPPING)

struct sim_array {
    struct sim_object object;
    uint64_t size;
    unsigned flags;
    struct mapped_part {
        sim_array_mapping where;
        struct sim_memory *memory;
    } * parts;
    size_t part_count;
};

static void finish(void *object)
{
    sim_array *array = object;
    for (size_t i = 0; i < array->part_count; i++)
        sim_memory_unmapped(array->parts[i].memory);
    free(array->parts);
}

static const struct sim_kind array_kind = { sizeof(sim_array), finish };
static const struct sim_kind mipmap_kind = { sizeof(sim_array), finish };

static sim_result create(const struct sim_kind *kind, sim_array **handle, const sim_array3d_shape *shape,
                         unsigned levels)
{
    uint64_t size = 0;
    SIM_TRY(handle && shape ? sim_array_size(shape, levels, &size) : SIM_ERROR_INVALID_VALUE);
    sim_context *context = sim_current();
    sim_array *array =
        sim_object_new_holding(kind, context, context->device, shape->flags & UNBACKED ? 0 : size);
    if (!array)
        return SIM_ERROR_OUT_OF_MEMORY;
    array->size = size;
    array->flags = shape->flags;
    *handle = array;
    return SIM_SUCCESS;
}

sim_result sim_cuda_array3d_create(sim_array **array, const sim_array3d_shape *shape)
{
    return create(&array_kind, array, shape, 1);
}

sim_result sim_cuda_array3d_create_v1(sim_array **array, const sim_array3d_shape_v1 *shape)
{
    if (!shape)
        return SIM_ERROR_INVALID_VALUE;
    const sim_array3d_shape wide = { shape->width,  shape->height,   shape->depth,
                                     shape->format, shape->channels, shape->flags };
    return sim_cuda_array3d_create(array, &wide);
}

sim_result sim_cuda_array_create(sim_array **array, const sim_array_shape *shape)
{
    if (!shape)
        return SIM_ERROR_INVALID_VALUE;
    const sim_array3d_shape flat = { shape->width, shape->height, 0, shape->format, shape->channels, 0 };
    return sim_cuda_array3d_create(array, &flat);
}

sim_result sim_cuda_array_create_v1(sim_array **array, const sim_array_shape_v1 *shape)
{
    if (!shape)
        return SIM_ERROR_INVALID_VALUE;
    const sim_array_shape wide = { shape->width, shape->height, shape->format, shape->channels };
    return sim_cuda_array_create(array, &wide);
}

sim_result sim_cuda_mipmap_create(sim_array **array, const sim_array3d_shape *shape, unsigned levels)
{
    return create(&mipmap_kind, array, shape, levels);
}

sim_result sim_cuda_array_destroy(sim_array *array)
{
    return sim_handle_destroy(&array_kind, array);
}

sim_result sim_cuda_mipmap_destroy(sim_array *array)
{
    return sim_handle_destroy(&mipmap_kind, array);
}

static sim_result requirements(sim_array_needs *needs, const sim_array *array, sim_device device)
{
    SIM_TRY(sim_device_check(device));
    if (!needs || !array || !(array->flags & SIM_ARRAY3D_DEFERRED_MAPPING))
        return SIM_ERROR_INVALID_VALUE;
    *needs = (sim_array_needs){ .size = sim_round_up(array->size, TILE_BYTES), .alignment = TILE_BYTES };
    return SIM_SUCCESS;
}

sim_result sim_cuda_array_requirements(sim_array_needs *needs, sim_array *array, sim_device device)
{
    return requirements(needs, sim_object_find(&array_kind, array), device);
}

sim_result sim_cuda_mipmap_requirements(sim_array_needs *needs, sim_array *array, sim_device device)
{
    return requirements(needs, sim_object_find(&mipmap_kind, array), device);
}

static sim_result check_change(const sim_array_mapping *change)
{
    const struct sim_kind *kind =
        change->resource_type == SIM_RESOURCE_TYPE_ARRAY ? &array_kind : &mipmap_kind;
    if (!sim_object_find(kind, change->array))
        return SIM_ERROR_INVALID_HANDLE;
    if (!(change->array->flags & UNBACKED))
        return SIM_ERROR_INVALID_VALUE;
    if (change->operation == SIM_MEM_OPERATION_TYPE_UNMAP)
        return SIM_SUCCESS;
    const struct sim_memory *memory = sim_memory_find(change->handle);
    return change->operation == SIM_MEM_OPERATION_TYPE_MAP && memory && change->offset < memory->size &&
                   memory->properties.usage & SIM_MEM_CREATE_USAGE_TILE_POOL
               ? SIM_SUCCESS
               : SIM_ERROR_INVALID_VALUE;
}

static bool spans(uint64_t start, uint64_t size, uint64_t inner_start, uint64_t inner_size)
{
    return start <= inner_start && inner_start + inner_size <= start + size;
}

static bool replaces(const sim_array_mapping *change, const sim_array_mapping *old)
{
    if (change->array->flags & SIM_ARRAY3D_DEFERRED_MAPPING)
        return true;
    if (change->part_type != old->part_type)
        return false;
    if (change->part_type != 0)
        return change->part.tail.layer == old->part.tail.layer &&
               spans(change->part.tail.offset, change->part.tail.size, old->part.tail.offset,
                     old->part.tail.size);
    bool inside =
        change->part.box.level == old->part.box.level && change->part.box.layer == old->part.box.layer;
    for (size_t axis = 0; axis < 3; axis++)
        inside = inside && spans(change->part.box.start[axis], change->part.box.extent[axis],
                                 old->part.box.start[axis], old->part.box.extent[axis]);
    return inside;
}

/* A mapping lasts until one change covers all of it. */
static void apply(const sim_array_mapping *change)
{
    sim_array *array = change->array;
    for (size_t i = array->part_count; i-- > 0;) {
        if (replaces(change, &array->parts[i].where)) {
            sim_memory_unmapped(array->parts[i].memory);
            array->parts[i] = array->parts[--array->part_count];
        }
    }
    if (change->operation == SIM_MEM_OPERATION_TYPE_MAP) {
        struct sim_memory *memory = sim_memory_find(change->handle);
        memory->mappings++;
        *TESS_APPEND(array->parts, array->part_count) = (struct mapped_part){ *change, memory };
    }
}

sim_result sim_cuda_array_map(sim_array_mapping *changes, unsigned count, sim_stream *stream)
{
    SIM_TRY(changes ? sim_stream_use_uncaptured(&stream) : SIM_ERROR_INVALID_VALUE);
    for (unsigned i = 0; i < count; i++)
        SIM_TRY(check_change(&changes[i]));
    for (unsigned i = 0; i < count; i++)
        apply(&changes[i]);
    return SIM_SUCCESS;
}
