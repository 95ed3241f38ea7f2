/* Events: a point in a stream's work, or in a capture. */
#include "cuda/capture.h"
#include "cuda/context.h"
#include "cuda/pool.h"
#include "machine/physical.h"

struct sim_event {
    struct sim_object object;
    struct sim_progress point;
    uint64_t capture_id;       /* or 0 */
    struct sim_node_list ends; /* good while that capture lasts */
};

static void finish(void *object)
{
    const sim_event *event = object;
    free(event->ends.nodes);
}

static const struct sim_kind event_kind = { sizeof(sim_event), finish };

sim_result sim_cuda_event_create(sim_event **event, TESS_UNUSED unsigned flags)
{
    if (!event)
        return SIM_ERROR_INVALID_VALUE;
    *event = sim_object_new(&event_kind, sim_current());
    return SIM_SUCCESS;
}

sim_result sim_cuda_event_destroy(sim_event *event)
{
    return sim_handle_destroy(&event_kind, event);
}

sim_result sim_cuda_event_record(sim_event *event, sim_stream *stream)
{
    SIM_TRY(sim_object_find(&event_kind, event) ? sim_stream_use(&stream) : SIM_ERROR_INVALID_HANDLE);
    if (event->object.owner != stream->context)
        return SIM_ERROR_INVALID_HANDLE;
    event->point = sim_stream_progress(stream);
    stream->events_recorded++;
    event->capture_id = stream->capture ? stream->capture->id : 0;
    event->ends.count = 0;
    sim_node_list_add(&event->ends, stream->ends);
    return SIM_SUCCESS;
}

sim_result sim_cuda_event_query(sim_event *event)
{
    if (!sim_object_find(&event_kind, event))
        return SIM_ERROR_INVALID_HANDLE;
    struct sim_capture *capture = sim_capture_find(event->capture_id);
    if (capture)
        capture->spoiled = true;
    return capture ? SIM_ERROR_CAPTURED_EVENT : sim_capture_check_unsafe_call();
}

sim_result sim_cuda_event_synchronise(sim_event *event)
{
    SIM_TRY(sim_cuda_event_query(event));
    sim_physical_note_idle();
    sim_pools_synchronise(event->point);
    return SIM_SUCCESS;
}

sim_result sim_cuda_stream_wait(sim_stream *stream, sim_event *event, TESS_UNUSED unsigned flags)
{
    SIM_TRY(sim_object_find(&event_kind, event) ? sim_stream_use(&stream) : SIM_ERROR_INVALID_HANDLE);
    struct sim_capture *capture = sim_capture_find(event->capture_id);
    return capture ? sim_capture_join(capture, stream, event->ends) : SIM_SUCCESS;
}
