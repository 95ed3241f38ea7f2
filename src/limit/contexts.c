/* One lock is held across each of these calls, as the driver does itself. They are rare, and it keeps a new
 * context from being taken for one that had the same handle. */
#include "limit/contexts.h"

#include <stdlib.h>

#include "limit/account.h"
#include "limit/caches.h"
#include "limit/driver.h"
#include "limit/fork.h"
#include "limit/holdings.h"

enum {
    SIZED_LIMITS = CU_CONTEXT_HEAP + 1
};

enum kind {
    PRIMARY,
    CREATED,
    GREEN,
};

struct context {
    enum kind kind;
    cu_handle handle;
    cu_handle green; /* a green context's own handle */
    struct tess_place place;
    size_t users; /* retains, or attachments */
    uint64_t charge;
    struct raised_limit {
        bool seen;
        size_t initial;
        uint64_t charge;
    } limits[SIZED_LIMITS];
    struct context *next;
};

static struct tess_lock lock;
static struct context *contexts;

static struct tess_lock *contexts_lock(void)
{
    tess_prepare_for_forks();
    tess_driver_address(
        TESS_cuCtxGetDevice); /* finding the driver needs the loader's lock, so it comes first */
    return &lock;
}

static struct context *by_handle(cu_handle handle)
{
    struct context *context = contexts;
    while (context && (!handle || (context->handle != handle && context->green != handle)))
        context = context->next;
    return context;
}

static struct context *primary_of(cu_device device)
{
    struct context *context = contexts;
    while (context && (context->kind != PRIMARY || context->place.device != device))
        context = context->next;
    return context;
}

/* Charges for a context that is about to be made. */
static cu_result prepare(enum kind kind, cu_device device, struct context **prepared)
{
    struct context context = { .kind = kind, .users = 1 };
    cu_result result = tess_place_of_device(device, &context.place);
    if (result != CU_OK)
        return result;
    tess_limits_refresh();
    context.charge = tess_limits_settings().context_bytes;
    *prepared = malloc(sizeof context);
    if (!*prepared || !tess_take(context.place.gpu, context.charge)) {
        free(*prepared);
        return CU_OUT_OF_MEMORY;
    }
    **prepared = context;
    return CU_OK;
}

static cu_result finish(cu_result result, struct context *context, cu_handle const *handle)
{
    if (result != CU_OK) {
        tess_give(context->place.gpu, context->charge);
        free(context);
        return result;
    }
    if (context->kind == GREEN) {
        context->green = *handle;
        REAL(cuCtxFromGreenCtx)(&context->handle, context->green);
    } else {
        context->handle = *handle;
    }
    context->next = contexts;
    contexts = context;
    return result;
}

/* The body of each creating hook, with the lock held. */
#define CREATE_CONTEXT(kind, handle, call)                       \
    struct context *made = NULL;                                 \
    cu_result result = prepare((kind), device, &made);           \
    if (result != CU_OK)                                         \
        return result;                                           \
    TESS_PATIENTLY(result, made->place.gpu, made->charge, call); \
    return finish(result, made, (handle))

/* Everything in the context is gone, but for memory from pools and virtual memory management. */
static void empty(struct context *context)
{
    tess_holdings_end_with(context->handle);
    tess_caches_recount();
    for (size_t i = 0; i < SIZED_LIMITS; i++) {
        tess_give(context->place.gpu, context->limits[i].charge);
        context->limits[i] = (struct raised_limit){ 0 };
    }
}

static void end(struct context *context)
{
    empty(context);
    tess_give(context->place.gpu, context->charge);
    struct context **link = &contexts;
    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
    free(context);
}

/* A green context keeps the primary one alive without being among its users. */
static void end_primary_if_unused(cu_device device)
{
    struct context *primary = primary_of(device);
    unsigned flags = 0;
    int active = 0;
    if (primary && primary->users == 0 &&
        (REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active) != CU_OK || !active))
        end(primary);
}

cu_result cuDevicePrimaryCtxRetain(cu_handle *context, cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    struct context *primary = primary_of(device);
    if (!primary) {
        CREATE_CONTEXT(PRIMARY, context, REAL(cuDevicePrimaryCtxRetain)(context, device));
    }
    cu_result result = CU_OK; /* after a reset the driver makes it anew */
    TESS_PATIENTLY(result, primary->place.gpu, primary->charge,
                   REAL(cuDevicePrimaryCtxRetain)(context, device));
    if (result == CU_OK) {
        primary->users++;
        primary->handle = *context;
    }
    return result;
}

static cu_result release_primary(tess_cuDevicePrimaryCtxRelease_type *real, cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    cu_result result = real(device);
    struct context *primary = primary_of(device);
    if (result == CU_OK && primary && primary->users > 0)
        primary->users--;
    end_primary_if_unused(device);
    return result;
}

/* Its users remain, and may bring it back at any moment, so its own charge stays. */
static cu_result reset_primary(tess_cuDevicePrimaryCtxReset_type *real, cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    cu_result result = real(device);
    struct context *primary = primary_of(device);
    if (result == CU_OK && primary)
        empty(primary);
    end_primary_if_unused(device);
    return result;
}

cu_result cuDevicePrimaryCtxRelease(cu_device device)
{
    return release_primary(REAL(cuDevicePrimaryCtxRelease), device);
}

cu_result cuDevicePrimaryCtxRelease_v2(cu_device device)
{
    return release_primary(REAL(cuDevicePrimaryCtxRelease_v2), device);
}

cu_result cuDevicePrimaryCtxReset(cu_device device)
{
    return reset_primary(REAL(cuDevicePrimaryCtxReset), device);
}

cu_result cuDevicePrimaryCtxReset_v2(cu_device device)
{
    return reset_primary(REAL(cuDevicePrimaryCtxReset_v2), device);
}

cu_result cuCtxCreate(cu_handle *context, unsigned flags, cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    CREATE_CONTEXT(CREATED, context, REAL(cuCtxCreate)(context, flags, device));
}

cu_result cuCtxCreate_v2(cu_handle *context, unsigned flags, cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    CREATE_CONTEXT(CREATED, context, REAL(cuCtxCreate_v2)(context, flags, device));
}

cu_result cuCtxCreate_v3(cu_handle *context, void *affinities, int affinity_count, unsigned flags,
                         cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    CREATE_CONTEXT(CREATED, context,
                   REAL(cuCtxCreate_v3)(context, affinities, affinity_count, flags, device));
}

cu_result cuCtxCreate_v4(cu_handle *context, void *parameters, unsigned flags, cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    CREATE_CONTEXT(CREATED, context, REAL(cuCtxCreate_v4)(context, parameters, flags, device));
}

cu_result cuGreenCtxCreate(cu_handle *green, cu_handle resources, cu_device device, unsigned flags)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    CREATE_CONTEXT(GREEN, green, REAL(cuGreenCtxCreate)(green, resources, device, flags));
}

static cu_result destroy(tess_cuCtxDestroy_type *real, cu_handle handle, bool only_if_last_user)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    cu_result result = real(handle);
    struct context *context = result == CU_OK ? by_handle(handle) : NULL;
    if (!context || context->kind == PRIMARY || (only_if_last_user && --context->users > 0))
        return result;
    cu_device device = context->place.device;
    end(context);
    end_primary_if_unused(device);
    return result;
}

cu_result cuCtxDestroy(cu_handle context)
{
    return destroy(REAL(cuCtxDestroy), context, false);
}

cu_result cuCtxDestroy_v2(cu_handle context)
{
    return destroy(REAL(cuCtxDestroy_v2), context, false);
}

cu_result cuGreenCtxDestroy(cu_handle green)
{
    return destroy(REAL(cuGreenCtxDestroy), green, false);
}

cu_result cuCtxDetach(cu_handle context)
{
    return destroy(REAL(cuCtxDetach), context, true);
}

cu_result cuCtxAttach(cu_handle *context, unsigned flags)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    cu_result result = REAL(cuCtxAttach)(context, flags);
    struct context *attached = result == CU_OK ? by_handle(*context) : NULL;
    if (attached && attached->kind != PRIMARY)
        attached->users++;
    return result;
}

/* The stack's size is for each thread that the card can run at once. */
static uint64_t bytes_per_unit(int limit, cu_device device)
{
    int multiprocessors = 1, threads = 1;
    if (limit == CU_CONTEXT_STACK) {
        REAL(cuDeviceGetAttribute)(&multiprocessors, CU_ATTRIBUTE_MULTIPROCESSORS, device);
        REAL(cuDeviceGetAttribute)(&threads, CU_ATTRIBUTE_THREADS_PER_MULTIPROCESSOR, device);
    }
    return (uint64_t)multiprocessors * (uint64_t)threads;
}

/* What a limit is raised by, over the value that the context began with, is charged to the context. */
cu_result cuCtxSetLimit(int limit, size_t value)
{
    cu_handle current = NULL;
    REAL(cuCtxGetCurrent)(&current);
    TESS_LOCKED_SCOPE(contexts_lock());
    struct context *context = by_handle(current);
    if (!context || limit < 0 || limit >= SIZED_LIMITS)
        return REAL(cuCtxSetLimit)(limit, value);
    struct raised_limit *raised = &context->limits[limit];
    if (!raised->seen)
        REAL(cuCtxGetLimit)(&raised->initial, limit);
    raised->seen = true;
    struct tess_gpu *gpu = context->place.gpu;
    uint64_t charge =
        tess_times(value - TESS_MIN(value, raised->initial), bytes_per_unit(limit, context->place.device));
    uint64_t during = TESS_MAX(charge, raised->charge), more = during - raised->charge;
    if (more > 0 && !tess_take(gpu, more))
        return CU_OUT_OF_MEMORY;
    cu_result result = CU_OK;
    TESS_PATIENTLY(result, gpu, more, REAL(cuCtxSetLimit)(limit, value));
    if (result == CU_OK)
        raised->charge = charge;
    tess_give(gpu, during - raised->charge);
    return result;
}

void tess_contexts_after_fork(void)
{
    lock = (struct tess_lock){ 0 };
    contexts = NULL;
}
