/* NVML's start, its versions, and what it says of each card. */
#include "nvml/device.h"

#include <stdatomic.h>
#include <string.h>

#include "base/macros.h"
#include "machine/physical.h"

#define DRIVER_VERSION "595.45.04"

static atomic_uint users;

const char *nvmlErrorString(sim_nvml_result result)
{
#define RESULT_CASE(name, value, meaning) \
    case SIM_NVML_##name:                 \
        return (meaning);
    switch (result) {
        SIM_NVML_RESULTS(RESULT_CASE)
    }
    return "Unknown Error";
}

sim_nvml_result nvmlInitWithFlags(unsigned flags)
{
    const unsigned no_gpus_is_fine = 1;
    if (!sim_physical_open() || (sim_described()->card_count == 0 && !(flags & no_gpus_is_fine)))
        return SIM_NVML_ERROR_DRIVER_NOT_LOADED;
    users++;
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlInit_v2(void)
{
    return nvmlInitWithFlags(0);
}

sim_nvml_result nvmlInit(void)
{
    return nvmlInitWithFlags(0);
}

sim_nvml_result nvmlShutdown(void)
{
    unsigned seen = users;
    while (seen > 0 && !atomic_compare_exchange_weak(&users, &seen, seen - 1))
        ;
    return seen > 0 ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_UNINITIALIZED;
}

static sim_nvml_result check_call(bool arguments_are_valid)
{
    if (users == 0)
        return SIM_NVML_ERROR_UNINITIALIZED;
    return arguments_are_valid ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_INVALID_ARGUMENT;
}

sim_nvml_result sim_nvml_check(sim_nvml_device *device, const void *answer)
{
    const struct sim_description *machine = sim_described();
    bool known = false;
    for (unsigned card = 0; card < machine->card_count; card++)
        known |= device == &machine->cards[card];
    SIM_NVML_TRY(check_call(known));
    return answer ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_INVALID_ARGUMENT;
}

unsigned sim_nvml_card(sim_nvml_device *device)
{
    return (unsigned)(device - sim_described()->cards);
}

static sim_nvml_result copy_text(const char *text, char *out, unsigned size)
{
    if (strlen(text) >= size)
        return SIM_NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(out, text, strlen(text) + 1);
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    SIM_NVML_TRY(check_call(version != NULL));
    return copy_text(DRIVER_VERSION, version, size);
}

sim_nvml_result nvmlSystemGetNVMLVersion(char *version, unsigned size)
{
    return version ? copy_text("13." DRIVER_VERSION, version, size) : SIM_NVML_ERROR_INVALID_ARGUMENT;
}

sim_nvml_result nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    if (!version)
        return SIM_NVML_ERROR_INVALID_ARGUMENT;
    *version = (int)sim_described()->cuda_version;
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlSystemGetCudaDriverVersion(int *version)
{
    return nvmlSystemGetCudaDriverVersion_v2(version);
}

sim_nvml_result nvmlDeviceGetCount_v2(unsigned *count)
{
    SIM_NVML_TRY(check_call(count != NULL));
    *count = sim_described()->card_count;
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlDeviceGetCount(unsigned *count)
{
    return nvmlDeviceGetCount_v2(count);
}

sim_nvml_result nvmlDeviceGetHandleByIndex_v2(unsigned index, sim_nvml_device **device)
{
    SIM_NVML_TRY(check_call(device && index < sim_described()->card_count));
    *device = &sim_described()->cards[index];
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlDeviceGetHandleByIndex(unsigned index, sim_nvml_device **device)
{
    return nvmlDeviceGetHandleByIndex_v2(index, device);
}

sim_nvml_result nvmlDeviceGetHandleByUUID(const char *uuid, sim_nvml_device **device)
{
    SIM_NVML_TRY(check_call(uuid && device));
    for (unsigned card = 0; card < sim_described()->card_count; card++)
        if (strcmp(uuid, sim_described()->cards[card].uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(card, device);
    return SIM_NVML_ERROR_NOT_FOUND;
}

sim_nvml_result nvmlDeviceGetName(sim_nvml_device *device, char *name, unsigned size)
{
    SIM_NVML_TRY(sim_nvml_check(device, name));
    return copy_text(device->product, name, size);
}

sim_nvml_result nvmlDeviceGetUUID(sim_nvml_device *device, char *uuid, unsigned size)
{
    SIM_NVML_TRY(sim_nvml_check(device, uuid));
    return copy_text(device->uuid, uuid, size);
}

sim_nvml_result nvmlDeviceGetIndex(sim_nvml_device *device, unsigned *index)
{
    SIM_NVML_TRY(sim_nvml_check(device, index));
    *index = sim_nvml_card(device);
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlDeviceGetMinorNumber(sim_nvml_device *device, unsigned *minor)
{
    return nvmlDeviceGetIndex(device, minor);
}

sim_nvml_result nvmlDeviceIsMigDeviceHandle(sim_nvml_device *device, unsigned *is_mig)
{
    SIM_NVML_TRY(sim_nvml_check(device, is_mig));
    *is_mig = 0;
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlDeviceGetMigMode(sim_nvml_device *device, unsigned *current, unsigned *pending)
{
    SIM_NVML_TRY(sim_nvml_check(device, pending ? current : NULL));
    *current = *pending = 0;
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlDeviceGetMemoryInfo_v2(sim_nvml_device *device, sim_nvml_memory_v2 *memory)
{
    SIM_NVML_TRY(sim_nvml_check(device, memory));
    if (memory->version != SIM_NVML_MEMORY_V2)
        return SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (sim_described()->nvml_memory_unsupported)
        return SIM_NVML_ERROR_NOT_SUPPORTED;
    const uint64_t used = sim_physical_usage(sim_nvml_card(device)).used_bytes;
    memory->total = device->usable_bytes + device->reserved_bytes;
    memory->reserved = device->reserved_bytes;
    memory->used = TESS_MIN(used, device->usable_bytes);
    memory->free = device->usable_bytes - memory->used;
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlDeviceGetMemoryInfo(sim_nvml_device *device, sim_nvml_memory *memory)
{
    sim_nvml_memory_v2 full = { .version = SIM_NVML_MEMORY_V2 };
    SIM_NVML_TRY(sim_nvml_check(device, memory));
    SIM_NVML_TRY(nvmlDeviceGetMemoryInfo_v2(device, &full));
    *memory = (sim_nvml_memory){ .total = full.total, .free = full.free, .used = full.used + full.reserved };
    return SIM_NVML_SUCCESS;
}
