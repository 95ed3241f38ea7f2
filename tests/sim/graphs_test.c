/* Graphs, their memory, and capture. */
#include "harness.h"

static sim_graph *new_graph(void)
{
    sim_graph *graph = NULL;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

/* Follows *last, if there is one, and becomes it. */
static sim_address add_allocation(sim_graph *graph, sim_node **last, size_t bytes)
{
    sim_node *after = *last;
    sim_allocation_node allocation = {
        .pool = { .type = SIM_MEM_ALLOCATION_TYPE_PINNED, .location = { SIM_MEM_LOCATION_TYPE_DEVICE, 0 } },
        .bytes = bytes,
    };
    OK(cuGraphAddMemAllocNode(last, graph, &after, after != NULL, &allocation));
    return allocation.address;
}

static sim_executable *instantiate(sim_graph *graph, unsigned flags)
{
    sim_executable *executable = NULL;
    OK(cuGraphInstantiateWithFlags(&executable, graph, flags));
    return executable;
}

static sim_stream *start_capture(int mode)
{
    sim_stream *stream = NULL;
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamBeginCapture_v2(stream, mode));
    return stream;
}

TEST(graph_memory_is_taken_at_launch_and_kept_until_it_is_freed_and_trimmed)
{
    sim_node *last = NULL;
    uint64_t reserved = 0;
    start_on(0);
    sim_graph *graph = new_graph();
    const sim_address address = add_allocation(graph, &last, 100 * MIB);
    sim_executable *executable = instantiate(graph, 0);
    CARD_HOLDS(0, 0);
    OK(cuGraphLaunch(executable, NULL));
    GIVES(cuGraphLaunch(executable, NULL), SIM_ERROR_INVALID_VALUE);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
    OK(cuDeviceGraphMemTrim(0));
    OK(cuMemFreeAsync(address, NULL));
    OK(cuDeviceGetGraphMemAttribute(0, SIM_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved));
    GIVES(reserved, 128 * MIB);
    CARD_HOLDS(0, 128 * MIB);
    OK(cuDeviceGraphMemTrim(0));
    CARD_HOLDS(0, 0);
}

TEST(only_a_node_after_the_free_reuses_an_address)
{
    sim_node *allocated = NULL, *freed = NULL, *apart = NULL;
    start_on(0);
    sim_graph *graph = new_graph();
    const sim_address first = add_allocation(graph, &allocated, 64 * MIB);
    OK(cuGraphAddMemFreeNode(&freed, graph, &allocated, 1, first));
    GIVES(cuGraphAddMemFreeNode(&apart, graph, &allocated, 1, first), SIM_ERROR_INVALID_VALUE);
    assert_int_not_equal(add_allocation(graph, &apart, 64 * MIB), first);
    GIVES(add_allocation(graph, &freed, 64 * MIB), first);
    sim_executable *executable = instantiate(graph, SIM_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphLaunch(executable, NULL));
    CARD_HOLDS(0, 128 * MIB);
}

TEST(a_graph_with_memory_is_instantiated_once_and_only_moved_into_a_parent)
{
    sim_node *last = NULL;
    sim_executable *executable = NULL;
    sim_instantiation upload = { .flags = SIM_GRAPH_INSTANTIATE_FLAG_UPLOAD };
    start_on(0);
    sim_graph *parent = new_graph(), *child = new_graph();
    add_allocation(child, &last, 32 * MIB);
    GIVES(cuGraphAddChildGraphNode(&last, parent, NULL, 0, child), SIM_ERROR_NOT_SUPPORTED);
    sim_node_parameters move = { .type = SIM_GRAPH_NODE_TYPE_GRAPH,
                                 .child = { child, SIM_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE } };
    OK(cuGraphAddNode_v2(&last, parent, NULL, NULL, 0, &move));
    OK(cuGraphInstantiateWithParams(&executable, parent, &upload));
    CARD_HOLDS(0, 32 * MIB);
    GIVES(cuGraphInstantiateWithFlags(&executable, parent, 0), SIM_ERROR_NOT_SUPPORTED);
    OK(cuGraphDestroy(parent));
    OK(cuGraphLaunch(executable, NULL));
}

TEST(a_launch_that_does_not_fit_is_refused)
{
    sim_node *last = NULL;
    start_on(0);
    sim_graph *graph = new_graph();
    add_allocation(graph, &last, 1025 * MIB);
    GIVES(cuGraphLaunch(instantiate(graph, 0), NULL), SIM_ERROR_OUT_OF_MEMORY);
    CARD_HOLDS(0, 0);
}

TEST(a_capture_turns_allocations_into_nodes_also_in_a_stream_that_joins)
{
    sim_address address = 0;
    sim_stream *joiner = NULL;
    sim_event *event = NULL;
    sim_graph *graph = NULL;
    sim_node *nodes[4];
    size_t count = TESS_COUNT(nodes);
    sim_allocation_node allocation;
    start_on(0);
    OK(cuStreamCreate(&joiner, 0));
    OK(cuEventCreate(&event, 0));
    sim_stream *stream = start_capture(SIM_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuMemAllocAsync(&address, 40 * MIB, stream));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(joiner, event, 0));
    OK(cuMemFreeAsync(address, joiner));
    OK(cuEventRecord(event, joiner));
    OK(cuStreamWaitEvent(stream, event, 0));
    OK(cuStreamEndCapture(stream, &graph));
    CARD_HOLDS(0, 0);
    OK(cuGraphGetNodes(graph, nodes, &count));
    GIVES(count, 2);
    OK(cuGraphMemAllocNodeGetParams(nodes[0], &allocation));
    GIVES(allocation.address, address);
    OK(cuGraphLaunch(instantiate(graph, 0), joiner));
    CARD_HOLDS(0, 64 * MIB);
}

TEST(any_synchronisation_spoils_a_capture)
{
    sim_graph *graph = NULL;
    start_on(0);
    for (int way = 0; way < 3; way++) {
        sim_stream *stream = start_capture(SIM_STREAM_CAPTURE_MODE_RELAXED);
        if (way == 0)
            GIVES(cuStreamSynchronize(stream), SIM_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        else if (way == 1)
            GIVES(cuCtxSynchronize(), SIM_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        else
            GIVES(cuStreamSynchronize(NULL), SIM_ERROR_STREAM_CAPTURE_IMPLICIT);
        GIVES(cuStreamEndCapture(stream, &graph), SIM_ERROR_STREAM_CAPTURE_INVALIDATED);
        OK(cuStreamSynchronize(stream));
    }
}

TEST(only_a_relaxed_thread_may_allocate_during_a_capture)
{
    int mode = SIM_STREAM_CAPTURE_MODE_RELAXED, status = 0;
    sim_address address = 0;
    start_on(0);
    sim_stream *stream = start_capture(SIM_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    allocate(1);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    GIVES(cuMemAlloc_v2(&address, 1), SIM_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    OK(cuStreamIsCapturing(stream, &status));
    GIVES(status, SIM_STREAM_CAPTURE_STATUS_INVALIDATED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(graph_memory_is_taken_at_launch_and_kept_until_it_is_freed_and_trimmed),
        cmocka_unit_test(only_a_node_after_the_free_reuses_an_address),
        cmocka_unit_test(a_graph_with_memory_is_instantiated_once_and_only_moved_into_a_parent),
        cmocka_unit_test(a_launch_that_does_not_fit_is_refused),
        cmocka_unit_test(a_capture_turns_allocations_into_nodes_also_in_a_stream_that_joins),
        cmocka_unit_test(any_synchronisation_spoils_a_capture),
        cmocka_unit_test(only_a_relaxed_thread_may_allocate_during_a_capture),
    };
    return run_apart(tests, TESS_COUNT(tests));
}
