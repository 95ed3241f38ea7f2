#include "commands.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIB_SHIFT = 20,
    MULTIPROCESSOR_COUNT = 16,
    MAX_GPUS = 16,
    MAX_BLOCKS = 4096,
    NOT_POSSIBLE = -1,
    MEMORY_ATTACH_GLOBAL = 1,
};

static void *(*look_up)(void *library, const char *name) = dlsym;
static void *contexts[MAX_GPUS];
static void *kernels[MAX_GPUS];
static bool spinning[MAX_GPUS];
static struct block {
    uint64_t address;
    int gpu;
} blocks[MAX_BLOCKS];
static int block_count;

static void *find(const char *name)
{
    void *library = dlopen(name[0] == 'n' ? "libnvidia-ml.so.1" : "libcuda.so.1", RTLD_NOW);
    return library ? look_up(library, name) : NULL;
}

/* Calls a function of CUDA or NVML, whose parameters have these types. */
#define CALL(name, types, ...) (find(#name) ? ((int(*) types)find(#name))(__VA_ARGS__) : NOT_POSSIBLE)

#define TRY(call)          \
    do {                   \
        int code = (call); \
        if (code != 0)     \
            return code;   \
    } while (0)

static int use(int gpu)
{
    TRY(CALL(cuInit, (unsigned), 0));
    if (!contexts[gpu])
        TRY(CALL(cuDevicePrimaryCtxRetain, (void **, int), &contexts[gpu], gpu));
    return CALL(cuCtxSetCurrent, (void *), contexts[gpu]);
}

struct request {
    size_t amount;
    int gpu;
    FILE *reply;
};

static void report_gpu(FILE *reply, bool first, const char *uuid, uint64_t total, uint64_t free_bytes)
{
    fprintf(reply, "%s{\"uuid\":\"%s\",\"totalMiB\":%zu,\"freeMiB\":%zu}", first ? "" : ",", uuid,
            (size_t)(total >> MIB_SHIFT), (size_t)(free_bytes >> MIB_SHIFT));
}

static int report_cuda_gpus(FILE *reply)
{
    int count = 0;
    TRY(CALL(cuInit, (unsigned), 0));
    TRY(CALL(cuDeviceGetCount, (int *), &count));
    for (int gpu = 0; gpu < count && gpu < MAX_GPUS; gpu++) {
        unsigned char bytes[16];
        size_t free_bytes = 0, total = 0;
        TRY(use(gpu));
        TRY(CALL(cuDeviceGetUuid_v2, (void *, int), bytes, gpu));
        TRY(CALL(cuMemGetInfo_v2, (size_t *, size_t *), &free_bytes, &total));
        char uuid[48] = "GPU";
        for (int i = 0; i < 16; i++)
            snprintf(uuid + strlen(uuid), 4, "%s%02x", i % 2 == 0 && i != 2 && i <= 10 ? "-" : "", bytes[i]);
        report_gpu(reply, gpu == 0, uuid, total, free_bytes);
    }
    return 0;
}

static int report_nvml_gpus(FILE *reply)
{
    unsigned count = 0;
    TRY(CALL(nvmlInitWithFlags, (unsigned), 0));
    TRY(CALL(nvmlDeviceGetCount_v2, (unsigned *), &count));
    for (unsigned gpu = 0; gpu < count; gpu++) {
        void *device = NULL;
        char uuid[96];
        struct {
            uint64_t total, free, used;
        } memory = { 0 };
        TRY(CALL(nvmlDeviceGetHandleByIndex_v2, (unsigned, void **), gpu, &device));
        TRY(CALL(nvmlDeviceGetUUID, (void *, char *, unsigned), device, uuid, sizeof uuid));
        TRY(CALL(nvmlDeviceGetMemoryInfo, (void *, void *), device, &memory));
        report_gpu(reply, gpu == 0, uuid, memory.total, memory.free);
    }
    return 0;
}

static int list_with(int (*report)(FILE *reply), FILE *reply)
{
    fputs("\"gpus\":[", reply);
    int result = report(reply);
    fputs("],", reply);
    return result;
}

static int list_cuda(struct request request)
{
    return list_with(report_cuda_gpus, request.reply);
}

static int list_nvml(struct request request)
{
    return list_with(report_nvml_gpus, request.reply);
}

static int count_sms(struct request request)
{
    int count = 0;
    TRY(use(request.gpu));
    TRY(CALL(cuDeviceGetAttribute, (int *, int, int), &count, MULTIPROCESSOR_COUNT, request.gpu));
    fprintf(request.reply, "\"sms\":%d,", count);
    return 0;
}

static int allocate(struct request request, bool managed)
{
    if (block_count == MAX_BLOCKS)
        return NOT_POSSIBLE;
    TRY(use(request.gpu));
    uint64_t address = 0;
    size_t bytes = request.amount << MIB_SHIFT;
    TRY(managed
            ? CALL(cuMemAllocManaged, (uint64_t *, size_t, unsigned), &address, bytes, MEMORY_ATTACH_GLOBAL)
            : CALL(cuMemAlloc_v2, (uint64_t *, size_t), &address, bytes));
    blocks[block_count++] = (struct block){ address, request.gpu };
    return 0;
}

static int hold(struct request request)
{
    return allocate(request, false);
}

static int hold_managed(struct request request)
{
    return allocate(request, true);
}

static int free_blocks(struct request request)
{
    for (size_t freed = 0; block_count > 0 && (request.amount == 0 || freed < request.amount); freed++) {
        struct block newest = blocks[--block_count];
        TRY(use(newest.gpu));
        TRY(CALL(cuMemFree_v2, (uint64_t), newest.address));
    }
    return 0;
}

static int load_module(void **module)
{
    return CALL(cuModuleLoadData, (void **, const void *), module, "any bytes pass for code");
}

static int load(struct request request)
{
    void *module = NULL;
    TRY(use(request.gpu));
    for (size_t i = 0; i < request.amount; i++)
        TRY(load_module(&module));
    return 0;
}

static int launch(struct request request)
{
    void *module = NULL, **kernel = &kernels[request.gpu];
    TRY(use(request.gpu));
    if (!*kernel) {
        TRY(load_module(&module));
        TRY(CALL(cuModuleGetFunction, (void **, void *, const char *), kernel, module, "kernel"));
    }
    for (size_t i = 0; i < request.amount; i++)
        TRY(CALL(cuLaunchKernel,
                 (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
                  void *, void *),
                 *kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    return CALL(cuStreamSynchronize, (void *), NULL);
}

static int spin(struct request request)
{
    spinning[request.gpu] = request.amount != 0;
    return launch(request);
}

/* Asks the C library for its own dlsym(), which a preloaded one cannot answer for. */
static int dodge(struct request request)
{
    (void)request;
    void *loader = dlopen("libdl.so.2", RTLD_NOW);
    void *real = loader ? dlsym(loader, "dlsym") : NULL;
    if (!real)
        return NOT_POSSIBLE;
    look_up = real;
    return 0;
}

static const struct {
    const char *name;
    int (*run)(struct request request);
} commands[] = {
    { "gpus", list_cuda },   { "nvml", list_nvml }, { "hold", hold },     { "managed", hold_managed },
    { "free", free_blocks }, { "load", load },      { "launch", launch }, { "spin", spin },
    { "dodge", dodge },      { "sms", count_sms },
};

static int dispatch(const char *command, FILE *reply)
{
    size_t length = strcspn(command, " ");
    char *rest = NULL;
    unsigned long amount = strtoul(command + length, &rest, 10);
    unsigned long gpu = strtoul(rest, &rest, 10);
    if (*rest || amount > UINT32_MAX || gpu >= MAX_GPUS)
        return NOT_POSSIBLE;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strlen(commands[i].name) == length && strncmp(commands[i].name, command, length) == 0) {
            fprintf(reply, "\"command\":\"%s\",\"amount\":%lu,", commands[i].name, amount);
            return commands[i].run((struct request){ amount, (int)gpu, reply });
        }
    }
    return NOT_POSSIBLE;
}

int workload_run(const char *command, FILE *reply)
{
    fputc('{', reply);
    int result = dispatch(command, reply);
    fprintf(reply, "\"error\":%d}\n", result);
    fflush(reply);
    return result;
}

bool workload_is_spinning(void)
{
    return memchr(spinning, true, sizeof spinning) != NULL;
}

void workload_spin_once(void)
{
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        int result = spinning[gpu] ? launch((struct request){ .amount = 1, .gpu = gpu }) : 0;
        if (result != 0) {
            spinning[gpu] = false;
            printf("{\"command\":\"spin\",\"error\":%d}\n", result);
            fflush(stdout);
        }
    }
}
