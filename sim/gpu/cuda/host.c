#include "cuda/host.h"

#include <sys/mman.h>

#include "cuda/context.h"
#include "cuda/object.h"

struct host_memory {
    struct sim_object object;
    void *start;
    size_t size;
    bool registered; /* the program's own memory */
};

static void finish(void *object)
{
    struct host_memory *memory = object;
    if (!memory->registered)
        munmap(memory->start, memory->size);
}

static const struct sim_kind host_kind = { sizeof(struct host_memory), finish };

static struct host_memory *overlapping(uintptr_t start, size_t size)
{
    size_t cursor = 0;
    for (struct host_memory *each; (each = sim_object_next(&host_kind, &cursor));)
        if (start - (uintptr_t)each->start < each->size || (uintptr_t)each->start - start < size)
            return each;
    return NULL;
}

bool sim_host_describe(sim_address address, struct sim_range *range)
{
    const struct host_memory *memory = overlapping(address, 1);
    if (memory)
        *range = (struct sim_range){ .start = (uintptr_t)memory->start,
                                     .size = memory->size,
                                     .owner = (void *)memory->object.owner,
                                     .device = SIM_NO_DEVICE };
    return memory != NULL;
}

static void record(void *start, size_t size, bool registered)
{
    struct host_memory *memory = sim_object_new(&host_kind, sim_current());
    memory->start = start;
    memory->size = size;
    memory->registered = registered;
}

static bool forget(void *start, bool registered)
{
    struct host_memory *memory = overlapping((uintptr_t)start, 1);
    if (!memory || memory->start != start || memory->registered != registered)
        return false;
    sim_object_end(memory);
    return true;
}

sim_result sim_cuda_host_allocate(void **pointer, size_t size)
{
    if (!pointer || size == 0)
        return SIM_ERROR_INVALID_VALUE;
    void *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return SIM_ERROR_OUT_OF_MEMORY;
    record(start, size, false);
    *pointer = start;
    return SIM_SUCCESS;
}

sim_result sim_cuda_host_allocate_v1(void **pointer, unsigned size)
{
    return sim_cuda_host_allocate(pointer, size);
}

sim_result sim_cuda_host_allocate_with_flags(void **pointer, size_t size, TESS_UNUSED unsigned flags)
{
    return sim_cuda_host_allocate(pointer, size);
}

sim_result sim_cuda_host_free(void *pointer)
{
    return !pointer || forget(pointer, false) ? SIM_SUCCESS : SIM_ERROR_INVALID_VALUE;
}

sim_result sim_cuda_host_register(void *pointer, size_t size, TESS_UNUSED unsigned flags)
{
    if (!pointer || size == 0)
        return SIM_ERROR_INVALID_VALUE;
    if (overlapping((uintptr_t)pointer, size))
        return SIM_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    record(pointer, size, true);
    return SIM_SUCCESS;
}

sim_result sim_cuda_host_unregister(void *pointer)
{
    return forget(pointer, true) ? SIM_SUCCESS : SIM_ERROR_HOST_MEMORY_NOT_REGISTERED;
}
