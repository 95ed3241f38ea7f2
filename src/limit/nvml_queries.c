/* NVML's memory queries and process lists.
 *
 * NVML names processes by the host's pids, which mean nothing in a container. So the list of compute
 * processes is made from the ledger, and the other lists are empty. */
#include <string.h>

#include "limit/account.h"
#include "limit/driver.h"
#include "limit/host.h"
#include "limit/ledger.h"

static ml_result gpu_of(ml_device device, struct tess_gpu **gpu)
{
    char text[ML_UUID_TEXT_SIZE] = "";
    ml_result result = REAL(nvmlDeviceGetUUID)(device, text, sizeof text);
    if (result != ML_OK)
        return result;
    struct cu_uuid uuid;
    if (!tess_uuid_parse(text, strnlen(text, sizeof text), &uuid))
        uuid = (struct cu_uuid){
            0
        }; /* an early driver's name for a MIG instance: the line for any GPU covers it */
    *gpu = tess_gpu_by_uuid(&uuid);
    return *gpu ? ML_OK : ML_UNKNOWN;
}

/* CUDA's total leaves out what the driver reserves, so the slice's must too, or the two would disagree. */
ml_result nvmlDeviceGetMemoryInfo(ml_device device, struct ml_memory *memory)
{
    struct tess_gpu *gpu = NULL;
    ml_result result = REAL(nvmlDeviceGetMemoryInfo)(device, memory);
    if (result != ML_OK || (result = gpu_of(device, &gpu)) != ML_OK)
        return result;
    struct ml_memory_v2 detailed = { .version = ML_MEMORY_V2_VERSION };
    uint64_t reserved = REAL(nvmlDeviceGetMemoryInfo_v2)(device, &detailed) == ML_OK ? detailed.reserved : 0;
    struct tess_view view;
    if (tess_view(gpu, memory->total - TESS_MIN(reserved, memory->total), memory->free, &view))
        *memory =
            (struct ml_memory){ .total = view.total, .free = view.free, .used = view.total - view.free };
    return result;
}

ml_result nvmlDeviceGetMemoryInfo_v2(ml_device device, struct ml_memory_v2 *memory)
{
    struct tess_gpu *gpu = NULL;
    ml_result result = REAL(nvmlDeviceGetMemoryInfo_v2)(device, memory);
    if (result != ML_OK || (result = gpu_of(device, &gpu)) != ML_OK)
        return result;
    struct tess_view view;
    if (tess_view(gpu, memory->total - TESS_MIN(memory->reserved, memory->total), memory->free, &view))
        *memory = (struct ml_memory_v2){ .version = memory->version,
                                         .total = view.total,
                                         .reserved = view.total - view.used - view.free,
                                         .free = view.free,
                                         .used = view.used };
    return result;
}

/* Whether the device has a limit, and if so where its processes are counted, which is NULL if nowhere. */
static bool is_limited(ml_device device, const struct tess_ledger_gpu **entry)
{
    struct tess_gpu *gpu = NULL;
    struct tess_view unused;
    if (gpu_of(device, &gpu) != ML_OK)
        return false; /* and the driver will give its own error */
    bool limited = tess_view(gpu, 0, 0, &unused);
    *entry = atomic_load(&gpu->entry);
    return limited;
}

typedef void entry_writer(void *entries, unsigned index, unsigned pid, uint64_t bytes);

static void write_v1(void *entries, unsigned index, unsigned pid, uint64_t bytes)
{
    ((struct ml_process_v1 *)entries)[index] = (struct ml_process_v1){ pid, bytes };
}

static void write_v2(void *entries, unsigned index, unsigned pid, uint64_t bytes)
{
    ((struct ml_process *)entries)[index] = (struct ml_process){ pid, bytes, ML_NO_INSTANCE, ML_NO_INSTANCE };
}

static void write_detail(void *entries, unsigned index, unsigned pid, uint64_t bytes)
{
    ((struct ml_process_detail *)entries)[index] =
        (struct ml_process_detail){ pid, bytes, ML_NO_INSTANCE, ML_NO_INSTANCE, 0 };
}

/* `probe` is the driver's answer to the same question with no room for entries: its errors stand. */
static ml_result list_own(ml_result probe, const struct tess_ledger_gpu *entry, unsigned *count,
                          void *entries, entry_writer *write)
{
    if (probe != ML_OK && probe != ML_INSUFFICIENT_SIZE)
        return probe;
    unsigned room = entries ? *count : 0, pid = 0;
    uint64_t bytes = 0;
    *count = 0;
    for (size_t cursor = 0; entry && tess_ledger_next_holder(entry, &cursor, &pid, &bytes); ++*count)
        if (*count < room)
            write(entries, *count, pid, bytes);
    return *count <= room ? ML_OK : ML_INSUFFICIENT_SIZE;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
#define PROCESS_LIST(symbol, process, write, is_compute)                                              \
    ml_result symbol(ml_device device, unsigned *count, struct process *entries)                      \
    {                                                                                                 \
        const struct tess_ledger_gpu *entry = NULL;                                                   \
        unsigned none = 0;                                                                            \
        if (!count || !is_limited(device, &entry))                                                    \
            return REAL(symbol)(device, count, entries);                                              \
        return list_own(REAL(symbol)(device, &none, NULL), is_compute ? entry : NULL, count, entries, \
                        write);                                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses, ml_process_v1, write_v1, true)
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v2, ml_process, write_v2, true)
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v3, ml_process, write_v2, true)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses, ml_process_v1, write_v1, false)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, ml_process, write_v2, false)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, ml_process, write_v2, false)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses, ml_process_v1, write_v1, false)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, ml_process, write_v2, false)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, ml_process, write_v2, false)

ml_result nvmlDeviceGetRunningProcessDetailList(ml_device device, struct ml_process_detail_list *list)
{
    const struct tess_ledger_gpu *entry = NULL;
    if (!list || !is_limited(device, &entry))
        return REAL(nvmlDeviceGetRunningProcessDetailList)(device, list);
    struct ml_process_detail_list none = { .version = list->version, .mode = list->mode };
    return list_own(REAL(nvmlDeviceGetRunningProcessDetailList)(device, &none),
                    list->mode == ML_PROCESS_MODE_COMPUTE ? entry : NULL, &list->count, list->entries,
                    write_detail);
}

static bool is_own(const struct tess_ledger_gpu *entry, unsigned wanted)
{
    unsigned pid = 0;
    uint64_t bytes = 0;
    for (size_t cursor = 0; entry && tess_ledger_next_holder(entry, &cursor, &pid, &bytes);)
        if (pid == wanted)
            return true;
    return false;
}

/* For lists whose figures only the driver has: a process is kept where its pid is the same inside and out.
 * Returns whether any is. */
static bool keep_own(const struct tess_ledger_gpu *entry, void *list, size_t item_size, size_t pid_at,
                     unsigned *count)
{
    char *items = list;
    unsigned kept = 0;
    for (unsigned i = 0; i < *count; i++) {
        unsigned pid = 0;
        memcpy(&pid, items + i * item_size + pid_at, sizeof pid);
        if (is_own(entry, pid))
            memmove(items + kept++ * item_size, items + i * item_size, item_size);
    }
    memset(items + kept * item_size, 0, (*count - kept) * item_size);
    *count = kept;
    return kept > 0;
}

ml_result nvmlDeviceGetProcessUtilization(ml_device device, struct ml_process_sample *samples,
                                          unsigned *count, unsigned long long since)
{
    const struct tess_ledger_gpu *entry = NULL;
    ml_result result = REAL(nvmlDeviceGetProcessUtilization)(device, samples, count, since);
    if (result != ML_OK || !samples || !is_limited(device, &entry))
        return result;
    return keep_own(entry, samples, sizeof *samples, offsetof(struct ml_process_sample, pid), count)
               ? ML_OK
               : ML_NOT_FOUND;
}

ml_result nvmlDeviceGetProcessesUtilizationInfo(ml_device device, struct ml_process_activity_list *list)
{
    const struct tess_ledger_gpu *entry = NULL;
    ml_result result = REAL(nvmlDeviceGetProcessesUtilizationInfo)(device, list);
    if (result != ML_OK || !list->entries || !is_limited(device, &entry))
        return result;
    return keep_own(entry, list->entries, sizeof *list->entries, offsetof(struct ml_process_activity, pid),
                    &list->count)
               ? ML_OK
               : ML_NOT_FOUND;
}

ml_result nvmlDeviceGetAccountingPids(ml_device device, unsigned *count, unsigned *pids)
{
    const struct tess_ledger_gpu *entry = NULL;
    ml_result result = REAL(nvmlDeviceGetAccountingPids)(device, count, pids);
    if (result == ML_OK && pids && is_limited(device, &entry))
        keep_own(entry, pids, sizeof *pids, 0, count);
    return result;
}
