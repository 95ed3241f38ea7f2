/* description.h: the cards and settings of the machine that TESSERA_SIM_GPU names. */
#pragma once

#include <stdint.h>

#define SIM_MAX_CARDS 16
#define SIM_MIB (UINT64_C(1) << 20)

struct sim_card {
    char uuid[41];
    unsigned char uuid_bytes[16];
    char product[96];
    uint64_t usable_bytes;
    uint64_t reserved_bytes;
};

/* X(name, default, least, most) */
#define SIM_SETTINGS(X)                                 \
    X(context_bytes, 256 * SIM_MIB, 0, SIM_MIB << 20)   \
    X(module_bytes, 2 * SIM_MIB, 0, SIM_MIB << 20)      \
    X(executable_graph_bytes, 0, 0, SIM_MIB << 20)      \
    X(pool_chunk_bytes, 32 * SIM_MIB, 1, SIM_MIB << 20) \
    X(pitch_alignment, 512, 1, SIM_MIB)                 \
    X(sm_count, 142, 1, 4096)                           \
    X(threads_per_sm, 1536, 1, 65536)                   \
    X(cuda_version, 13020, 2000, 99990)                 \
    X(lazy_loading, 0, 0, 1)                            \
    X(private_entry_points, 0, 0, 1)                    \
    X(nvml_pid_offset, 0, 0, 1 << 30)                   \
    X(nvml_memory_unsupported, 0, 0, 1)

struct sim_description {
    const char *folder; /* NULL if there is no usable description */
    unsigned card_count;
    struct sim_card cards[SIM_MAX_CARDS];
#define SIM_SETTING_FIELD(name, ...) uint64_t name;
    SIM_SETTINGS(SIM_SETTING_FIELD)
};

/* Read on the first call, which explains any fault on stderr. A faulty description has no cards. */
const struct sim_description *sim_described(void);
