/* A stand-in for NVML from before r510, with one card and one process, and nothing that can be left out. */
#include <stdio.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* they are found by name */

#define MIB (1ULL << 20)

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlShutdown(void)
{
    return 0;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    return snprintf(text, size, "470.57.02") < 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 1;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
    static char card;
    *device = &card;
    return index != 0;
}

int nvmlDeviceGetUUID(void *device, char *text, unsigned size)
{
    return !device || snprintf(text, size, "GPU-old") < 0;
}

int nvmlDeviceGetName(void *device, char *text, unsigned size)
{
    return !device || snprintf(text, size, "Tesla") < 0;
}

int nvmlDeviceGetMemoryInfo(void *device, unsigned long long total_free_used[3])
{
    total_free_used[0] = 1024 * MIB;
    total_free_used[1] = 1000 * MIB;
    total_free_used[2] = 24 * MIB;
    return !device;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void *device, unsigned *count,
                                            unsigned long long pid_and_bytes[3])
{
    *count = 1;
    pid_and_bytes[0] = 1;
    pid_and_bytes[1] = 20 * MIB;
    return !device;
}
