/* A libcuda.so.1 shaped like WSL's: it only loads the driver proper, and finds the same names there by dlsym.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* its functions are found by name */

typedef int any_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

static any_function *find(const char *name)
{
    return (any_function *)dlsym(dlopen(getenv("INNER_DRIVER"), RTLD_NOW), name);
}

#define FORWARD(name)                                                    \
    int name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e) \
    {                                                                    \
        return find(#name)(a, b, c, d, e);                               \
    }

FORWARD(cuInit)
FORWARD(cuDeviceGetCount)
FORWARD(cuDeviceGet)
FORWARD(cuDeviceGetUuid_v2)
FORWARD(cuDevicePrimaryCtxRetain)
FORWARD(cuCtxSetCurrent)
FORWARD(cuCtxGetCurrent)
FORWARD(cuCtxGetDevice)
FORWARD(cuMemGetInfo_v2)
FORWARD(cuDeviceTotalMem_v2)
FORWARD(cuMemAlloc_v2)
FORWARD(cuMemFree_v2)
FORWARD(cuGetProcAddress_v2)
