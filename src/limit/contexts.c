/* One lock is held across each of these calls, as the driver does itself. They are rare, and it keeps a new
 * context from being taken for one that had the same handle. It is let go while waiting for the card. */
#include "limit/contexts.h"

#include <stdlib.h>

#include "limit/account.h"
#include "limit/caches.h"
#include "limit/code.h"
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
    bool dormant; /* a primary context that has been reset, and is not charged until it is retained again */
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

/* One try at making a context, or at retaining a primary one. */
struct creation {
    enum kind kind;
    struct tess_place place;
    struct tess_wait wait;
    struct context *context;
    bool is_new;
    uint64_t charge;
};

static bool charge_for(struct creation *creation)
{
    struct context *known = creation->kind == PRIMARY ? primary_of(creation->place.device) : NULL;
    creation->is_new = !known;
    creation->context = known;
    creation->charge = creation->wait.uncharged = 0;
    if (known && !known->dormant)
        return true;
    tess_limits_refresh();
    creation->charge = creation->wait.uncharged = tess_limits_settings().context_bytes;
    if (!tess_take(creation->place.gpu, creation->charge))
        return false;
    if (!known)
        creation->context = calloc(1, sizeof *creation->context);
    if (!creation->context)
        tess_give(creation->place.gpu, creation->charge);
    return creation->context != NULL;
}

static cu_result finish(cu_result result, const struct creation *creation, cu_handle const *handle)
{
    struct context *context = creation->context;
    if (result != CU_OK) {
        tess_give(creation->place.gpu, creation->charge);
        if (creation->is_new)
            free(context);
        return result;
    }
    if (creation->is_new) {
        *context = (struct context){ .kind = creation->kind, .place = creation->place, .next = contexts };
        contexts = context;
    }
    context->users++;
    context->dormant = false;
    context->charge += creation->charge;
    if (context->kind == GREEN) {
        context->green = *handle;
        REAL(cuCtxFromGreenCtx)(&context->handle, context->green);
    } else {
        context->handle = *handle;
    }
    return result;
}

/* The body of each creating hook. */
#define CREATE_CONTEXT(kind_, handle, call)                                                      \
    struct creation creation = { .kind = (kind_) };                                              \
    cu_result result = tess_place_of_device(device, &creation.place);                            \
    if (result != CU_OK)                                                                         \
        return result;                                                                           \
    do {                                                                                         \
        TESS_LOCKED_SCOPE(contexts_lock());                                                      \
        result = charge_for(&creation) ? finish((call), &creation, (handle)) : CU_OUT_OF_MEMORY; \
    } while (tess_wait_for_card(&creation.wait, creation.place.gpu, creation.charge, result));   \
    return result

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

static bool primary_is_active(cu_device device)
{
    unsigned flags = 0;
    int active = 0;
    return REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CU_OK && active;
}

/* A green context keeps the primary one alive without being among its users. */
static void end_primary_if_unused(cu_device device)
{
    struct context *primary = primary_of(device);
    if (primary && primary->users == 0 && !primary_is_active(device))
        end(primary);
}

cu_result cuDevicePrimaryCtxRetain(cu_handle *context, cu_device device)
{
    CREATE_CONTEXT(PRIMARY, context, REAL(cuDevicePrimaryCtxRetain)(context, device));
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

/* Its users remain. */
static cu_result reset_primary(tess_cuDevicePrimaryCtxReset_type *real, cu_device device)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    cu_result result = real(device);
    struct context *primary = primary_of(device);
    if (result == CU_OK && primary)
        empty(primary);
    if (result == CU_OK && primary && !primary_is_active(device)) {
        tess_give(primary->place.gpu, primary->charge);
        primary->charge = 0;
        primary->dormant = true;
    }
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
    CREATE_CONTEXT(CREATED, context, REAL(cuCtxCreate)(context, flags, device));
}

cu_result cuCtxCreate_v2(cu_handle *context, unsigned flags, cu_device device)
{
    CREATE_CONTEXT(CREATED, context, REAL(cuCtxCreate_v2)(context, flags, device));
}

cu_result cuCtxCreate_v3(cu_handle *context, void *affinities, int affinity_count, unsigned flags,
                         cu_device device)
{
    CREATE_CONTEXT(CREATED, context,
                   REAL(cuCtxCreate_v3)(context, affinities, affinity_count, flags, device));
}

cu_result cuCtxCreate_v4(cu_handle *context, void *parameters, unsigned flags, cu_device device)
{
    CREATE_CONTEXT(CREATED, context, REAL(cuCtxCreate_v4)(context, parameters, flags, device));
}

cu_result cuGreenCtxCreate(cu_handle *green, cu_handle resources, cu_device device, unsigned flags)
{
    CREATE_CONTEXT(GREEN, green, REAL(cuGreenCtxCreate)(green, resources, device, flags));
}

static cu_result destroy(tess_cuCtxDestroy_type *real, cu_handle handle, bool only_if_last_user)
{
    TESS_LOCKED_SCOPE(contexts_lock());
    cu_result result = real(handle);
    struct context *context = result == CU_OK ? by_handle(handle) : NULL;
    if (result == CU_OK && !context && !only_if_last_user)
        tess_holdings_end_with(handle); /* made by a graphics interop call, which is not wrapped */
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
static cu_result set_limit(int limit, size_t value, struct tess_wait *wait)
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
    wait->uncharged = more;
    if (more > 0 && !tess_take(gpu, more))
        return CU_OUT_OF_MEMORY;
    cu_result result = REAL(cuCtxSetLimit)(limit, value);
    if (result == CU_OK)
        raised->charge = charge;
    tess_give(gpu, during - raised->charge);
    return result;
}

cu_result cuCtxSetLimit(int limit, size_t value)
{
    struct tess_wait wait = { 0 };
    cu_result result = CU_OK;
    do
        result = set_limit(limit, value, &wait);
    while (tess_wait_to_load(&wait, result));
    return result;
}

void tess_contexts_after_fork(void)
{
    lock = (struct tess_lock){ 0 };
    contexts = NULL;
}
