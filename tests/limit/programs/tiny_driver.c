/* The least that can pass for libcuda.so.1: one endless GPU, no shared state, no locks, and nothing from libc
 * but strcmp. For tests in which the simulated card's own work, locks or needs would get in the way. */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* its functions are found by name */

enum {
    INVALID_VALUE = 1,
    ALIGNMENT = 512,
};

static const size_t total_bytes = (size_t)1 << 40;
static char context;

int cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(char *uuid, int device)
{
    for (int i = 0; i < 16; i++)
        uuid[i] = (char)(device + i + 1);
    return 0;
}

/* The real driver calls a profiler back from inside its functions. */
static int (*callback)(size_t *, size_t *);

void tiny_call_back_on_retain(int (*function)(size_t *, size_t *))
{
    callback = function;
}

int cuDevicePrimaryCtxRetain(void **handle, int device)
{
    size_t first = 0, second = 0;
    if (callback)
        callback(&first, &second);
    *handle = &context;
    return device ? INVALID_VALUE : 0;
}

int cuCtxSetCurrent(const void *handle)
{
    return handle == &context ? 0 : INVALID_VALUE;
}

int cuCtxGetCurrent(void **handle)
{
    *handle = &context;
    return 0;
}

int cuCtxGetDevice(int *device)
{
    return cuDeviceGet(device, 0);
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
    *free_bytes = *total = total_bytes;
    return 0;
}

int cuDeviceTotalMem_v2(size_t *total, int device)
{
    *total = total_bytes;
    return device ? INVALID_VALUE : 0;
}

static int allocate(uint64_t *pointer, size_t bytes)
{
    static _Atomic uint64_t next = ALIGNMENT;
    *pointer = atomic_fetch_add(&next, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    return 0;
}

int cuMemAlloc_v2(uint64_t *pointer, size_t bytes)
{
    return allocate(pointer, bytes);
}

int cuArrayCreate_v2(uint64_t *array)
{
    return allocate(array, 1);
}

int cuMemFree_v2(uint64_t pointer)
{
    return pointer ? 0 : INVALID_VALUE;
}

/* Unlike NVIDIA's present drivers, this one gives an allocator at an address that it does not export. */
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
    (void)version, (void)flags;
    *function = strcmp(name, "cuMemAlloc") == 0         ? (void *)allocate
                : strcmp(name, "cuGetProcAddress") == 0 ? (void *)cuGetProcAddress_v2
                                                        : NULL;
    if (status)
        *status = *function == NULL;
    return 0;
}
