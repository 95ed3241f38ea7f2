#include "limit/devices.h"

#include "limit/driver.h"

static struct tess_gpu *_Atomic by_ordinal[TESS_LIMIT_MAX_GPUS];

cu_result tess_place_of_device(cu_device device, struct tess_place *place)
{
    bool cacheable = device >= 0 && device < TESS_LIMIT_MAX_GPUS;
    *place =
        (struct tess_place){ .gpu = cacheable ? atomic_load(&by_ordinal[device]) : NULL, .device = device };
    if (place->gpu)
        return CU_OK;
    struct cu_uuid uuid; /* only the second form tells MIG instances apart */
    cu_result result = tess_driver_address(TESS_cuDeviceGetUuid_v2) ? REAL(cuDeviceGetUuid_v2)(&uuid, device)
                                                                    : REAL(cuDeviceGetUuid)(&uuid, device);
    if (result != CU_OK)
        return result;
    place->gpu = tess_gpu_by_uuid(&uuid);
    if (cacheable)
        atomic_store(&by_ordinal[device], place->gpu);
    return place->gpu ? CU_OK : CU_OUT_OF_MEMORY;
}

cu_result tess_place_of_thread(struct tess_place *place)
{
    cu_device device = 0;
    cu_result result = REAL(cuCtxGetDevice)(&device);
    if (result == CU_OK)
        result = tess_place_of_device(device, place);
    if (result == CU_OK)
        REAL(cuCtxGetCurrent)(&place->context);
    return result;
}

cu_result tess_place_of_stream(cu_handle stream, struct tess_place *place)
{
    cu_handle context = NULL, current = NULL;
    if ((uintptr_t)stream <= CU_STREAM_ID_PER_THREAD || !tess_driver_address(TESS_cuStreamGetCtx))
        return tess_place_of_thread(place);
    cu_result result = REAL(cuStreamGetCtx)(stream, &context);
    if (result != CU_OK)
        return result;
    REAL(cuCtxGetCurrent)(&current);
    if (context == current)
        return tess_place_of_thread(place);
    result = REAL(cuCtxPushCurrent_v2)(context);
    if (result != CU_OK)
        return result;
    result = tess_place_of_thread(place);
    REAL(cuCtxPopCurrent_v2)(&context);
    return result;
}

cu_handle tess_per_thread_stream(cu_handle stream)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's special streams are small numbers */
    return stream ? stream : (cu_handle)(uintptr_t)CU_STREAM_ID_PER_THREAD;
}

bool tess_stream_is_capturing(cu_handle stream)
{
    int status = CU_CAPTURE_NONE;
    return REAL(cuStreamIsCapturing)(stream, &status) == CU_OK && status != CU_CAPTURE_NONE;
}

/* A child may choose other visible devices before it starts CUDA. */
void tess_devices_after_fork(void)
{
    for (size_t i = 0; i < TESS_LIMIT_MAX_GPUS; i++)
        atomic_store(&by_ordinal[i], NULL);
}
