/* cuCtxSetLimit. The context's own cost covers each limit's starting value; any more is taken at once. */
#include <string.h>

#include "cuda/context.h"

static const size_t starting_values[SIM_LIMIT_COUNT] = { 1024, SIM_MIB, 8 * SIM_MIB, 2, 2048, 64, 0 };

void sim_limits_reset(sim_context *context)
{
    memcpy(context->limits, starting_values, sizeof context->limits);
}

static uint64_t cost(int limit, size_t value)
{
    if (limit > SIM_LIMIT_MALLOC_HEAP_SIZE || value <= starting_values[limit])
        return 0;
    const uint64_t threads = sim_sm_count() * sim_described()->threads_per_sm;
    return (value - starting_values[limit]) * (limit == SIM_LIMIT_STACK_SIZE ? threads : 1);
}

sim_result sim_cuda_limit_set(int limit, size_t value)
{
    if (limit < 0 || limit >= SIM_LIMIT_COUNT)
        return SIM_ERROR_UNSUPPORTED_LIMIT;
    if (limit == SIM_LIMIT_STACK_SIZE && value > SIM_MIB / 2)
        return SIM_ERROR_INVALID_VALUE;
    sim_context *context = sim_current();
    const uint64_t before = cost(limit, context->limits[limit]), after = cost(limit, value);
    if (after > before)
        SIM_TRY(sim_device_take(context->device, after - before));
    else
        sim_device_give(context->device, before - after);
    context->bytes += after - before;
    context->limits[limit] = value;
    return SIM_SUCCESS;
}

sim_result sim_cuda_limit_get(size_t *value, int limit)
{
    if (!value)
        return SIM_ERROR_INVALID_VALUE;
    if (limit < 0 || limit >= SIM_LIMIT_COUNT)
        return SIM_ERROR_UNSUPPORTED_LIMIT;
    *value = sim_current()->limits[limit];
    return SIM_SUCCESS;
}
