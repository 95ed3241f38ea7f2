/* cuda_types.h: the CUDA driver's types and constants, as far as the simulated card uses them. They can be
 * included beside NVIDIA's cuda.h. Fields that the card never reads are padding. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* X(name, value, meaning): SIM_name is NVIDIA's CUDA_name. */
#define SIM_CUDA_RESULTS(X)                                                                        \
    X(SUCCESS, 0, "no error")                                                                      \
    X(ERROR_INVALID_VALUE, 1, "invalid argument")                                                  \
    X(ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                     \
    X(ERROR_NOT_INITIALIZED, 3, "the driver is not initialised in this process")                   \
    X(ERROR_DEVICE_UNAVAILABLE, 46, "the card is out of service")                                  \
    X(ERROR_NO_DEVICE, 100, "no device is visible")                                                \
    X(ERROR_INVALID_DEVICE, 101, "no such device")                                                 \
    X(ERROR_INVALID_CONTEXT, 201, "no valid context")                                              \
    X(ERROR_UNSUPPORTED_LIMIT, 215, "no such limit")                                               \
    X(ERROR_FILE_NOT_FOUND, 301, "no such file")                                                   \
    X(ERROR_OPERATING_SYSTEM, 304, "a system call failed")                                         \
    X(ERROR_INVALID_HANDLE, 400, "no such handle")                                                 \
    X(ERROR_ILLEGAL_STATE, 401, "not possible in the present state")                               \
    X(ERROR_NOT_FOUND, 500, "not found")                                                           \
    X(ERROR_CONTEXT_IS_DESTROYED, 709, "the current context has ended")                            \
    X(ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712, "the host memory is registered already")          \
    X(ERROR_HOST_MEMORY_NOT_REGISTERED, 713, "the host memory is not registered")                  \
    X(ERROR_NOT_SUPPORTED, 801, "not supported")                                                   \
    X(ERROR_MPS_CONNECTION_FAILED, 805, "MPS did not take this client")                            \
    X(ERROR_MPS_RPC_FAILURE, 806, "the MPS server is gone")                                        \
    X(ERROR_MPS_MAX_CLIENTS_REACHED, 808, "the MPS server has too many clients")                   \
    X(ERROR_MPS_CLIENT_TERMINATED, 810, "MPS has ended this client")                               \
    X(ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "not allowed during a capture")                       \
    X(ERROR_STREAM_CAPTURE_INVALIDATED, 901, "an earlier error spoiled the capture")               \
    X(ERROR_STREAM_CAPTURE_MERGE, 902, "that would join two captures")                             \
    X(ERROR_STREAM_CAPTURE_UNMATCHED, 903, "the capture began in another stream")                  \
    X(ERROR_STREAM_CAPTURE_IMPLICIT, 906, "the legacy stream would depend on a stream in capture") \
    X(ERROR_CAPTURED_EVENT, 907, "the event was recorded in a capture")                            \
    X(ERROR_STREAM_CAPTURE_WRONG_THREAD, 908, "the capture began in another thread")               \
    X(ERROR_UNKNOWN, 999, "the card or its driver has gone")

#define SIM_RESULT_CONSTANT(name, value, meaning) SIM_##name = (value),
typedef enum {
    SIM_CUDA_RESULTS(SIM_RESULT_CONSTANT)
} sim_result;

/* X(name, value): SIM_name is NVIDIA's CU_name. */
#define SIM_CUDA_CONSTANTS(X)                              \
    X(GET_PROC_ADDRESS_LEGACY_STREAM, 1)                   \
    X(GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, 2)       \
    X(GET_PROC_ADDRESS_SUCCESS, 0)                         \
    X(GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, 1)                \
    X(GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT, 2)          \
    X(DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)           \
    X(DEVICE_ATTRIBUTE_PCI_BUS_ID, 33)                     \
    X(DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39) \
    X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)       \
    X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)       \
    X(LIMIT_STACK_SIZE, 0)                                 \
    X(LIMIT_PRINTF_FIFO_SIZE, 1)                           \
    X(LIMIT_MALLOC_HEAP_SIZE, 2)                           \
    X(GREEN_CTX_DEFAULT_STREAM, 1)                         \
    X(DEV_RESOURCE_TYPE_SM, 1)                             \
    X(MEM_ATTACH_GLOBAL, 1)                                \
    X(MEM_ATTACH_HOST, 2)                                  \
    X(MEMORYTYPE_HOST, 1)                                  \
    X(MEMORYTYPE_DEVICE, 2)                                \
    X(POINTER_ATTRIBUTE_CONTEXT, 1)                        \
    X(POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                    \
    X(POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                 \
    X(POINTER_ATTRIBUTE_IS_MANAGED, 8)                     \
    X(POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                 \
    X(POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)              \
    X(POINTER_ATTRIBUTE_RANGE_SIZE, 12)                    \
    X(POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17)                \
    X(STREAM_NON_BLOCKING, 1)                              \
    X(STREAM_CAPTURE_MODE_GLOBAL, 0)                       \
    X(STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                 \
    X(STREAM_CAPTURE_MODE_RELAXED, 2)                      \
    X(STREAM_CAPTURE_STATUS_NONE, 0)                       \
    X(STREAM_CAPTURE_STATUS_ACTIVE, 1)                     \
    X(STREAM_CAPTURE_STATUS_INVALIDATED, 2)                \
    X(MEM_LOCATION_TYPE_NONE, 0)                           \
    X(MEM_LOCATION_TYPE_DEVICE, 1)                         \
    X(MEM_LOCATION_TYPE_HOST, 2)                           \
    X(MEM_LOCATION_TYPE_HOST_NUMA, 3)                      \
    X(MEM_ALLOCATION_TYPE_PINNED, 1)                       \
    X(MEM_ALLOCATION_TYPE_MANAGED, 2)                      \
    X(MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1)            \
    X(MEM_CREATE_USAGE_TILE_POOL, 1)                       \
    X(MEM_OPERATION_TYPE_MAP, 1)                           \
    X(MEM_OPERATION_TYPE_UNMAP, 2)                         \
    X(MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, 1)     \
    X(MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 3)   \
    X(MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                   \
    X(MEMPOOL_ATTR_RESERVED_MEM_CURRENT, 5)                \
    X(MEMPOOL_ATTR_RESERVED_MEM_HIGH, 6)                   \
    X(MEMPOOL_ATTR_USED_MEM_CURRENT, 7)                    \
    X(MEMPOOL_ATTR_USED_MEM_HIGH, 8)                       \
    X(AD_FORMAT_UNSIGNED_INT8, 0x01)                       \
    X(AD_FORMAT_FLOAT, 0x20)                               \
    X(RESOURCE_TYPE_ARRAY, 0)                              \
    X(RESOURCE_TYPE_MIPMAPPED_ARRAY, 1)                    \
    X(GRAPH_NODE_TYPE_KERNEL, 0)                           \
    X(GRAPH_NODE_TYPE_GRAPH, 4)                            \
    X(GRAPH_NODE_TYPE_EMPTY, 5)                            \
    X(GRAPH_NODE_TYPE_MEM_ALLOC, 10)                       \
    X(GRAPH_NODE_TYPE_MEM_FREE, 11)                        \
    X(GRAPH_NODE_TYPE_CONDITIONAL, 13)                     \
    X(GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE, 1)                 \
    X(GRAPH_MEM_ATTR_USED_MEM_CURRENT, 0)                  \
    X(GRAPH_MEM_ATTR_USED_MEM_HIGH, 1)                     \
    X(GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, 2)              \
    X(GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, 3)

/* X(name, value): SIM_name is NVIDIA's CUDA_name. */
#define SIM_CUDA_FLAGS(X)                            \
    X(ARRAY3D_LAYERED, 0x01)                         \
    X(ARRAY3D_CUBEMAP, 0x04)                         \
    X(ARRAY3D_SPARSE, 0x40)                          \
    X(ARRAY3D_DEFERRED_MAPPING, 0x80)                \
    X(GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, 1) \
    X(GRAPH_INSTANTIATE_FLAG_UPLOAD, 2)              \
    X(GRAPH_INSTANTIATE_SUCCESS, 0)                  \
    X(GRAPH_INSTANTIATE_ERROR, 1)

#define SIM_CONSTANT(name, value) SIM_##name = (value),
enum {
    SIM_CUDA_CONSTANTS(SIM_CONSTANT) SIM_CUDA_FLAGS(SIM_CONSTANT)
};

#define SIM_STREAM_LEGACY ((struct sim_stream *)1)
#define SIM_STREAM_PER_THREAD ((struct sim_stream *)2)

typedef int sim_device;
typedef unsigned long long sim_address;       /* CUdeviceptr */
typedef unsigned sim_address_v1;              /* CUdeviceptr_v1 */
typedef unsigned long long sim_memory_handle; /* CUmemGenericAllocationHandle */

/* Handles point to these. A mipmapped array and a library have no type of their own. */
typedef struct sim_context sim_context;
typedef struct sim_green sim_green;
typedef struct sim_stream sim_stream;
typedef struct sim_event sim_event;
typedef struct sim_pool sim_pool;
typedef struct sim_array sim_array;
typedef struct sim_graph sim_graph;
typedef struct sim_node sim_node;
typedef struct sim_executable sim_executable;
typedef struct sim_module sim_module;
typedef struct sim_external_memory sim_external_memory;

typedef struct { /* CUuuid */
    unsigned char bytes[16];
} sim_uuid;

typedef struct { /* CUipcMemHandle, CUmemPoolPtrExportData */
    unsigned char bytes[64];
} sim_share_token;

typedef struct { /* CUmemLocation */
    int type;
    int id;
} sim_location;

typedef struct { /* CUmemAllocationProp */
    int type;
    int handle_types;
    sim_location location;
    void *windows_only;
    unsigned char compression;
    unsigned char rdma;
    unsigned short usage;
    unsigned char padding[4];
} sim_memory_properties;

typedef struct { /* CUmemPoolProps */
    int type;
    int handle_types;
    sim_location location;
    void *windows_only;
    size_t max_size;
    unsigned char padding[56];
} sim_pool_properties;

typedef struct { /* CUDA_ARRAY_DESCRIPTOR */
    size_t width, height;
    int format;
    unsigned channels;
} sim_array_shape;

typedef struct { /* CUDA_ARRAY_DESCRIPTOR_v1 */
    unsigned width, height;
    int format;
    unsigned channels;
} sim_array_shape_v1;

typedef struct { /* CUDA_ARRAY3D_DESCRIPTOR */
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
} sim_array3d_shape;

typedef struct { /* CUDA_ARRAY3D_DESCRIPTOR_v1 */
    unsigned width, height, depth;
    int format;
    unsigned channels, flags;
} sim_array3d_shape_v1;

typedef struct { /* CUDA_ARRAY_MEMORY_REQUIREMENTS */
    size_t size, alignment;
    unsigned padding[4];
} sim_array_needs;

typedef struct { /* CUarrayMapInfo */
    int resource_type;
    sim_array *array;
    int part_type; /* 0: a box of one level; 1: the tail of small levels */
    union {
        struct {
            unsigned level, layer, start[3], extent[3];
        } box;
        struct {
            unsigned layer;
            unsigned long long offset, size;
        } tail;
    } part;
    int operation;
    int handle_type;
    sim_memory_handle handle;
    unsigned long long offset;
    unsigned device_mask, flags, padding[2];
} sim_array_mapping;

typedef struct { /* CUDA_MEM_ALLOC_NODE_PARAMS */
    sim_pool_properties pool;
    const void *access;
    size_t access_count;
    size_t bytes;
    sim_address address;
} sim_allocation_node;

typedef struct { /* CUgraphNodeParams */
    int type;
    int padding[3];
    union {
        long long room[29];
        sim_allocation_node allocation;
        sim_address freed;
        struct {
            sim_graph *graph;
            int ownership;
        } child;
    };
    long long end_padding;
} sim_node_parameters;

typedef struct { /* CUDA_GRAPH_INSTANTIATE_PARAMS */
    uint64_t flags;
    sim_stream *upload_stream;
    sim_node *failed_node;
    int outcome;
} sim_instantiation;

typedef struct { /* CUdevResource */
    int type;
    unsigned char padding[92];
    unsigned sm_count;
    unsigned char end_padding[44];
} sim_device_resource;

typedef struct { /* CUDA_EXTERNAL_MEMORY_HANDLE_DESC */
    int type;
    void *handle[2];
    unsigned long long size;
    unsigned flags, padding[16];
} sim_external_source;

typedef struct { /* CUDA_EXTERNAL_MEMORY_BUFFER_DESC */
    unsigned long long offset, size;
    unsigned flags, padding[16];
} sim_external_range;
