/* CUDA's memory queries, which show the slice as if it were the card. */
#include <limits.h>

#include "limit/account.h"
#include "limit/devices.h"
#include "limit/driver.h"
#include "limit/host.h"

/* The figures are the driver's on the way in, and the program's on the way out. */
static cu_result shrink(const cu_device *device, size_t *available, size_t *total)
{
    struct tess_place place;
    struct tess_view view;
    cu_result result = device ? tess_place_of_device(*device, &place) : tess_place_of_thread(&place);
    if (result == CU_OK && tess_view(place.gpu, *total, *available, &view)) {
        *available = view.free;
        *total = view.total;
    }
    return result;
}

cu_result cuMemGetInfo_v2(size_t *available, size_t *total)
{
    size_t shown_available = 0, shown_total = 0;
    cu_result result =
        REAL(cuMemGetInfo_v2)(available ? &shown_available : NULL, total ? &shown_total : NULL);
    if (result == CU_OK && (!available || !total)) /* the driver lets one be left out, but we need both */
        result = REAL(cuMemGetInfo_v2)(&shown_available, &shown_total);
    if (result == CU_OK)
        result = shrink(NULL, &shown_available, &shown_total);
    if (result == CU_OK && available)
        *available = shown_available;
    if (result == CU_OK && total)
        *total = shown_total;
    return result;
}

cu_result cuMemGetInfo(unsigned *available, unsigned *total)
{
    size_t wide_available = 0, wide_total = 0;
    cu_result result = REAL(cuMemGetInfo)(available, total);
    if (result == CU_OK)
        result = cuMemGetInfo_v2(&wide_available, &wide_total);
    if (result == CU_OK && available)
        *available = (unsigned)TESS_MIN(wide_available, UINT_MAX);
    if (result == CU_OK && total)
        *total = (unsigned)TESS_MIN(wide_total, UINT_MAX);
    return result;
}

cu_result cuDeviceTotalMem_v2(size_t *total, cu_device device)
{
    size_t available = 0;
    cu_result result = REAL(cuDeviceTotalMem_v2)(total, device);
    return result == CU_OK ? shrink(&device, &available, total) : result;
}

cu_result cuDeviceTotalMem(unsigned *total, cu_device device)
{
    cu_result result = REAL(cuDeviceTotalMem)(total, device);
    if (result != CU_OK)
        return result;
    size_t available = 0, wide_total = *total;
    result = shrink(&device, &available, &wide_total);
    *total = (unsigned)wide_total;
    return result;
}
