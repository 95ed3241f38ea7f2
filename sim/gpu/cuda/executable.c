/* Executable graphs: what a graph does to memory, fixed when it is instantiated. */
#include "cuda/context.h"
#include "cuda/graph.h"
#include "machine/physical.h"

struct sim_executable {
    struct sim_object object;
    bool frees_on_launch;
    struct effect {
        struct sim_block *block;
        bool allocates; /* at some point */
        bool leaves_allocated;
    } * effects; /* one for each block */
    size_t count;
};

static void finish(void *object)
{
    sim_executable *executable = object;
    for (size_t i = 0; i < executable->count; i++)
        sim_block_release(executable->effects[i].block);
    free(executable->effects);
}

static const struct sim_kind executable_kind = { sizeof(sim_executable), finish };

static struct effect *effect_on(sim_executable *executable, struct sim_block *block)
{
    for (size_t i = executable->count; i-- > 0;)
        if (executable->effects[i].block == block)
            return &executable->effects[i];
    struct effect *effect = TESS_APPEND(executable->effects, executable->count);
    effect->block = block;
    block->references++;
    return effect;
}

static void add_effects(sim_executable *executable, const sim_graph *graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const sim_node *node = graph->nodes.nodes[i];
        if (node->parameters.type == SIM_GRAPH_NODE_TYPE_GRAPH)
            add_effects(executable, node->parameters.child.graph);
        if (!node->block)
            continue;
        struct effect *effect = effect_on(executable, node->block);
        effect->leaves_allocated = node->parameters.type == SIM_GRAPH_NODE_TYPE_MEM_ALLOC;
        effect->allocates |= effect->leaves_allocated;
    }
}

static bool is_instantiated(const sim_graph *graph)
{
    const sim_executable *latest = sim_object_find(&executable_kind, graph->executable);
    return latest && latest->object.id == graph->executable_id;
}

sim_result sim_cuda_instantiate(sim_executable **handle, sim_graph *graph, unsigned long long flags)
{
    if (!handle || !sim_graph_find(graph) || flags & SIM_GRAPH_INSTANTIATE_FLAG_UPLOAD)
        return SIM_ERROR_INVALID_VALUE;
    if (graph->has_memory_nodes && (graph->is_child || is_instantiated(graph)))
        return SIM_ERROR_NOT_SUPPORTED;
    sim_context *context = sim_current();
    sim_executable *executable = sim_object_new_holding(&executable_kind, context, context->device,
                                                        sim_described()->executable_graph_bytes);
    if (!executable)
        return SIM_ERROR_OUT_OF_MEMORY;
    executable->frees_on_launch = flags & SIM_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    add_effects(executable, graph);
    *handle = graph->executable = executable;
    graph->executable_id = executable->object.id;
    return SIM_SUCCESS;
}

sim_result sim_cuda_instantiate_with_log(sim_executable **handle, sim_graph *graph, sim_node **failed_node,
                                         char *log, size_t log_size)
{
    if (failed_node)
        *failed_node = NULL;
    if (log && log_size > 0)
        *log = '\0';
    return sim_cuda_instantiate(handle, graph, 0);
}

sim_result sim_cuda_instantiate_with_parameters(sim_executable **handle, sim_graph *graph,
                                                sim_instantiation *parameters)
{
    if (!handle || !parameters)
        return SIM_ERROR_INVALID_VALUE;
    parameters->failed_node = NULL;
    parameters->outcome = SIM_GRAPH_INSTANTIATE_ERROR;
    const uint64_t upload = parameters->flags & SIM_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    sim_executable *executable = NULL;
    SIM_TRY(sim_cuda_instantiate(&executable, graph, parameters->flags & ~upload));
    const sim_result result =
        upload ? sim_cuda_executable_upload(executable, parameters->upload_stream) : SIM_SUCCESS;
    if (result != SIM_SUCCESS) {
        sim_object_end(executable);
        return result;
    }
    parameters->outcome = SIM_GRAPH_INSTANTIATE_SUCCESS;
    *handle = executable;
    return SIM_SUCCESS;
}

sim_result sim_cuda_executable_destroy(sim_executable *executable)
{
    return sim_handle_destroy(&executable_kind, executable) == SIM_SUCCESS ? SIM_SUCCESS
                                                                           : SIM_ERROR_INVALID_VALUE;
}

static sim_result reserve(const sim_executable *executable)
{
    uint64_t needed[SIM_MAX_CARDS] = { 0 };
    for (size_t i = 0; i < executable->count; i++) {
        const struct sim_block *block = executable->effects[i].block;
        if (executable->effects[i].allocates && !block->allocated)
            needed[block->device] += block->size;
    }
    for (sim_device device = 0; device < SIM_MAX_CARDS; device++)
        if (needed[device] > 0)
            SIM_TRY(sim_graph_memory_reserve(device, needed[device]));
    return SIM_SUCCESS;
}

static sim_result check_use(const sim_executable *executable, sim_stream **stream)
{
    return sim_object_find(&executable_kind, executable) ? sim_stream_use_uncaptured(stream)
                                                         : SIM_ERROR_INVALID_VALUE;
}

sim_result sim_cuda_executable_upload(sim_executable *executable, sim_stream *stream)
{
    SIM_TRY(check_use(executable, &stream));
    return reserve(executable);
}

sim_result sim_cuda_executable_launch(sim_executable *executable, sim_stream *stream)
{
    SIM_TRY(check_use(executable, &stream));
    for (size_t i = 0; i < executable->count; i++) {
        const struct effect *effect = &executable->effects[i];
        if (effect->allocates ? effect->block->allocated && !executable->frees_on_launch
                              : !effect->block->allocated)
            return SIM_ERROR_INVALID_VALUE;
    }
    SIM_TRY(reserve(executable));
    for (size_t i = 0; i < executable->count; i++) {
        const struct effect *effect = &executable->effects[i];
        if (effect->leaves_allocated)
            sim_block_allocate(effect->block);
        else if (effect->block->allocated)
            sim_block_free(effect->block);
    }
    sim_physical_note_launch(sim_device_card(stream->context->device));
    return SIM_SUCCESS;
}
