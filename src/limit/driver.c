#include "limit/driver.h"

#include <dlfcn.h>
#include <stdbool.h>

#include "base/macros.h"

/* The version of dlsym() that every glibc for the processor has. */
#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#error "the limit library supports x86-64 and arm64"
#endif

enum library {
    CUDA,
    NVML,
    LIBRARIES
};

static const struct {
    const char *symbol;
    enum library library;
} functions[] = {
#define CUDA_HOOK(symbol, ...) { #symbol, CUDA },
#define CUDA_CALL CUDA_HOOK
#define NVML_HOOK(symbol, ...) { #symbol, NVML },
#define NVML_CALL NVML_HOOK
#include "limit/hooks.def"
};

void *_Atomic tess_driver_addresses[TESS_FUNCTIONS];
static atomic_bool resolved[LIBRARIES];

TESS_UNINSTRUMENTED tess_dlsym_type *tess_real_dlsym(void)
{
    static void *_Atomic known;
    void *address = atomic_load(&known);
    if (!address) {
        address = dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
        atomic_store(&known, address);
    }
    return (tess_dlsym_type *)address;
}

void tess_driver_adopt(enum tess_function function, void *address)
{
    void *none = NULL;
    atomic_compare_exchange_strong(&tess_driver_addresses[function], &none, address);
}

/* All at once, so that the loader's lock is never needed later, under one of ours. Threads that race here do
 * the same work twice. Asking the driver's own handle, not RTLD_NEXT, also finds one that was opened
 * privately, and cannot loop through another interposer. The handle is kept, so the driver cannot be unloaded
 * under us. */
static void resolve(enum library library)
{
    static const char *const sonames[] = { [CUDA] = "libcuda.so.1", [NVML] = "libnvidia-ml.so.1" };
    void *handle = dlopen(sonames[library], RTLD_LAZY | RTLD_NOLOAD);
    for (enum tess_function i = 0; handle && i < TESS_FUNCTIONS; i++)
        if (functions[i].library == library)
            tess_driver_adopt(i, tess_real_dlsym()(handle, functions[i].symbol));
    dlerror(); /* older drivers lack some, and that is not the program's error */
    if (handle)
        atomic_store(&resolved[library], true);
}

void *tess_driver_address(enum tess_function function)
{
    if (!atomic_load(&resolved[functions[function].library]))
        resolve(functions[function].library);
    return atomic_load(&tess_driver_addresses[function]);
}

static cu_result cuda_lacks_it(void)
{
    return CU_NOT_SUPPORTED;
}

static ml_result nvml_lacks_it(void)
{
    return ML_FUNCTION_NOT_FOUND;
}

void *tess_driver_find_callable(enum tess_function function)
{
    void *address = tess_driver_address(function);
    if (address)
        return address;
    return functions[function].library == CUDA ? (void *)cuda_lacks_it : (void *)nvml_lacks_it;
}
