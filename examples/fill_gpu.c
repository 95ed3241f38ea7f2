/* fill-gpu NAME STEP_MIB: for each line of input, takes that much more GPU memory and says how it went.
 * It knows nothing of Tessera, and finds the driver as CUDA's runtime does. Try:
 *
 *     yes | head | build/tessera run --memory 4Gi -- build/examples/fill-gpu greedy 1024
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MIB_SHIFT = 20,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
};

static void *driver_function(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : NULL;
    if (!function) {
        fprintf(stderr, "fill-gpu: %s\n", dlerror());
        exit(1);
    }
    return function;
}

static void check(int result, const char *action)
{
    if (result != 0) {
        fprintf(stderr, "fill-gpu: cannot %s: CUDA error %d\n", action, result);
        exit(1);
    }
}

static void use_first_gpu(void)
{
    int (*init)(unsigned flags) = driver_function("cuInit");
    int (*retain_context)(void **context, int device) = driver_function("cuDevicePrimaryCtxRetain");
    int (*set_context)(void *context) = driver_function("cuCtxSetCurrent");
    void *context = NULL;
    check(init(0), "start the driver");
    check(retain_context(&context, 0), "make a context");
    check(set_context(context), "use the context");
}

static void take(const char *name, size_t mib)
{
    int (*allocate)(unsigned long long *address, size_t bytes) = driver_function("cuMemAlloc_v2");
    int (*get_info)(size_t * free_bytes, size_t * total_bytes) = driver_function("cuMemGetInfo_v2");
    unsigned long long address = 0;
    int result = allocate(&address, mib << MIB_SHIFT);
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        check(result, "allocate");
    size_t free_bytes = 0, total_bytes = 0;
    check(get_info(&free_bytes, &total_bytes), "ask what is free");
    printf("%-10s asks for %4zu MiB: %-14s sees %5zu of %5zu MiB free\n", name, mib,
           result ? "OUT OF MEMORY," : "granted,", free_bytes >> MIB_SHIFT, total_bytes >> MIB_SHIFT);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long mib = argc == 3 ? strtol(argv[2], &end, 10) : 0;
    if (mib <= 0 || mib > 1 << MIB_SHIFT || *end) {
        fputs("Usage: fill-gpu NAME STEP_MIB\n", stderr);
        return 2;
    }
    use_first_gpu();
    for (int character; (character = getchar()) != EOF;)
        if (character == '\n')
            take(argv[1], (size_t)mib);
    return 0;
}
