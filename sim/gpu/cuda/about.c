/* What the driver says about itself, even before cuInit. */
#include "cuda/driver.h"

#define RESULT_ROW(name, value, meaning) { SIM_##name, "CUDA_" #name, meaning },
static const struct {
    sim_result result;
    const char *name, *meaning;
} results[] = { SIM_CUDA_RESULTS(RESULT_ROW) };

static sim_result describe(sim_result result, bool by_name, const char **text)
{
    if (!text)
        return SIM_ERROR_INVALID_VALUE;
    *text = NULL;
    for (size_t i = 0; i < TESS_COUNT(results); i++)
        if (results[i].result == result)
            *text = by_name ? results[i].name : results[i].meaning;
    return *text ? SIM_SUCCESS : SIM_ERROR_INVALID_VALUE;
}

sim_result sim_cuda_error_name(sim_result result, const char **name)
{
    return describe(result, true, name);
}

sim_result sim_cuda_error_text(sim_result result, const char **text)
{
    return describe(result, false, text);
}

sim_result sim_cuda_driver_version(int *version)
{
    if (!version)
        return SIM_ERROR_INVALID_VALUE;
    *version = (int)sim_described()->cuda_version;
    return SIM_SUCCESS;
}

sim_result sim_cuda_export_table(const void **table, TESS_UNUSED const sim_uuid *id)
{
    if (table)
        *table = NULL;
    return SIM_ERROR_INVALID_VALUE;
}
