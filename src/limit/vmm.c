/* No lock is held across a call to the driver: unmapping waits for the GPU, which may be waiting for another
 * thread to map. A reference taken beforehand keeps the record alive instead. */
#include "limit/vmm.h"

#include <stdlib.h>

#include "limit/account.h"
#include "limit/devices.h"
#include "limit/driver.h"
#include "limit/fork.h"
#include "limit/holdings.h"
#include "limit/host.h"

struct tess_allocation {
    cu_allocation handle;
    struct tess_gpu *gpu;
    uint64_t bytes;
    size_t references; /* of every kind */
    size_t handles;    /* those of them that cuMemRelease() may end */
};

struct backing {
    uint64_t array;
    struct tess_allocation *allocation;
    struct backing *next;
};

static struct vmm {
    struct tess_lock lock; /* for the counts and the backings; taken before the books' */
    struct backing *backings;
} vmm;

/* A new reference, or NULL for an allocation that is not charged: on the host, or imported. */
static struct tess_allocation *refer_to(cu_allocation handle)
{
    tess_prepare_for_forks();
    TESS_LOCKED_SCOPE(&vmm.lock);
    struct tess_allocation *allocation = tess_books_get(TESS_VMM_HANDLE, handle).owner;
    if (allocation)
        allocation->references++;
    return allocation;
}

static void drop_locked(struct tess_allocation *allocation)
{
    if (--allocation->references > 0)
        return;
    /* The driver may already have used the handle's value for something new. */
    if (tess_books_get(TESS_VMM_HANDLE, allocation->handle).owner == allocation)
        tess_books_remove(TESS_VMM_HANDLE, allocation->handle);
    tess_give(allocation->gpu, allocation->bytes);
    free(allocation);
}

void tess_vmm_drop(struct tess_allocation *allocation)
{
    if (!allocation)
        return;
    TESS_LOCKED_SCOPE(&vmm.lock);
    drop_locked(allocation);
}

cu_result cuMemCreate(cu_allocation *allocation, size_t bytes, const struct cu_memory_kind *kind,
                      unsigned long long flags)
{
    if (!allocation || !kind || kind->location.type != CU_LOCATION_DEVICE || bytes == 0)
        return REAL(cuMemCreate)(allocation, bytes, kind, flags);
    struct tess_place place;
    cu_result result = tess_place_of_device(kind->location.id, &place);
    if (result != CU_OK)
        return result;
    struct tess_allocation *record = malloc(sizeof *record);
    if (!record || !tess_take(place.gpu, bytes)) {
        free(record);
        return CU_OUT_OF_MEMORY;
    }
    TESS_PATIENTLY(result, place.gpu, bytes, REAL(cuMemCreate)(allocation, bytes, kind, flags));
    *record = (struct tess_allocation){ result == CU_OK ? *allocation : 0, place.gpu, bytes, 1, 1 };
    TESS_LOCKED_SCOPE(&vmm.lock);
    if (result == CU_OK)
        tess_books_put((struct tess_record){ .key = *allocation, .thing = TESS_VMM_HANDLE, .owner = record });
    else
        drop_locked(record);
    return result;
}

cu_result cuMemRetainAllocationHandle(cu_allocation *allocation, void *address)
{
    cu_result result = REAL(cuMemRetainAllocationHandle)(allocation, address);
    struct tess_allocation *record = result == CU_OK ? refer_to(*allocation) : NULL;
    if (record) {
        TESS_LOCKED_SCOPE(&vmm.lock);
        record->handles++;
    }
    return result;
}

cu_result cuMemRelease(cu_allocation allocation)
{
    struct tess_allocation *record = refer_to(allocation);
    cu_result result = REAL(cuMemRelease)(allocation);
    if (!record)
        return result;
    TESS_LOCKED_SCOPE(&vmm.lock);
    if (result == CU_OK && record->handles > 0) {
        record->handles--;
        record->references--;
    }
    drop_locked(record);
    return result;
}

cu_result cuMemMap(cu_address address, size_t bytes, size_t offset, cu_allocation allocation,
                   unsigned long long flags)
{
    struct tess_record mapping = { address, TESS_MIN(bytes, TESS_MOST_BYTES), TESS_VMM_MAPPING, NULL,
                                   refer_to(allocation) };
    return tess_holding_begin(REAL(cuMemMap)(address, bytes, offset, allocation, flags), mapping);
}

struct range {
    cu_address start;
    size_t bytes;
};

static bool is_mapping_in(const struct tess_record *record, const void *argument)
{
    const struct range *range = argument;
    return record->thing == TESS_VMM_MAPPING && record->key >= range->start &&
           record->key - range->start < range->bytes;
}

/* Mappings usually lie end to end. Only a gap needs a search of all the books. */
static void remove_mappings(struct range range, struct tess_records *mappings)
{
    while (range.bytes > 0) {
        struct tess_record next = tess_books_remove(TESS_VMM_MAPPING, range.start);
        if (next.thing == TESS_NOTHING || next.bytes == 0 || !tess_records_add(mappings, next)) {
            tess_books_remove_all(is_mapping_in, &range, mappings);
            return;
        }
        range = (struct range){ range.start + next.bytes, range.bytes - TESS_MIN(range.bytes, next.bytes) };
    }
}

cu_result cuMemUnmap(cu_address address, size_t bytes)
{
    struct tess_records mappings = { 0 };
    remove_mappings((struct range){ address, bytes }, &mappings);
    cu_result result = REAL(cuMemUnmap)(address, bytes);
    for (size_t i = 0; i < mappings.count; i++)
        tess_holding_end(result, mappings.items[i]);
    free(mappings.items);
    return result;
}

/* An array keeps every allocation that has ever backed part of it. Following regions as they are unmapped
 * would be exact, but this errs only toward charging for longer. */
static void add_backing(uint64_t array, struct tess_allocation *allocation)
{
    TESS_LOCKED_SCOPE(&vmm.lock);
    for (const struct backing *known = vmm.backings; known; known = known->next) {
        if (known->array == array && known->allocation == allocation) {
            drop_locked(allocation);
            return;
        }
    }
    struct backing *backing = malloc(sizeof *backing);
    if (backing) {
        *backing = (struct backing){ array, allocation, vmm.backings };
        vmm.backings = backing;
    }
}

static cu_result note_backings(cu_result result, const struct cu_array_mapping *mappings, unsigned count)
{
    for (unsigned i = 0; result == CU_OK && i < count; i++) {
        struct tess_allocation *allocation =
            mappings[i].operation == CU_ARRAY_OPERATION_MAP ? refer_to(mappings[i].allocation) : NULL;
        if (allocation)
            add_backing((uintptr_t)mappings[i].array, allocation);
    }
    return result;
}

cu_result cuMemMapArrayAsync(struct cu_array_mapping *mappings, unsigned count, cu_handle stream)
{
    return note_backings(REAL(cuMemMapArrayAsync)(mappings, count, stream), mappings, count);
}

cu_result cuMemMapArrayAsync_ptsz(struct cu_array_mapping *mappings, unsigned count, cu_handle stream)
{
    return note_backings(REAL(cuMemMapArrayAsync_ptsz)(mappings, count, stream), mappings, count);
}

void tess_vmm_array_ended(uint64_t array)
{
    TESS_LOCKED_SCOPE(&vmm.lock);
    for (struct backing **link = &vmm.backings, *backing; (backing = *link);) {
        if (backing->array != array) {
            link = &backing->next;
            continue;
        }
        *link = backing->next;
        drop_locked(backing->allocation);
        free(backing);
    }
}

void tess_vmm_after_fork(void)
{
    vmm = (struct vmm){ 0 };
}
