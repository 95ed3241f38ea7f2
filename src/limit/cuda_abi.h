/* cuda_abi.h: the parts of the CUDA driver's binary interface that the library touches, under names of our
 * own. The tests compare them with NVIDIA's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int cu_result;
typedef int cu_device;
typedef void *cu_handle; /* a context, stream, pool, array, graph and so on */
typedef unsigned long long cu_address;
typedef unsigned long long cu_allocation; /* of virtual memory management */

enum {
    CU_OK = 0,
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_SUPPORTED = 801,
};

enum {
    CU_LOOKUP_PER_THREAD_STREAM = 2,

    CU_STREAM_ID_PER_THREAD = 2, /* what stream 0 means to a _ptsz function; 1 is the legacy stream */
    CU_CAPTURE_NONE = 0,
    CU_CAPTURE_MODE_RELAXED = 2,

    CU_LOCATION_DEVICE = 1,
    CU_MEMORY_TYPE_MANAGED = 2,
    CU_POOL_RESERVED_NOW = 5,
    CU_POOL_USED_NOW = 7,

    CU_GRAPH_MEMORY_USED_NOW = 0,
    CU_GRAPH_MEMORY_RESERVED_NOW = 2,
    CU_NODE_CHILD_GRAPH = 4,
    CU_NODE_ALLOCATION = 10,
    CU_INSTANTIATE_AND_UPLOAD = 2,
    CU_INSTANTIATE_FAILED = 1,

    CU_ARRAY_LAYERED = 0x01,
    CU_ARRAY_CUBEMAP = 0x04,
    CU_ARRAY_SPARSE = 0x40,
    CU_ARRAY_DEFERRED = 0x80,
    CU_ARRAY_OPERATION_MAP = 1,

    CU_CONTEXT_STACK = 0,
    CU_CONTEXT_PRINTF_BUFFER = 1,
    CU_CONTEXT_HEAP = 2,
    CU_ATTRIBUTE_MULTIPROCESSORS = 16,
    CU_ATTRIBUTE_THREADS_PER_MULTIPROCESSOR = 39,
};

struct cu_uuid {
    unsigned char bytes[16];
};

struct cu_location {
    int type;
    int id;
};

/* How both an allocation's and a pool's properties begin. */
struct cu_memory_kind {
    int type;
    int handle_types;
    struct cu_location location;
};

struct cu_allocation_node {
    struct cu_memory_kind kind;
    unsigned char more_pool_properties[72];
    const void *access;
    size_t access_count;
    size_t bytes;
    cu_address address;
};

struct cu_instantiation {
    uint64_t flags;
    cu_handle upload_stream;
    cu_handle failed_node;
    int outcome;
};

struct cu_array_2d {
    size_t width, height;
    int format;
    unsigned channels;
};

struct cu_array_3d {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
};

struct cu_array_2d_v1 {
    unsigned width, height;
    int format;
    unsigned channels;
};

struct cu_array_3d_v1 {
    unsigned width, height, depth;
    int format;
    unsigned channels, flags;
};

struct cu_array_mapping {
    int resource_type;
    cu_handle array;
    int region_type;
    uint64_t region[4];
    int operation;
    int handle_type;
    cu_allocation allocation;
    uint64_t offset;
    unsigned devices, flags, reserved[2];
};
