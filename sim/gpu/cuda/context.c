/* The lives of primary, created and green contexts. */
#include "cuda/context.h"

#include "cuda/address.h"
#include "cuda/capture.h"
#include "cuda/pool.h"
#include "machine/physical.h"

struct sim_green {
    struct sim_object object;
    sim_context *context;
};

static const struct sim_kind green_kind = { sizeof(sim_green), NULL };

static sim_context primaries[SIM_MAX_CARDS];
static sim_context **others;
static size_t other_count;

bool sim_context_exists(const sim_context *handle)
{
    for (size_t i = 0; i < SIM_MAX_CARDS; i++)
        if (handle == &primaries[i])
            return primaries[i].id != 0;
    for (size_t i = 0; i < other_count; i++)
        if (handle == others[i])
            return others[i]->active;
    return false;
}

sim_context *sim_primary(sim_device device)
{
    sim_context *primary = &primaries[device];
    if (!primary->id)
        *primary = (sim_context){ .id = sim_next_id(), .origin = SIM_CONTEXT_PRIMARY, .device = device };
    return primary;
}

static sim_context *unused_context(sim_device device, unsigned flags)
{
    size_t at = 0;
    while (at < other_count && others[at]->active)
        at++;
    if (at == other_count)
        *TESS_APPEND(others, other_count) = TESS_NEW(sim_context);
    *others[at] = (sim_context){ .id = sim_next_id(), .device = device, .flags = flags, .references = 1 };
    return others[at];
}

static sim_result activate(sim_context *context)
{
    const uint64_t bytes = context->origin == SIM_CONTEXT_GREEN ? 0 : sim_described()->context_bytes;
    SIM_TRY(sim_physical_add_context(sim_device_card(context->device)));
    if (sim_device_take(context->device, bytes) != SIM_SUCCESS) {
        sim_physical_remove_context(sim_device_card(context->device));
        return SIM_ERROR_OUT_OF_MEMORY;
    }
    context->bytes = bytes;
    context->active = true;
    sim_limits_reset(context);
    return SIM_SUCCESS;
}

static void deactivate(sim_context *context)
{
    if (!context->active)
        return;
    sim_pools_complete((struct sim_progress){ .context = context });
    sim_ranges_end_owned_by(context);
    sim_objects_end_owned_by(context);
    sim_device_give(context->device, context->bytes);
    sim_physical_remove_context(sim_device_card(context->device));
    context->legacy_stream = NULL;
    context->active = false;
}

sim_result sim_cuda_primary_retain(sim_context **context, sim_device device)
{
    SIM_TRY(context ? sim_device_check(device) : SIM_ERROR_INVALID_VALUE);
    sim_context *primary = sim_primary(device);
    if (!primary->active)
        SIM_TRY(activate(primary));
    primary->references++;
    *context = primary;
    return SIM_SUCCESS;
}

sim_result sim_cuda_primary_release(sim_device device)
{
    SIM_TRY(sim_device_check(device));
    sim_context *primary = sim_primary(device);
    if (primary->references == 0)
        return SIM_ERROR_INVALID_CONTEXT;
    if (--primary->references == 0)
        deactivate(primary);
    return SIM_SUCCESS;
}

sim_result sim_cuda_primary_reset(sim_device device)
{
    SIM_TRY(sim_device_check(device));
    deactivate(sim_primary(device));
    return SIM_SUCCESS;
}

sim_result sim_cuda_primary_set_flags(sim_device device, unsigned flags)
{
    SIM_TRY(sim_device_check(device));
    sim_primary(device)->flags = flags;
    return SIM_SUCCESS;
}

sim_result sim_cuda_primary_state(sim_device device, unsigned *flags, int *active)
{
    SIM_TRY(flags && active ? sim_device_check(device) : SIM_ERROR_INVALID_VALUE);
    *flags = sim_primary(device)->flags;
    *active = sim_primary(device)->active;
    return SIM_SUCCESS;
}

sim_result sim_cuda_context_create(sim_context **context, unsigned flags, sim_device device)
{
    SIM_TRY(context ? sim_device_check(device) : SIM_ERROR_INVALID_VALUE);
    sim_context *created = unused_context(device, flags);
    SIM_TRY(activate(created));
    const sim_result result = sim_cuda_current_push(created);
    if (result == SIM_SUCCESS)
        *context = created;
    else
        deactivate(created);
    return result;
}

sim_result sim_cuda_context_create_v3(sim_context **context, void *affinities, int count, unsigned flags,
                                      sim_device device)
{
    if (count < 0 || (count > 0 && !affinities))
        return SIM_ERROR_INVALID_VALUE;
    return sim_cuda_context_create(context, flags, device);
}

sim_result sim_cuda_context_create_v4(sim_context **context, TESS_UNUSED void *parameters, unsigned flags,
                                      sim_device device)
{
    return sim_cuda_context_create(context, flags, device);
}

static void destroy(sim_context *context)
{
    if (context == sim_current())
        sim_cuda_current_pop(NULL);
    deactivate(context);
}

sim_result sim_cuda_context_destroy(sim_context *context)
{
    if (!context)
        return SIM_ERROR_INVALID_VALUE;
    if (!sim_context_exists(context) || context->origin != SIM_CONTEXT_CREATED)
        return SIM_ERROR_INVALID_CONTEXT;
    destroy(context);
    return SIM_SUCCESS;
}

sim_result sim_cuda_context_attach(sim_context **context, unsigned flags)
{
    if (!context || flags != 0)
        return SIM_ERROR_INVALID_VALUE;
    *context = sim_current();
    if ((*context)->origin == SIM_CONTEXT_CREATED)
        (*context)->references++;
    return SIM_SUCCESS;
}

sim_result sim_cuda_context_detach(sim_context *context)
{
    if (context != sim_current())
        return SIM_ERROR_INVALID_CONTEXT;
    if (context->origin == SIM_CONTEXT_CREATED && --context->references == 0)
        destroy(context);
    return SIM_SUCCESS;
}

sim_result sim_cuda_context_device(sim_device *device, sim_context *context)
{
    SIM_TRY(device ? sim_context_resolve(&context) : SIM_ERROR_INVALID_VALUE);
    *device = context->device;
    return SIM_SUCCESS;
}

sim_result sim_cuda_context_id(sim_context *context, unsigned long long *id)
{
    SIM_TRY(id ? sim_context_resolve(&context) : SIM_ERROR_INVALID_VALUE);
    *id = context->id;
    return SIM_SUCCESS;
}

sim_result sim_cuda_context_synchronise(sim_context *context)
{
    SIM_TRY(sim_context_resolve(&context));
    if (sim_captures_spoil(context, false))
        return SIM_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    sim_physical_note_idle();
    sim_pools_synchronise((struct sim_progress){ .context = context });
    return SIM_SUCCESS;
}

sim_result sim_cuda_resource_get(sim_device device, sim_device_resource *resource, int type)
{
    SIM_TRY(resource && type == SIM_DEV_RESOURCE_TYPE_SM ? sim_device_check(device)
                                                         : SIM_ERROR_INVALID_VALUE);
    *resource = (sim_device_resource){ .type = type, .sm_count = sim_sm_count() };
    return SIM_SUCCESS;
}

/* No work runs, so one description serves for any set of SMs. */
static char some_sms;

sim_result sim_cuda_resource_describe(void **description, sim_device_resource *resources, unsigned count)
{
    if (!description || !resources || count == 0)
        return SIM_ERROR_INVALID_VALUE;
    *description = &some_sms;
    return SIM_SUCCESS;
}

sim_result sim_cuda_green_create(sim_green **green, void *description, sim_device device, unsigned flags)
{
    if (!green || description != &some_sms || flags != SIM_GREEN_CTX_DEFAULT_STREAM)
        return SIM_ERROR_INVALID_VALUE;
    sim_context *primary = NULL;
    SIM_TRY(sim_cuda_primary_retain(&primary, device));
    sim_context *context = unused_context(device, flags);
    context->origin = SIM_CONTEXT_GREEN;
    *green = context->green = sim_object_new(&green_kind, context);
    (*green)->context = context;
    return activate(context);
}

sim_result sim_cuda_green_as_context(sim_context **context, sim_green *green)
{
    if (!context)
        return SIM_ERROR_INVALID_VALUE;
    if (!sim_object_find(&green_kind, green))
        return SIM_ERROR_INVALID_CONTEXT;
    *context = green->context;
    return SIM_SUCCESS;
}

sim_result sim_cuda_green_destroy(sim_green *green)
{
    sim_context *context = NULL;
    SIM_TRY(sim_cuda_green_as_context(&context, green));
    destroy(context);
    return sim_cuda_primary_release(context->device);
}
