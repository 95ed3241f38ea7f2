/* format.h: the two files between the preloaded library and whoever sets its limits. docs/limit-files.md
 * describes both. This is the library's only shared header. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define TESS_LIBRARY_NAME "libtessera-limit.so"

/* Where this folder exists, the limit file is the one in it, whatever the environment says. */
#define TESS_LIMIT_FOLDER "/etc/tessera-limit"
#define TESS_LIMIT_PATH TESS_LIMIT_FOLDER "/limit"
#define TESS_LIMIT_VARIABLE "TESSERA_LIMIT_FILE"

/* The limit file is text, replaced by rename:
 *
 *     tessera-limit 1
 *     ledger /run/tessera-ledger/ledger
 *     context-bytes 268435456
 *     wait-ms 10000
 *     agent yes
 *     managed charge
 *     gpu GPU-5d1f0a52-93c7-4e08-b6a1-7c2e84f90d13 request=1073741824 allowed=1610612736 limit=2147483648
 *     gpu * limit=0
 *     end
 */
#define TESS_LIMIT_FIRST_LINE "tessera-limit 1"
#define TESS_MOST_BYTES (UINT64_C(1) << 50) /* of any one size, so that no sum can overflow */

enum {
    TESS_LIMIT_FILE_MAX = 16384,
    TESS_LIMIT_MAX_GPUS = 64,
    TESS_LIMIT_MAX_WAIT_MS = 600000,
    TESS_UUID_BYTES = 16,
};

/* The ledger is binary, in the machine's byte order, and shared by every process under one limit. Its maker
 * writes the first three fields and zeroes the rest. */
#define TESS_LEDGER_MAGIC "TESSLEDG"

enum {
    TESS_LEDGER_VERSION = 1,
    TESS_LEDGER_SLOTS = 1024,
};

/* One GPU. Each array is by slot, and only a slot's owner writes its entries while it lives. */
struct tess_ledger_gpu {
    _Atomic uint64_t key; /* from the UUID; 0 until some process needs this entry */
    _Atomic uint64_t uuid[2];
    _Atomic uint64_t refusals;
    uint64_t unused[4];
    _Atomic uint64_t claimed[TESS_LEDGER_SLOTS]; /* held, plus what is being asked for at this instant */
    _Atomic uint64_t held[TESS_LEDGER_SLOTS];
    _Atomic uint64_t
        wanted[TESS_LEDGER_SLOTS]; /* bytes within the request that it is waiting for the card to free */
};

/* A process owns slot n while it has an open-file-description write lock on byte n of the file. */
struct tess_ledger {
    char magic[8];
    uint32_t version;
    uint32_t gpu_capacity;       /* from 1 to TESS_LIMIT_MAX_GPUS */
    _Atomic uint32_t slots_used; /* no slot from here on has ever had an owner */
    uint32_t unused[11];
    _Atomic int32_t pids[TESS_LEDGER_SLOTS]; /* as each process knows itself; 0 in a slot known to be free */
    struct tess_ledger_gpu gpus[];
};

static inline size_t tess_ledger_size(uint32_t gpu_capacity)
{
    return sizeof(struct tess_ledger) + gpu_capacity * sizeof(struct tess_ledger_gpu);
}

_Static_assert(sizeof(struct tess_ledger) == 4160 && sizeof(struct tess_ledger_gpu) == 24640,
               "the layout is fixed for this version");
