/* Each thread's stack of current contexts. */
#include "cuda/context.h"

#define STACK_DEPTH 256

static _Thread_local struct {
    unsigned depth;
    struct {
        sim_context *context;
        uint64_t id;
    } entries[STACK_DEPTH];
} stack;

sim_context *sim_current(void)
{
    if (stack.depth == 0)
        return NULL;
    sim_context *top = stack.entries[stack.depth - 1].context;
    return top->active && top->id == stack.entries[stack.depth - 1].id ? top : NULL;
}

sim_result sim_current_check(void)
{
    if (sim_current())
        return SIM_SUCCESS;
    return stack.depth ? SIM_ERROR_CONTEXT_IS_DESTROYED : SIM_ERROR_INVALID_CONTEXT;
}

sim_result sim_context_resolve(sim_context **context)
{
    if (!*context) {
        *context = sim_current();
        return *context ? SIM_SUCCESS : sim_current_check();
    }
    if (!sim_context_exists(*context))
        return SIM_ERROR_INVALID_CONTEXT;
    return (*context)->active ? SIM_SUCCESS : SIM_ERROR_CONTEXT_IS_DESTROYED;
}

sim_result sim_cuda_current_push(sim_context *context)
{
    if (!sim_context_exists(context))
        return context ? SIM_ERROR_INVALID_CONTEXT : SIM_ERROR_INVALID_VALUE;
    if (stack.depth == STACK_DEPTH)
        return SIM_ERROR_OUT_OF_MEMORY;
    stack.entries[stack.depth].context = context;
    stack.entries[stack.depth++].id = context->id;
    return SIM_SUCCESS;
}

sim_result sim_cuda_current_pop(sim_context **popped)
{
    if (stack.depth == 0)
        return SIM_ERROR_INVALID_CONTEXT;
    stack.depth--;
    if (popped)
        *popped = stack.entries[stack.depth].context;
    return SIM_SUCCESS;
}

sim_result sim_cuda_current_set(sim_context *context)
{
    if (context && !sim_context_exists(context))
        return SIM_ERROR_INVALID_CONTEXT;
    if (stack.depth > 0)
        stack.depth--;
    return context ? sim_cuda_current_push(context) : SIM_SUCCESS;
}

sim_result sim_cuda_current_get(sim_context **context)
{
    if (!context)
        return SIM_ERROR_INVALID_VALUE;
    *context = stack.depth ? stack.entries[stack.depth - 1].context : NULL;
    return SIM_SUCCESS;
}

sim_result sim_cuda_current_device(sim_device *device)
{
    return sim_cuda_context_device(device, NULL);
}

sim_result sim_cuda_current_synchronise(void)
{
    return sim_cuda_context_synchronise(NULL);
}
