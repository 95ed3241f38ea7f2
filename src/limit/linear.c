/* Plain, pitched and managed memory, and every call that frees by address. */
#include "limit/account.h"
#include "limit/devices.h"
#include "limit/driver.h"
#include "limit/holdings.h"
#include "limit/host.h"

enum {
    USUAL_PITCH_ALIGNMENT = 512
};

static struct tess_record block(const struct tess_place *place, cu_address address, uint64_t bytes)
{
    return (struct tess_record){ address, bytes, TESS_MEMORY_BLOCK, place->gpu, place->context };
}

static cu_result charge_thread(uint64_t bytes, struct tess_place *place)
{
    cu_result result = tess_place_of_thread(place);
    return result != CU_OK || tess_take(place->gpu, bytes) ? result : CU_OUT_OF_MEMORY;
}

cu_result cuMemAlloc_v2(cu_address *address, size_t bytes)
{
    if (!address || bytes == 0)
        return REAL(cuMemAlloc_v2)(address, bytes);
    struct tess_place place;
    cu_result result = charge_thread(bytes, &place);
    if (result != CU_OK)
        return result;
    TESS_PATIENTLY(result, place.gpu, bytes, REAL(cuMemAlloc_v2)(address, bytes));
    return tess_holding_begin(result, block(&place, result == CU_OK ? *address : 0, bytes));
}

cu_result cuMemAlloc(unsigned *address, unsigned bytes)
{
    if (!address || bytes == 0)
        return REAL(cuMemAlloc)(address, bytes);
    struct tess_place place;
    cu_result result = charge_thread(bytes, &place);
    if (result != CU_OK)
        return result;
    TESS_PATIENTLY(result, place.gpu, bytes, REAL(cuMemAlloc)(address, bytes));
    return tess_holding_begin(result, block(&place, result == CU_OK ? *address : 0, bytes));
}

cu_result cuMemAllocManaged(cu_address *address, size_t bytes, unsigned flags)
{
    struct tess_place place;
    if (!address || bytes == 0)
        return REAL(cuMemAllocManaged)(address, bytes, flags);
    cu_result result = tess_place_of_thread(&place);
    if (result != CU_OK)
        return result;
    uint64_t charge = bytes;
    if (!tess_take_managed(place.gpu, &charge))
        return CU_OUT_OF_MEMORY;
    TESS_PATIENTLY(result, place.gpu, charge, REAL(cuMemAllocManaged)(address, bytes, flags));
    return tess_holding_begin(result, block(&place, result == CU_OK ? *address : 0, charge));
}

/* One call in either of its two forms. */
struct pitched {
    bool narrow; /* the first form, with 32-bit sizes */
    size_t width;
    unsigned element;
    cu_address address;
    size_t pitch;
};

static cu_result allocate_rows(struct pitched *call, size_t rows)
{
    if (!call->narrow)
        return REAL(cuMemAllocPitch_v2)(&call->address, &call->pitch, call->width, rows, call->element);
    unsigned address = 0, pitch = 0;
    cu_result result =
        REAL(cuMemAllocPitch)(&address, &pitch, (unsigned)call->width, (unsigned)rows, call->element);
    call->address = address;
    call->pitch = pitch;
    return result;
}

static cu_result free_rows(const struct pitched *call)
{
    return call->narrow ? REAL(cuMemFree)((unsigned)call->address) : REAL(cuMemFree_v2)(call->address);
}

/* The size is not known until the driver has chosen the pitch. So charge for the usual pitch; or, if that is
 * too much, learn the real one from a single row. */
static cu_result charge_rows(struct tess_gpu *gpu, struct pitched *call, size_t height, uint64_t *charge)
{
    uint64_t units = (call->width - 1) / USUAL_PITCH_ALIGNMENT + 1;
    *charge = tess_times(tess_times(units, USUAL_PITCH_ALIGNMENT), height);
    if (tess_try_take(gpu, *charge))
        return CU_OK;
    uint64_t least = tess_times(call->width, height);
    if (!tess_take(gpu, least))
        return CU_OUT_OF_MEMORY;
    cu_result result = CU_OK;
    TESS_PATIENTLY(result, gpu, least, allocate_rows(call, 1));
    if (result == CU_OK)
        free_rows(call);
    tess_give(gpu, least);
    *charge = tess_times(call->pitch, height);
    return result != CU_OK || tess_take(gpu, *charge) ? result : CU_OUT_OF_MEMORY;
}

static cu_result allocate_pitched(struct pitched *call, size_t height)
{
    struct tess_place place;
    uint64_t charge = 0;
    cu_result result = tess_place_of_thread(&place);
    if (result != CU_OK || (result = charge_rows(place.gpu, call, height, &charge)) != CU_OK)
        return result;
    TESS_PATIENTLY(result, place.gpu, charge, allocate_rows(call, height));
    uint64_t bytes = result == CU_OK ? tess_times(call->pitch, height) : charge;
    if (bytes > charge && !tess_take(place.gpu, bytes - charge)) {
        free_rows(call);
        tess_give(place.gpu, charge);
        return CU_OUT_OF_MEMORY;
    }
    tess_give(place.gpu, charge - TESS_MIN(bytes, charge));
    return tess_holding_begin(result, block(&place, call->address, bytes));
}

cu_result cuMemAllocPitch_v2(cu_address *address, size_t *pitch, size_t width, size_t height,
                             unsigned element)
{
    if (!address || !pitch || width == 0 || height == 0)
        return REAL(cuMemAllocPitch_v2)(address, pitch, width, height, element);
    struct pitched call = { .width = width, .element = element };
    cu_result result = allocate_pitched(&call, height);
    if (result == CU_OK) {
        *address = call.address;
        *pitch = call.pitch;
    }
    return result;
}

cu_result cuMemAllocPitch(unsigned *address, unsigned *pitch, unsigned width, unsigned height,
                          unsigned element)
{
    if (!address || !pitch || width == 0 || height == 0)
        return REAL(cuMemAllocPitch)(address, pitch, width, height, element);
    struct pitched call = { .narrow = true, .width = width, .element = element };
    cu_result result = allocate_pitched(&call, height);
    if (result == CU_OK) {
        *address = (unsigned)call.address;
        *pitch = (unsigned)call.pitch;
    }
    return result;
}

/* An address that is not in the books, such as a graph's or an imported one, is the driver's to judge. */

cu_result cuMemFree_v2(cu_address address)
{
    struct tess_record record = tess_books_remove(TESS_MEMORY_BLOCK, address);
    return tess_holding_end(REAL(cuMemFree_v2)(address), record);
}

cu_result cuMemFree(unsigned address)
{
    struct tess_record record = tess_books_remove(TESS_MEMORY_BLOCK, address);
    return tess_holding_end(REAL(cuMemFree)(address), record);
}

cu_result cuMemFreeAsync(cu_address address, cu_handle stream)
{
    struct tess_record record = tess_books_remove(TESS_MEMORY_BLOCK, address);
    return tess_holding_end(REAL(cuMemFreeAsync)(address, stream), record);
}

cu_result cuMemFreeAsync_ptsz(cu_address address, cu_handle stream)
{
    struct tess_record record = tess_books_remove(TESS_MEMORY_BLOCK, address);
    return tess_holding_end(REAL(cuMemFreeAsync_ptsz)(address, stream), record);
}
