#include "limit/code.h"

#include "limit/devices.h"
#include "limit/driver.h"

bool tess_wait_to_load(struct tess_wait *wait, cu_result result)
{
    struct tess_place place;
    return (result == CU_OUT_OF_MEMORY || wait->deadline) && tess_place_of_thread(&place) == CU_OK &&
           tess_wait_for_card(wait, place.gpu, wait->uncharged, result);
}

#define LOAD(call)                     \
    cu_result result = CU_OK;          \
    TESS_LOAD_PATIENTLY(result, call); \
    return result

cu_result cuModuleLoad(cu_handle *module, const char *path)
{
    LOAD(REAL(cuModuleLoad)(module, path));
}

cu_result cuModuleLoadData(cu_handle *module, const void *image)
{
    LOAD(REAL(cuModuleLoadData)(module, image));
}

cu_result cuModuleLoadDataEx(cu_handle *module, const void *image, unsigned count, int *options,
                             void **values)
{
    LOAD(REAL(cuModuleLoadDataEx)(module, image, count, options, values));
}

cu_result cuModuleLoadFatBinary(cu_handle *module, const void *image)
{
    LOAD(REAL(cuModuleLoadFatBinary)(module, image));
}

cu_result cuLibraryLoadData(cu_handle *library, const void *image, int *jit_options, void **jit_values,
                            unsigned jit_count, int *options, void **values, unsigned count)
{
    LOAD(REAL(cuLibraryLoadData)(library, image, jit_options, jit_values, jit_count, options, values, count));
}

cu_result cuLibraryLoadFromFile(cu_handle *library, const char *path, int *jit_options, void **jit_values,
                                unsigned jit_count, int *options, void **values, unsigned count)
{
    LOAD(REAL(cuLibraryLoadFromFile)(library, path, jit_options, jit_values, jit_count, options, values,
                                     count));
}

cu_result cuModuleGetFunction(cu_handle *function, cu_handle module, const char *name)
{
    LOAD(REAL(cuModuleGetFunction)(function, module, name));
}

cu_result cuLibraryGetModule(cu_handle *module, cu_handle library)
{
    LOAD(REAL(cuLibraryGetModule)(module, library));
}

cu_result cuKernelGetFunction(cu_handle *function, cu_handle kernel)
{
    LOAD(REAL(cuKernelGetFunction)(function, kernel));
}

cu_result cuFuncLoad(cu_handle function)
{
    LOAD(REAL(cuFuncLoad)(function));
}
