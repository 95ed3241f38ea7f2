/* nvml_abi.h: the parts of NVML's binary interface that the library touches, under names of our own. The
 * tests compare them with NVIDIA's header. */
#pragma once

typedef int ml_result;
typedef void *ml_device;

enum {
    ML_OK = 0,
    ML_INVALID_ARGUMENT = 2,
    ML_NOT_FOUND = 6,
    ML_INSUFFICIENT_SIZE = 7,
    ML_FUNCTION_NOT_FOUND = 13,
    ML_UNKNOWN = 999,
};

enum {
    ML_MEMORY_V2_VERSION = 0x02000028,
    ML_PROCESS_MODE_COMPUTE = 0,
    ML_UUID_TEXT_SIZE = 96,
};

#define ML_NO_INSTANCE 0xFFFFFFFFU

struct ml_memory {
    unsigned long long total, free, used;
};

struct ml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct ml_process_v1 {
    unsigned pid;
    unsigned long long used;
};

struct ml_process {
    unsigned pid;
    unsigned long long used;
    unsigned gpu_instance, compute_instance;
};

struct ml_process_detail {
    unsigned pid;
    unsigned long long used;
    unsigned gpu_instance, compute_instance;
    unsigned long long protected_used;
};

struct ml_process_detail_list {
    unsigned version, mode, count;
    struct ml_process_detail *entries;
};

struct ml_process_sample {
    unsigned pid;
    unsigned long long time;
    unsigned sm, memory, encoder, decoder;
};

struct ml_process_activity {
    unsigned long long time;
    unsigned pid, sm, memory, encoder, decoder, jpeg, optical_flow;
};

struct ml_process_activity_list {
    unsigned version, count;
    unsigned long long since;
    struct ml_process_activity *entries;
};
