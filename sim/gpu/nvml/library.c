/* NVML's start, and what it says of the system. */
#include "nvml/library.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "machine/holders.h"
#include "machine/physical.h"
#include "machine/switches.h"

static atomic_uint users;
static atomic_uint driver_loading;
static _Atomic uint32_t visible_cards;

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
    sim_switch_hang_while(SIM_SWITCH_NVML_HANGS);
    const unsigned loading = sim_driver_loading();
    if (!loading)
        return SIM_NVML_ERROR_DRIVER_NOT_LOADED;
    driver_loading = loading;
    visible_cards = sim_reachable_cards();
    sim_holders_mark(SIM_HOLDER_NVML, true);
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
    if (seen == 0)
        return SIM_NVML_ERROR_UNINITIALIZED;
    sim_switch_hang_while(SIM_SWITCH_NVML_HANGS);
    sim_holders_mark(SIM_HOLDER_NVML, false);
    return SIM_NVML_SUCCESS;
}

sim_nvml_result sim_nvml_enter(bool arguments_are_valid)
{
    if (users == 0)
        return SIM_NVML_ERROR_UNINITIALIZED;
    sim_switch_hang_while(SIM_SWITCH_NVML_HANGS);
    if (driver_loading != sim_driver_loading())
        return SIM_NVML_ERROR_DRIVER_NOT_LOADED;
    return arguments_are_valid ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_INVALID_ARGUMENT;
}

uint32_t sim_nvml_visible_cards(void)
{
    return visible_cards;
}

sim_nvml_result sim_nvml_copy_text(const char *text, char *out, unsigned size)
{
    if (strlen(text) >= size)
        return SIM_NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(out, text, strlen(text) + 1);
    return SIM_NVML_SUCCESS;
}

sim_nvml_result nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    SIM_NVML_TRY(sim_nvml_enter(version != NULL));
    const struct sim_driver_version driver = sim_driver_version();
    return sim_nvml_copy_text(driver.text, version, size);
}

sim_nvml_result nvmlSystemGetNVMLVersion(char *version, unsigned size)
{
    const struct sim_driver_version driver =
        sim_physical_open() ? sim_driver_version() : sim_described()->driver_version;
    tess_autofree char *text = tess_format("13.%s", driver.text);
    return version ? sim_nvml_copy_text(text, version, size) : SIM_NVML_ERROR_INVALID_ARGUMENT;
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

sim_nvml_result nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size)
{
    SIM_NVML_TRY(sim_nvml_enter(name && size > 0));
    struct tess_error err = { 0 };
    tess_autobuffer arguments = { 0 };
    tess_autofree char *path =
        tess_format("/proc/%u/cmdline", pid - (unsigned)sim_described()->nvml_pid_offset);
    if (tess_file_read(path, 8 * SIM_MIB, &arguments, &err) < 0 || arguments.length == 0)
        return SIM_NVML_ERROR_NOT_FOUND;
    snprintf(name, size, "%s", arguments.data);
    return SIM_NVML_SUCCESS;
}
