/* driver.h: the real driver's functions, found when first needed in the libraries that the program has
 * loaded. The library never loads a driver itself.
 *
 *     cu_result result = REAL(cuMemAlloc_v2)(address, bytes);
 */
#pragma once

#include <stdatomic.h>

#include "limit/cuda_abi.h"
#include "limit/nvml_abi.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and parameter lists */
#define CUDA_HOOK(symbol, name, since, per_thread, parameters) \
    CUDA_CALL(symbol, parameters)                              \
    __attribute__((visibility("default"))) cu_result symbol parameters;
#define NVML_HOOK(symbol, parameters) \
    NVML_CALL(symbol, parameters)     \
    __attribute__((visibility("default"))) ml_result symbol parameters;
#define CUDA_CALL(symbol, parameters) typedef cu_result tess_##symbol##_type parameters;
#define NVML_CALL(symbol, parameters) typedef ml_result tess_##symbol##_type parameters;
#include "limit/hooks.def"
/* NOLINTEND(bugprone-macro-parentheses) */

enum tess_function {
#define CUDA_HOOK(symbol, ...) TESS_##symbol,
#define CUDA_CALL CUDA_HOOK
#define NVML_HOOK CUDA_HOOK
#define NVML_CALL CUDA_HOOK
#include "limit/hooks.def"
    TESS_FUNCTIONS
};

/* The driver's address for the function; NULL if the driver is not loaded or lacks it. */
void *tess_driver_address(enum tess_function function);

/* For a function that the driver hands out through cuGetProcAddress but does not export. */
void tess_driver_adopt(enum tess_function function, void *address);

/* Never NULL: a function that is not there returns an error. */
void *tess_driver_find_callable(enum tess_function function);
extern void *_Atomic tess_driver_addresses[TESS_FUNCTIONS];

static inline void *tess_driver_callable(enum tess_function function)
{
    void *address = atomic_load(&tess_driver_addresses[function]);
    return address ? address : tess_driver_find_callable(function);
}
#define REAL(symbol) ((tess_##symbol##_type *)tess_driver_callable(TESS_##symbol))

/* glibc's own. */
typedef void *tess_dlsym_type(void *handle, const char *name);
tess_dlsym_type *tess_real_dlsym(void);

/* Sanitizers call dlsym() before they are ready, so what every such call passes through is left as it is. */
#define TESS_UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))
