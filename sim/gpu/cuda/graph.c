#include "cuda/graph.h"

#include "cuda/address.h"
#include "cuda/capture.h"

static void finish_node(void *object)
{
    sim_node *node = object;
    if (node->block && node->block->freed_by == node)
        node->block->freed_by = NULL;
    if (node->block)
        sim_block_release(node->block);
    if (node->parameters.type == SIM_GRAPH_NODE_TYPE_GRAPH)
        sim_object_end(node->parameters.child.graph);
    free(node->after.nodes);
}

static void finish_graph(void *object)
{
    sim_graph *graph = object;
    for (size_t i = 0; i < graph->nodes.count; i++)
        sim_object_end(graph->nodes.nodes[i]);
    free(graph->nodes.nodes);
}

static const struct sim_kind node_kind = { sizeof(sim_node), finish_node };
static const struct sim_kind graph_kind = { sizeof(sim_graph), finish_graph };

sim_graph *sim_graph_find(const sim_graph *handle)
{
    return sim_object_find(&graph_kind, handle);
}

sim_result sim_cuda_graph_create(sim_graph **graph, unsigned flags)
{
    if (!graph || flags != 0)
        return SIM_ERROR_INVALID_VALUE;
    *graph = sim_object_new(&graph_kind, NULL);
    return SIM_SUCCESS;
}

sim_result sim_cuda_graph_destroy(sim_graph *graph)
{
    if (!sim_graph_find(graph) || graph->is_child)
        return SIM_ERROR_INVALID_VALUE;
    sim_object_end(graph);
    return SIM_SUCCESS;
}

static sim_node *append(sim_graph *graph, const sim_node_parameters *parameters, struct sim_block *block)
{
    sim_node *node = sim_object_new(&node_kind, graph);
    node->parameters = *parameters;
    node->block = block;
    if (block) {
        block->references++;
        graph->has_memory_nodes = true;
    }
    return *TESS_APPEND(graph->nodes.nodes, graph->nodes.count) = node;
}

/* The smallest block of at least that size whose free node is among `after` or their ancestors. */
static struct sim_block *reusable_block(const sim_graph *graph, struct sim_node_list after, sim_device device,
                                        uint64_t size)
{
    const uint64_t search = sim_next_id();
    struct sim_block *best = NULL;
    for (size_t i = 0; i < after.count; i++)
        after.nodes[i]->search = search;
    for (size_t at = graph->nodes.count; at-- > 0;) {
        const sim_node *node = graph->nodes.nodes[at];
        if (node->search != search)
            continue;
        for (size_t i = 0; i < node->after.count; i++)
            node->after.nodes[i]->search = search;
        struct sim_block *block = node->block;
        if (block && block->freed_by == node && block->device == device && block->size >= size &&
            (!best || block->size < best->size))
            best = block;
    }
    return best;
}

static sim_result prepare_allocation(const sim_graph *graph, struct sim_node_list after,
                                     sim_allocation_node *allocation, struct sim_block **block)
{
    const sim_device device = allocation->pool.location.id;
    if (allocation->bytes == 0 || allocation->pool.type != SIM_MEM_ALLOCATION_TYPE_PINNED ||
        allocation->pool.location.type != SIM_MEM_LOCATION_TYPE_DEVICE ||
        sim_device_check(device) != SIM_SUCCESS)
        return SIM_ERROR_INVALID_VALUE;
    *block = reusable_block(graph, after, device, allocation->bytes);
    if (!*block)
        SIM_TRY(sim_block_new(block, device, allocation->bytes));
    (*block)->graph_id = graph->object.id;
    (*block)->freed_by = NULL;
    allocation->address = (*block)->address;
    return SIM_SUCCESS;
}

/* An allocation is freed once in its own graph, or else in others. */
static sim_result prepare_free(const sim_graph *graph, sim_address address, struct sim_block **block)
{
    const struct sim_range *range = sim_range_at(address);
    if (!range || range->use != SIM_RANGE_GRAPH)
        return SIM_ERROR_INVALID_VALUE;
    *block = range->owner;
    const bool own = (*block)->graph_id == graph->object.id;
    if ((*block)->freed_by || (own && (*block)->freed_elsewhere))
        return SIM_ERROR_INVALID_VALUE;
    (*block)->freed_elsewhere = !own;
    return SIM_SUCCESS;
}

/* Dependencies only matter between memory nodes, and a graph that has those is never cloned. */
static sim_graph *clone_graph(const sim_graph *original)
{
    sim_graph *copy = sim_object_new(&graph_kind, NULL);
    copy->is_child = true;
    for (size_t i = 0; i < original->nodes.count; i++) {
        sim_node_parameters parameters = original->nodes.nodes[i]->parameters;
        if (parameters.type == SIM_GRAPH_NODE_TYPE_GRAPH)
            parameters.child.graph = clone_graph(parameters.child.graph);
        append(copy, &parameters, NULL);
    }
    return copy;
}

static sim_result prepare_child(sim_graph *graph, sim_node_parameters *parameters)
{
    sim_graph *child = sim_graph_find(parameters->child.graph);
    const bool moved = parameters->child.ownership == SIM_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    if (!child || child == graph || (moved && (child->is_child || graph->is_child)))
        return SIM_ERROR_INVALID_VALUE;
    if (!moved && child->has_memory_nodes)
        return SIM_ERROR_NOT_SUPPORTED;
    parameters->child.graph = moved ? child : clone_graph(child);
    parameters->child.graph->is_child = true;
    graph->has_memory_nodes |= child->has_memory_nodes;
    return SIM_SUCCESS;
}

static sim_result prepare(sim_graph *graph, struct sim_node_list after, sim_node_parameters *parameters,
                          struct sim_block **block)
{
    switch (parameters->type) {
    case SIM_GRAPH_NODE_TYPE_MEM_ALLOC:
        return graph->is_child ? SIM_ERROR_NOT_SUPPORTED
                               : prepare_allocation(graph, after, &parameters->allocation, block);
    case SIM_GRAPH_NODE_TYPE_MEM_FREE:
        return graph->is_child ? SIM_ERROR_NOT_SUPPORTED : prepare_free(graph, parameters->freed, block);
    case SIM_GRAPH_NODE_TYPE_GRAPH:
        return prepare_child(graph, parameters);
    default:
        return parameters->type >= 0 && parameters->type < SIM_GRAPH_NODE_TYPE_CONDITIONAL
                   ? SIM_SUCCESS
                   : SIM_ERROR_NOT_SUPPORTED;
    }
}

sim_result sim_cuda_graph_add_v1(sim_node **node, sim_graph *graph, sim_node *const *dependencies,
                                 size_t count, sim_node_parameters *parameters)
{
    if (!node || !parameters || !sim_graph_find(graph) || (count > 0 && !dependencies))
        return SIM_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        if (!sim_object_find(&node_kind, dependencies[i]) || dependencies[i]->object.owner != graph)
            return SIM_ERROR_INVALID_VALUE;
    const struct sim_node_list after = { (sim_node **)dependencies, count };
    sim_node_parameters kept = *parameters;
    struct sim_block *block = NULL;
    SIM_TRY(prepare(graph, after, &kept, &block));
    *node = append(graph, &kept, block);
    sim_node_list_add(&(*node)->after, after);
    if (block && kept.type == SIM_GRAPH_NODE_TYPE_MEM_ALLOC)
        parameters->allocation.address = block->address;
    else if (block && !block->freed_elsewhere)
        block->freed_by = *node;
    return SIM_SUCCESS;
}

sim_result sim_cuda_graph_add(sim_node **node, sim_graph *graph, sim_node *const *dependencies,
                              TESS_UNUSED const void *edges, size_t count, sim_node_parameters *parameters)
{
    return sim_cuda_graph_add_v1(node, graph, dependencies, count, parameters);
}

sim_result sim_cuda_graph_add_empty(sim_node **node, sim_graph *graph, sim_node *const *dependencies,
                                    size_t count)
{
    sim_node_parameters parameters = { .type = SIM_GRAPH_NODE_TYPE_EMPTY };
    return sim_cuda_graph_add_v1(node, graph, dependencies, count, &parameters);
}

sim_result sim_cuda_graph_add_child(sim_node **node, sim_graph *graph, sim_node *const *dependencies,
                                    size_t count, sim_graph *child)
{
    sim_node_parameters parameters = { .type = SIM_GRAPH_NODE_TYPE_GRAPH, .child.graph = child };
    return sim_cuda_graph_add_v1(node, graph, dependencies, count, &parameters);
}

sim_result sim_cuda_graph_add_allocation(sim_node **node, sim_graph *graph, sim_node *const *dependencies,
                                         size_t count, sim_allocation_node *allocation)
{
    if (!allocation)
        return SIM_ERROR_INVALID_VALUE;
    sim_node_parameters parameters = { .type = SIM_GRAPH_NODE_TYPE_MEM_ALLOC, .allocation = *allocation };
    SIM_TRY(sim_cuda_graph_add_v1(node, graph, dependencies, count, &parameters));
    allocation->address = parameters.allocation.address;
    return SIM_SUCCESS;
}

sim_result sim_cuda_graph_add_free(sim_node **node, sim_graph *graph, sim_node *const *dependencies,
                                   size_t count, sim_address address)
{
    sim_node_parameters parameters = { .type = SIM_GRAPH_NODE_TYPE_MEM_FREE, .freed = address };
    return sim_cuda_graph_add_v1(node, graph, dependencies, count, &parameters);
}

sim_result sim_cuda_graph_nodes(sim_graph *graph, sim_node **nodes, size_t *count)
{
    if (!count || !sim_graph_find(graph))
        return SIM_ERROR_INVALID_VALUE;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.nodes[i] : NULL;
    *count = nodes ? TESS_MIN(*count, graph->nodes.count) : graph->nodes.count;
    return SIM_SUCCESS;
}

sim_result sim_cuda_node_type(sim_node *node, int *type)
{
    if (!type || !sim_object_find(&node_kind, node))
        return SIM_ERROR_INVALID_VALUE;
    *type = node->parameters.type;
    return SIM_SUCCESS;
}

static sim_result check_query(const sim_node *node, int type, const void *answer)
{
    return answer && sim_object_find(&node_kind, node) && node->parameters.type == type
               ? SIM_SUCCESS
               : SIM_ERROR_INVALID_VALUE;
}

sim_result sim_cuda_node_child(sim_node *node, sim_graph **graph)
{
    SIM_TRY(check_query(node, SIM_GRAPH_NODE_TYPE_GRAPH, graph));
    *graph = node->parameters.child.graph;
    return SIM_SUCCESS;
}

sim_result sim_cuda_node_allocation(sim_node *node, sim_allocation_node *allocation)
{
    SIM_TRY(check_query(node, SIM_GRAPH_NODE_TYPE_MEM_ALLOC, allocation));
    *allocation = node->parameters.allocation;
    allocation->access = NULL; /* the caller's list was not kept */
    allocation->access_count = 0;
    return SIM_SUCCESS;
}

sim_result sim_cuda_node_freed(sim_node *node, sim_address *address)
{
    SIM_TRY(check_query(node, SIM_GRAPH_NODE_TYPE_MEM_FREE, address));
    *address = node->parameters.freed;
    return SIM_SUCCESS;
}
