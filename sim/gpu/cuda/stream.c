#include "cuda/stream.h"

#include "cuda/capture.h"
#include "cuda/context.h"
#include "cuda/pool.h"
#include "machine/physical.h"

static void finish(void *stream)
{
    sim_capture_leave(stream);
}

static const struct sim_kind stream_kind = { sizeof(sim_stream), finish };

static sim_stream *new_stream(sim_context *context, bool blocking)
{
    sim_stream *stream = sim_object_new(&stream_kind, context);
    stream->context = context;
    stream->blocking = blocking;
    return stream;
}

static sim_stream *own_stream(sim_context *context)
{
    static _Thread_local sim_stream *latest;
    const uint64_t thread = sim_thread_id();
    size_t cursor = 0;
    sim_stream *each = sim_object_find(&stream_kind, latest);
    while (!each || each->thread != thread || each->context != context) {
        each = sim_object_next(&stream_kind, &cursor);
        if (!each) {
            each = new_stream(context, true);
            each->thread = thread;
        }
    }
    return latest = each;
}

sim_result sim_stream_resolve(sim_stream **stream)
{
    if (*stream && *stream != SIM_STREAM_LEGACY && *stream != SIM_STREAM_PER_THREAD)
        return sim_object_find(&stream_kind, *stream) ? SIM_SUCCESS : SIM_ERROR_INVALID_HANDLE;
    SIM_TRY(sim_current_check());
    sim_context *context = sim_current();
    if (*stream == SIM_STREAM_PER_THREAD || (!*stream && sim_stream_zero_is_per_thread())) {
        *stream = own_stream(context);
        return SIM_SUCCESS;
    }
    if (!context->legacy_stream)
        context->legacy_stream = new_stream(context, false);
    *stream = context->legacy_stream;
    return SIM_SUCCESS;
}

sim_result sim_stream_use(sim_stream **stream)
{
    SIM_TRY(sim_stream_resolve(stream));
    const sim_context *context = (*stream)->context;
    if (*stream == context->legacy_stream && sim_captures_spoil(context, true))
        return SIM_ERROR_STREAM_CAPTURE_IMPLICIT;
    return (*stream)->capture && (*stream)->capture->spoiled ? SIM_ERROR_STREAM_CAPTURE_INVALIDATED
                                                             : SIM_SUCCESS;
}

sim_result sim_stream_use_uncaptured(sim_stream **stream)
{
    SIM_TRY(sim_stream_use(stream));
    if (!(*stream)->capture)
        return SIM_SUCCESS;
    (*stream)->capture->spoiled = true;
    return SIM_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

struct sim_progress sim_stream_progress(const sim_stream *stream)
{
    return (struct sim_progress){ stream->context, stream->object.id, stream->events_recorded };
}

static sim_result create(sim_stream **stream, sim_context *context, unsigned flags)
{
    if (!stream || flags > SIM_STREAM_NON_BLOCKING)
        return SIM_ERROR_INVALID_VALUE;
    *stream = new_stream(context, flags == 0);
    return SIM_SUCCESS;
}

sim_result sim_cuda_stream_create(sim_stream **stream, unsigned flags)
{
    return create(stream, sim_current(), flags);
}

sim_result sim_cuda_stream_create_with_priority(sim_stream **stream, unsigned flags, TESS_UNUSED int priority)
{
    return create(stream, sim_current(), flags);
}

sim_result sim_cuda_green_stream_create(sim_stream **stream, sim_green *green, unsigned flags,
                                        TESS_UNUSED int priority)
{
    sim_context *context = NULL;
    SIM_TRY(sim_cuda_green_as_context(&context, green));
    return flags == SIM_STREAM_NON_BLOCKING ? create(stream, context, flags) : SIM_ERROR_INVALID_VALUE;
}

sim_result sim_cuda_stream_destroy(sim_stream *stream)
{
    return sim_handle_destroy(&stream_kind, stream);
}

sim_result sim_cuda_stream_context(sim_stream *stream, sim_context **context)
{
    SIM_TRY(context ? sim_stream_resolve(&stream) : SIM_ERROR_INVALID_VALUE);
    *context = stream->context;
    return SIM_SUCCESS;
}

sim_result sim_cuda_stream_contexts(sim_stream *stream, sim_context **context, sim_green **green)
{
    SIM_TRY(sim_stream_resolve(&stream));
    if (context)
        *context = stream->context->green ? sim_primary(stream->context->device) : stream->context;
    if (green)
        *green = stream->context->green;
    return SIM_SUCCESS;
}

sim_result sim_cuda_stream_device(sim_stream *stream, sim_device *device)
{
    SIM_TRY(device ? sim_stream_resolve(&stream) : SIM_ERROR_INVALID_VALUE);
    *device = stream->context->device;
    return SIM_SUCCESS;
}

sim_result sim_cuda_stream_id(sim_stream *stream, unsigned long long *id)
{
    SIM_TRY(id ? sim_stream_resolve(&stream) : SIM_ERROR_INVALID_VALUE);
    *id = stream->object.id;
    return SIM_SUCCESS;
}

sim_result sim_cuda_stream_query(sim_stream *stream)
{
    return sim_stream_use_uncaptured(&stream);
}

sim_result sim_cuda_stream_synchronise(sim_stream *stream)
{
    SIM_TRY(sim_stream_use_uncaptured(&stream));
    sim_physical_note_idle();
    sim_pools_synchronise(sim_stream_progress(stream));
    return SIM_SUCCESS;
}
