#include "gpu/nvml.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/quantity.h"

#define LIBRARY "libnvidia-ml.so.1"

enum result {
    SUCCESS = 0,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    DRIVER_NOT_LOADED = 9,
    TIMEOUT = 10,
    LIBRARY_NOT_FOUND = 12,
    FUNCTION_NOT_FOUND = 13,
    GPU_IS_LOST = 15,
    VERSION_MISMATCH = 18,
    ARGUMENT_VERSION_MISMATCH = 25,
};

static const struct {
    enum result result;
    int code;
    const char *text;
} failures[] = {
    { INVALID_ARGUMENT, -EINVAL, "invalid argument" },
    { NOT_SUPPORTED, -ENOTSUP, "not supported by this GPU" },
    { NO_PERMISSION, -EACCES, "permission denied" },
    { DRIVER_NOT_LOADED, -ENODEV, "NVIDIA's driver is not loaded" },
    { TIMEOUT, -ETIMEDOUT, "timed out" },
    { LIBRARY_NOT_FOUND, -ENOENT, "NVIDIA's library is not installed" },
    { FUNCTION_NOT_FOUND, -ENOTSUP, "not supported by this driver" },
    { GPU_IS_LOST, -ENODEV, "the GPU has fallen off the bus" },
    { VERSION_MISMATCH, -ENODEV, "NVIDIA's library and kernel module are of different versions" },
    { ARGUMENT_VERSION_MISMATCH, -ENOTSUP, "not supported by this driver" },
};

struct device;

struct memory_v1 {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct tess_nvml {
    void *library;
    bool started;
    enum result (*init)(void);
    enum result (*shutdown)(void);
    enum result (*count)(unsigned *count);
    enum result (*device)(unsigned index, struct device **device);
    enum result (*uuid)(struct device *device, char *text, unsigned size);
    enum result (*name)(struct device *device, char *text, unsigned size);
    enum result (*memory_v1)(struct device *device, struct memory_v1 *memory);
    enum result (*memory_v2)(struct device *device, struct memory_v2 *memory);
};

static const struct function {
    const char *name;
    size_t offset;
    bool optional;
} functions[] = {
    { "nvmlInit_v2", offsetof(struct tess_nvml, init), false },
    { "nvmlShutdown", offsetof(struct tess_nvml, shutdown), false },
    { "nvmlDeviceGetCount_v2", offsetof(struct tess_nvml, count), false },
    { "nvmlDeviceGetHandleByIndex_v2", offsetof(struct tess_nvml, device), false },
    { "nvmlDeviceGetUUID", offsetof(struct tess_nvml, uuid), false },
    { "nvmlDeviceGetName", offsetof(struct tess_nvml, name), false },
    { "nvmlDeviceGetMemoryInfo", offsetof(struct tess_nvml, memory_v1), false },
    { "nvmlDeviceGetMemoryInfo_v2", offsetof(struct tess_nvml, memory_v2), true },
};

static int translate(enum result result, const char *action, struct tess_error *err)
{
    if (result == SUCCESS)
        return 0;
    for (size_t i = 0; i < TESS_COUNT(failures); i++)
        if (failures[i].result == result)
            return tess_fail(err, failures[i].code, "%s: %s", action, failures[i].text);
    return tess_fail(err, -EIO, "%s: NVML error %d", action, (int)result);
}

static int start(struct tess_nvml *nvml, struct tess_error *err)
{
    nvml->library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!nvml->library)
        return tess_fail(err, -ENOENT, "%s", dlerror());
    for (size_t i = 0; i < TESS_COUNT(functions); i++) {
        void *address = dlsym(nvml->library, functions[i].name);
        if (!address && !functions[i].optional)
            return tess_fail(err, -ENOTSUP, LIBRARY " has no %s", functions[i].name);
        memcpy((char *)nvml + functions[i].offset, &address, sizeof address);
    }
    int status = translate(nvml->init(), "starting NVML", err);
    nvml->started = status == 0;
    return status;
}

int tess_nvml_open(struct tess_nvml **nvml, struct tess_error *err)
{
    struct tess_nvml *made = TESS_NEW(struct tess_nvml);
    if (start(made, err) < 0) {
        tess_nvml_close(made);
        return tess_error_code(err);
    }
    *nvml = made;
    return 0;
}

void tess_nvml_close(struct tess_nvml *nvml)
{
    if (!nvml)
        return;
    if (nvml->started)
        nvml->shutdown();
    if (nvml->library)
        dlclose(nvml->library);
    free(nvml);
}

int tess_nvml_count_cards(struct tess_nvml *nvml, unsigned *count, struct tess_error *err)
{
    return translate(nvml->count(count), "counting GPUs", err);
}

static int read_memory(struct tess_nvml *nvml, struct device *device, struct tess_nvml_card *card,
                       struct tess_error *err)
{
    struct memory_v2 memory = { .version = 2U << 24 | sizeof memory };
    enum result result = nvml->memory_v2 ? nvml->memory_v2(device, &memory) : FUNCTION_NOT_FOUND;
    if (result == FUNCTION_NOT_FOUND || result == NOT_SUPPORTED || result == ARGUMENT_VERSION_MISMATCH) {
        struct memory_v1 old = { 0 };
        result = nvml->memory_v1(device, &old);
        memory = (struct memory_v2){ .total = old.total };
    }
    if (translate(result, "reading its memory size", err) < 0)
        return tess_error_code(err);
    if (memory.total > INT64_MAX || memory.reserved >= memory.total)
        return tess_fail(err, -ENOTSUP, "NVML gives it no usable memory size");
    card->total_bytes = (int64_t)memory.total;
    card->usable_mib = (int64_t)(memory.total - memory.reserved) / TESS_MIB;
    return 0;
}

int tess_nvml_read_card(struct tess_nvml *nvml, unsigned index, struct tess_nvml_card *card,
                        struct tess_error *err)
{
    struct device *device = NULL;
    struct tess_nvml_card found = { 0 };
    if (translate(nvml->device(index, &device), "opening it", err) < 0 ||
        translate(nvml->uuid(device, found.uuid, sizeof found.uuid - 1), "reading its UUID", err) < 0 ||
        translate(nvml->name(device, found.product, sizeof found.product - 1), "reading its name", err) < 0 ||
        read_memory(nvml, device, &found, err) < 0)
        return tess_wrap(err, "GPU %u", index);
    *card = found;
    return 0;
}
