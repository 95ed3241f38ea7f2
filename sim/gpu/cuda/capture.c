#include "cuda/capture.h"

#include "cuda/context.h"

static struct sim_capture *captures;
static _Thread_local int thread_mode = SIM_STREAM_CAPTURE_MODE_GLOBAL;

struct sim_capture *sim_capture_find(uint64_t id)
{
    struct sim_capture *each = captures;
    while (each && each->id != id)
        each = each->next;
    return each;
}

static bool forbids_unsafe_calls(const struct sim_capture *capture)
{
    if (thread_mode == SIM_STREAM_CAPTURE_MODE_RELAXED || capture->mode == SIM_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return capture->thread == sim_thread_id() ||
           (capture->mode == SIM_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == SIM_STREAM_CAPTURE_MODE_GLOBAL);
}

sim_result sim_capture_check_unsafe_call(void)
{
    sim_result result = SIM_SUCCESS;
    for (struct sim_capture *each = captures; each; each = each->next) {
        if (forbids_unsafe_calls(each)) {
            each->spoiled = true;
            result = SIM_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return result;
}

static bool involves(const struct sim_capture *capture, const sim_context *context,
                     bool blocking_streams_only)
{
    for (size_t i = 0; i < capture->stream_count; i++)
        if (capture->streams[i]->context == context &&
            (capture->streams[i]->blocking || !blocking_streams_only))
            return true;
    return false;
}

bool sim_captures_spoil(const sim_context *context, bool blocking_streams_only)
{
    bool any = false;
    for (struct sim_capture *each = captures; each; each = each->next)
        if (involves(each, context, blocking_streams_only))
            any = each->spoiled = true;
    return any;
}

void sim_node_list_add(struct sim_node_list *list, struct sim_node_list more)
{
    for (size_t i = 0; i < more.count; i++) {
        size_t at = 0;
        while (at < list->count && list->nodes[at] != more.nodes[i])
            at++;
        if (at == list->count)
            *TESS_APPEND(list->nodes, list->count) = more.nodes[i];
    }
}

sim_result sim_capture_join(struct sim_capture *capture, sim_stream *stream, struct sim_node_list after)
{
    if (stream == stream->context->legacy_stream) {
        capture->spoiled = true;
        return SIM_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    if (stream->capture && stream->capture != capture) {
        capture->spoiled = stream->capture->spoiled = true;
        return SIM_ERROR_STREAM_CAPTURE_MERGE;
    }
    if (!stream->capture)
        *TESS_APPEND(capture->streams, capture->stream_count) = stream;
    stream->capture = capture;
    sim_node_list_add(&stream->ends, after);
    return SIM_SUCCESS;
}

sim_result sim_capture_add(sim_stream *stream, sim_node_parameters *parameters)
{
    sim_node *node = NULL;
    SIM_TRY(sim_cuda_graph_add_v1(&node, stream->capture->graph, stream->ends.nodes, stream->ends.count,
                                  parameters));
    stream->ends.count = 0;
    *TESS_APPEND(stream->ends.nodes, stream->ends.count) = node;
    return SIM_SUCCESS;
}

static void release(sim_stream *stream)
{
    free(stream->ends.nodes);
    stream->ends = (struct sim_node_list){ 0 };
    stream->capture = NULL;
}

/* Gives the graph, or NULL if the capture was spoiled. */
static sim_graph *end(struct sim_capture *capture)
{
    struct sim_capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    for (size_t i = 0; i < capture->stream_count; i++)
        release(capture->streams[i]);
    sim_graph *graph = capture->spoiled ? NULL : capture->graph;
    if (!graph)
        sim_cuda_graph_destroy(capture->graph);
    free(capture->streams);
    free(capture);
    return graph;
}

void sim_capture_leave(sim_stream *stream)
{
    struct sim_capture *capture = stream->capture;
    if (!capture)
        return;
    if (capture->streams[0] == stream) {
        capture->spoiled = true;
        end(capture);
        return;
    }
    for (size_t i = 1; i < capture->stream_count; i++)
        if (capture->streams[i] == stream)
            capture->streams[i] = capture->streams[--capture->stream_count];
    release(stream);
}

static bool is_mode(int mode)
{
    return mode >= SIM_STREAM_CAPTURE_MODE_GLOBAL && mode <= SIM_STREAM_CAPTURE_MODE_RELAXED;
}

sim_result sim_cuda_capture_begin(sim_stream *stream, int mode)
{
    SIM_TRY(is_mode(mode) ? sim_stream_resolve(&stream) : SIM_ERROR_INVALID_VALUE);
    if (stream == stream->context->legacy_stream)
        return SIM_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return SIM_ERROR_ILLEGAL_STATE;
    struct sim_capture *capture = TESS_NEW(struct sim_capture);
    *capture = (struct sim_capture){
        .next = captures, .id = sim_next_id(), .thread = sim_thread_id(), .mode = mode
    };
    captures = capture;
    SIM_TRY(sim_cuda_graph_create(&capture->graph, 0));
    return sim_capture_join(capture, stream, (struct sim_node_list){ 0 });
}

sim_result sim_cuda_capture_begin_v1(sim_stream *stream)
{
    return sim_cuda_capture_begin(stream, SIM_STREAM_CAPTURE_MODE_GLOBAL);
}

sim_result sim_cuda_capture_end(sim_stream *stream, sim_graph **graph)
{
    SIM_TRY(graph ? sim_stream_resolve(&stream) : SIM_ERROR_INVALID_VALUE);
    struct sim_capture *capture = stream->capture;
    if (!capture)
        return SIM_ERROR_ILLEGAL_STATE;
    if (capture->streams[0] != stream)
        return SIM_ERROR_STREAM_CAPTURE_UNMATCHED;
    if (capture->mode != SIM_STREAM_CAPTURE_MODE_RELAXED && capture->thread != sim_thread_id())
        return SIM_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    *graph = end(capture);
    return *graph ? SIM_SUCCESS : SIM_ERROR_STREAM_CAPTURE_INVALIDATED;
}

sim_result sim_cuda_capture_status(sim_stream *stream, int *status)
{
    SIM_TRY(status ? sim_stream_resolve(&stream) : SIM_ERROR_INVALID_VALUE);
    if (stream == stream->context->legacy_stream)
        for (const struct sim_capture *each = captures; each; each = each->next)
            if (involves(each, stream->context, true))
                return SIM_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = !stream->capture           ? SIM_STREAM_CAPTURE_STATUS_NONE
              : stream->capture->spoiled ? SIM_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : SIM_STREAM_CAPTURE_STATUS_ACTIVE;
    return SIM_SUCCESS;
}

sim_result sim_cuda_capture_exchange_mode(int *mode)
{
    if (!mode || !is_mode(*mode))
        return SIM_ERROR_INVALID_VALUE;
    const int previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return SIM_SUCCESS;
}
