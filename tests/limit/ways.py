"""Every way to take device memory. Each takes `size` bytes, and puts on `undo` what gives them back."""

from functools import partial

from client import Buffer
from cuda import ON_DEVICE, PINNED, POOL_PROPERTIES

ROW = 32768
FLOAT, CHANNELS, PIXEL = 0x20, 4, 16
ALLOC_NODE, UPLOAD_FLAG = 10, 2
ALLOC_NODE_LAYOUT = POOL_PROPERTIES + "4Q"


def linear(cuda, size, undo):
    undo.callback(cuda.free, cuda.allocate(size))


def managed(cuda, size, undo):
    undo.callback(cuda.free, cuda.get("cuMemAllocManaged", size, 1))


def pitched(cuda, size, undo):
    """The driver pads each row, and the padding counts."""
    pitch = Buffer("Q")
    undo.callback(cuda.free, cuda.get("cuMemAllocPitch_v2", pitch, ROW - 100, size // ROW, 4))
    assert pitch.value == ROW


def stream_ordered(cuda, size, undo, suffix="", own_pool=False, free_at_once=False):
    stream = 0 if suffix else cuda.new_stream()
    if own_pool:
        pool = cuda.new_pool()
        undo.callback(cuda.call, "cuMemPoolDestroy", pool)
        pointer = cuda.get(f"cuMemAllocFromPoolAsync{suffix}", size, pool, stream)
    else:
        pointer = cuda.get(f"cuMemAllocAsync{suffix}", size, stream)
    cuda.synchronize()
    undo.callback(cuda.synchronize)
    if free_at_once:
        undo.callback(cuda.free, pointer)
    else:
        undo.callback(cuda.call, f"cuMemFreeAsync{suffix}", pointer, stream)


def virtual(cuda, size, undo):
    undo.callback(cuda.call, "cuMemRelease", cuda.create(size))


def array(cuda, size, undo):
    shape = Buffer("2Q2I", ROW // PIXEL * 4, size // ROW // 4, FLOAT, CHANNELS)
    undo.callback(cuda.call, "cuArrayDestroy", cuda.get("cuArrayCreate_v2", shape))


def volume(size, flags=0):
    return Buffer("3Q3I4x", 512, 512, size // (512 * 512 * PIXEL), FLOAT, CHANNELS, flags)


def array_3d(cuda, size, undo):
    undo.callback(cuda.call, "cuArrayDestroy", cuda.get("cuArray3DCreate_v2", volume(size)))


def mipmapped(cuda, size, undo):
    undo.callback(cuda.call, "cuMipmappedArrayDestroy", cuda.get("cuMipmappedArrayCreate", volume(size), 1))


def built_graph(cuda, size, undo, symbol="cuGraphAddMemAllocNode"):
    """A graph that allocates, and the address that the memory will have."""
    graph = cuda.get("cuGraphCreate", 0)
    undo.callback(cuda.call, "cuGraphDestroy", graph)
    fields = PINNED, 0, ON_DEVICE, 0, 0, 0, 0, size, 0
    if symbol == "cuGraphAddMemAllocNode":
        node = Buffer(ALLOC_NODE_LAYOUT, *fields)
    else:
        node = Buffer(f"i12x{ALLOC_NODE_LAYOUT}120x", ALLOC_NODE, *fields)
    no_dependencies = (0, 0, 0) if symbol.endswith("_v2") else (0, 0)
    cuda.get(symbol, graph, *no_dependencies, node)
    return graph, node.values[-1]


def captured_graph(cuda, size, undo, suffix=""):
    stream, graph = cuda.new_stream(), Buffer("Q")
    cuda.call("cuStreamBeginCapture_v2", stream, 0)
    try:
        pointer = cuda.get(f"cuMemAllocAsync{suffix}", size, stream)
    finally:
        cuda.call("cuStreamEndCapture", stream, graph)
        undo.callback(cuda.call, "cuGraphDestroy", graph.value)
    return graph.value, pointer


def instantiate(cuda, graph, undo):
    executable = cuda.get("cuGraphInstantiateWithFlags", graph, 0)
    undo.callback(cuda.call, "cuGraphExecDestroy", executable)
    return executable


def instantiate_and_upload(cuda, graph, symbol):
    return cuda.get(symbol, graph, Buffer("2Q16x", UPLOAD_FLAG, cuda.new_stream()))


def launched_graph(cuda, size, undo, make=built_graph, suffix="", upload=False):
    undo.callback(cuda.call, "cuDeviceGraphMemTrim", 0)
    graph, pointer = make(cuda, size, undo)
    executable, stream = instantiate(cuda, graph, undo), cuda.new_stream()
    if upload:
        cuda.call(f"cuGraphUpload{suffix}", executable, stream)
    cuda.call(f"cuGraphLaunch{suffix}", executable, stream)
    cuda.synchronize()
    undo.callback(cuda.synchronize)
    undo.callback(cuda.free, pointer)


# Charged by the size asked for, whatever the driver rounds it to.
EXACT = {way.__name__: way for way in (linear, managed, pitched, virtual, array, array_3d, mipmapped)}

# Charged by what the driver says that it has reserved.
RESERVED = {
    "async": stream_ordered,
    "async_ptsz": partial(stream_ordered, suffix="_ptsz"),
    "async_freed_at_once": partial(stream_ordered, free_at_once=True),
    "pool": partial(stream_ordered, own_pool=True),
    "pool_ptsz": partial(stream_ordered, own_pool=True, suffix="_ptsz"),
    "graph": launched_graph,
    "graph_ptsz": partial(launched_graph, suffix="_ptsz"),
    "graph_uploaded": partial(launched_graph, upload=True),
    "graph_uploaded_ptsz": partial(launched_graph, upload=True, suffix="_ptsz"),
    "graph_node": partial(launched_graph, make=partial(built_graph, symbol="cuGraphAddNode")),
    "graph_node_v2": partial(launched_graph, make=partial(built_graph, symbol="cuGraphAddNode_v2")),
    "graph_captured": partial(launched_graph, make=captured_graph),
    "graph_captured_ptsz": partial(launched_graph, make=partial(captured_graph, suffix="_ptsz")),
}

WAYS = {**EXACT, **RESERVED}
