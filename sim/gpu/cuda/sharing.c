/* Exports and imports. An import is a description of the original and takes no memory. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/context.h"
#include "cuda/pool.h"
#include "cuda/vmm.h"

enum share_kind {
    SHARED_LINEAR = 0x51c0de01, /* unlikely to be met by chance */
    SHARED_MEMORY,
    SHARED_POOL,
    SHARED_POOLED,
};

struct share {
    enum share_kind kind;
    pid_t exporter;
    uint64_t size;
    sim_memory_properties properties;
};
_Static_assert(sizeof(struct share) <= sizeof(sim_share_token), "a share travels in a token");

struct sim_external_memory {
    struct sim_object object;
    uint64_t size;
};

static const struct sim_kind external_kind = { sizeof(sim_external_memory), NULL };

static sim_result export_pointer(sim_share_token *token, sim_address address, enum sim_range_use use)
{
    const struct sim_range *range = sim_range_around(address);
    if (!token || !range || range->use != use)
        return SIM_ERROR_INVALID_VALUE;
    const struct share share = { .kind = use == SIM_RANGE_LINEAR ? SHARED_LINEAR : SHARED_POOLED,
                                 .exporter = getpid(),
                                 .size = range->size };
    *token = (sim_share_token){ 0 };
    memcpy(token, &share, sizeof share);
    return SIM_SUCCESS;
}

static sim_result read_token(const sim_share_token *token, enum share_kind kind, struct share *share)
{
    memcpy(share, token, sizeof *share);
    return share->kind == kind ? SIM_SUCCESS : SIM_ERROR_INVALID_VALUE;
}

static sim_result export_descriptor(void *descriptor, int type, const struct share *share)
{
    if (!descriptor || type != SIM_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
        !(share->properties.handle_types & type))
        return SIM_ERROR_INVALID_VALUE;
    const int fd = memfd_create("simulated GPU memory", MFD_CLOEXEC);
    if (fd < 0)
        return SIM_ERROR_OPERATING_SYSTEM;
    if (write(fd, share, sizeof *share) != sizeof *share) {
        close(fd);
        return SIM_ERROR_OPERATING_SYSTEM;
    }
    *(int *)descriptor = fd;
    return SIM_SUCCESS;
}

static sim_result read_descriptor(const void *descriptor, int type, enum share_kind kind, struct share *share)
{
    const bool valid = type == SIM_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
                       pread((int)(intptr_t)descriptor, share, sizeof *share, 0) == sizeof *share;
    return valid && share->kind == kind ? SIM_SUCCESS : SIM_ERROR_INVALID_VALUE;
}

static sim_result place_import(sim_address *address, uint64_t size, enum sim_range_use use)
{
    sim_context *context = sim_current();
    struct sim_range range = {
        .size = size, .owner = context, .use = use, .device = (int8_t)context->device
    };
    SIM_TRY(address ? sim_range_place(&range, SIM_64_BITS) : SIM_ERROR_INVALID_VALUE);
    *address = range.start;
    return SIM_SUCCESS;
}

sim_result sim_cuda_ipc_export(sim_share_token *token, sim_address address)
{
    return export_pointer(token, address, SIM_RANGE_LINEAR);
}

sim_result sim_cuda_ipc_open(sim_address *address, sim_share_token token, TESS_UNUSED unsigned flags)
{
    struct share share;
    SIM_TRY(read_token(&token, SHARED_LINEAR, &share));
    return share.exporter == getpid() ? SIM_ERROR_INVALID_CONTEXT
                                      : place_import(address, share.size, SIM_RANGE_IPC);
}

sim_result sim_cuda_ipc_close(sim_address address)
{
    struct sim_range *range = sim_range_at(address);
    if (!range || range->use != SIM_RANGE_IPC)
        return SIM_ERROR_INVALID_VALUE;
    sim_range_end(range);
    return SIM_SUCCESS;
}

sim_result sim_cuda_vmm_export(void *descriptor, sim_memory_handle handle, int type, unsigned long long flags)
{
    const struct sim_memory *memory = sim_memory_find(handle);
    if (!memory || flags != 0)
        return SIM_ERROR_INVALID_VALUE;
    const struct share share = { .kind = SHARED_MEMORY,
                                 .size = memory->size,
                                 .properties = memory->properties };
    return export_descriptor(descriptor, type, &share);
}

sim_result sim_cuda_vmm_import(sim_memory_handle *handle, void *descriptor, int type)
{
    struct share share;
    SIM_TRY(handle ? read_descriptor(descriptor, type, SHARED_MEMORY, &share) : SIM_ERROR_INVALID_VALUE);
    return sim_memory_new(handle, share.size, &share.properties, SIM_NO_DEVICE);
}

sim_result sim_cuda_pool_export(void *descriptor, sim_pool *pool, int type, unsigned long long flags)
{
    if (!sim_pool_find(pool) || flags != 0)
        return SIM_ERROR_INVALID_VALUE;
    const struct share share = { .kind = SHARED_POOL,
                                 .properties.handle_types = pool->properties.handle_types };
    return export_descriptor(descriptor, type, &share);
}

sim_result sim_cuda_pool_import(sim_pool **pool, void *descriptor, int type, unsigned long long flags)
{
    struct share share;
    SIM_TRY(pool && flags == 0 ? read_descriptor(descriptor, type, SHARED_POOL, &share)
                               : SIM_ERROR_INVALID_VALUE);
    *pool = sim_pool_new(&(sim_pool_properties){ .type = SIM_MEM_ALLOCATION_TYPE_PINNED }, 0);
    (*pool)->imported = true;
    return SIM_SUCCESS;
}

sim_result sim_cuda_pool_export_pointer(sim_share_token *token, sim_address address)
{
    return export_pointer(token, address, SIM_RANGE_POOLED);
}

sim_result sim_cuda_pool_import_pointer(sim_address *address, sim_pool *pool, sim_share_token *token)
{
    if (!address || !token || !sim_pool_find(pool) || !pool->imported)
        return SIM_ERROR_INVALID_VALUE;
    struct share share;
    SIM_TRY(read_token(token, SHARED_POOLED, &share));
    return sim_pool_allocate(pool, share.size, address);
}

sim_result sim_cuda_external_import(sim_external_memory **memory, const sim_external_source *source)
{
    if (!memory || !source || source->size == 0)
        return SIM_ERROR_INVALID_VALUE;
    *memory = sim_object_new(&external_kind, sim_current());
    (*memory)->size = source->size;
    return SIM_SUCCESS;
}

sim_result sim_cuda_external_map(sim_address *address, sim_external_memory *memory,
                                 const sim_external_range *range)
{
    if (!sim_object_find(&external_kind, memory))
        return SIM_ERROR_INVALID_HANDLE;
    if (!range || range->size == 0 || range->size > memory->size ||
        range->offset > memory->size - range->size)
        return SIM_ERROR_INVALID_VALUE;
    return place_import(address, range->size, SIM_RANGE_EXTERNAL);
}

sim_result sim_cuda_external_destroy(sim_external_memory *memory)
{
    return sim_handle_destroy(&external_kind, memory);
}
