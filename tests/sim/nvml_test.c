/* What NVML reports. */
#include <unistd.h>

#include "harness.h"
#include "nvml_api.h"

static sim_nvml_device *open_card(const char *uuid)
{
    sim_nvml_device *device = NULL;
    OK(nvmlInit_v2());
    OK(nvmlDeviceGetHandleByUUID(uuid, &device));
    return device;
}

static void hold_five_mib(void)
{
    start_on(0);
    allocate(5 * MIB);
}

TEST(nvml_counts_its_users_and_ignores_cuda_visible_devices)
{
    unsigned count = 0;
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    OK(nvmlInit());
    OK(nvmlDeviceGetIndex(open_card(UUID_2), &count));
    GIVES(count, 2);
    OK(nvmlShutdown());
    OK(nvmlDeviceGetCount_v2(&count));
    GIVES(count, 3);
    OK(nvmlShutdown());
    GIVES(nvmlDeviceGetCount_v2(&count), SIM_NVML_ERROR_UNINITIALIZED);
}

TEST(the_first_memory_query_counts_reserved_memory_as_used)
{
    sim_nvml_memory first;
    sim_nvml_memory_v2 second = { 0 };
    hold_five_mib();
    sim_nvml_device *device = open_card(UUID_0);
    GIVES(nvmlDeviceGetMemoryInfo_v2(device, &second), SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    second.version = SIM_NVML_MEMORY_V2;
    OK(nvmlDeviceGetMemoryInfo_v2(device, &second));
    OK(nvmlDeviceGetMemoryInfo(device, &first));
    assert_true(second.total == 1124 * MIB && second.reserved == 100 * MIB && second.used == 5 * MIB);
    assert_true(first.total == 1124 * MIB && first.free == 1019 * MIB && first.used == 105 * MIB);
}

TEST(a_process_is_listed_while_it_has_a_context)
{
    sim_nvml_process_v1 short_entries[2];
    sim_nvml_process entries[2];
    unsigned count = 0, pid = 0;
    const pid_t neighbour = start_child(hold_five_mib);
    sim_nvml_device *device = open_card(UUID_0);
    OK(cuInit(0));
    GIVES(nvmlDeviceGetComputeRunningProcesses_v3(device, &count, NULL), SIM_NVML_ERROR_INSUFFICIENT_SIZE);
    GIVES(count, 1);
    start_on(0);
    allocate(7);
    count = 2;
    OK(nvmlDeviceGetComputeRunningProcesses(device, &count, short_entries));
    assert_true(short_entries[0].pid == (unsigned)neighbour && short_entries[0].bytes == 5 * MIB);
    assert_true(short_entries[1].pid == (unsigned)getpid() && short_entries[1].bytes == 7);
    kill_child(neighbour);
    OK(nvmlDeviceGetComputeRunningProcesses_v3(device, &count, entries));
    assert_true(count == 1 && entries[0].bytes == 7 && entries[0].gpu_instance == SIM_NVML_NO_INSTANCE);
    OK(nvmlDeviceGetAccountingPids(device, &count, &pid));
    GIVES(pid, getpid());
    OK(nvmlDeviceGetGraphicsRunningProcesses_v3(device, &count, entries));
    GIVES(count, 0);
}

TEST(settings_shift_pids_and_withhold_memory_figures)
{
    sim_nvml_memory memory;
    sim_nvml_process_detail entry;
    sim_nvml_process_details details = { .version = SIM_NVML_PROCESS_DETAILS,
                                         .count = 1,
                                         .processes = &entry };
    write_machine_file("settings", "nvml_pid_offset 5000000\nnvml_memory_unsupported 1\n");
    hold_five_mib();
    sim_nvml_device *device = open_card(UUID_0);
    GIVES(nvmlDeviceGetMemoryInfo(device, &memory), SIM_NVML_ERROR_NOT_SUPPORTED);
    OK(nvmlDeviceGetRunningProcessDetailList(device, &details));
    GIVES(entry.pid, getpid() + 5000000);
    GIVES(entry.bytes, SIM_NVML_NOT_AVAILABLE);
}

TEST(a_launch_shows_as_utilisation)
{
    sim_nvml_utilisation rates;
    sim_nvml_process_sample sample;
    unsigned count = 1;
    start_on(0);
    sim_nvml_device *device = open_card(UUID_0);
    OK(nvmlDeviceGetUtilizationRates(device, &rates));
    GIVES(rates.gpu, 0);
    OK(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(nvmlDeviceGetProcessUtilization(device, &sample, &count, 0));
    assert_true(sample.pid == (unsigned)getpid() && sample.sm == 100);
    sim_nvml_activity activity;
    OK(nvmlDeviceGetProcessesUtilizationInfo(
        device, &(sim_nvml_activity_list){ SIM_NVML_ACTIVITY_LIST, 1, 0, &activity }));
    assert_true(activity.pid == sample.pid && activity.time == sample.time);
    GIVES(nvmlDeviceGetProcessUtilization(device, &sample, &count, sample.time), SIM_NVML_ERROR_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nvml_counts_its_users_and_ignores_cuda_visible_devices),
        cmocka_unit_test(the_first_memory_query_counts_reserved_memory_as_used),
        cmocka_unit_test(a_process_is_listed_while_it_has_a_context),
        cmocka_unit_test(settings_shift_pids_and_withhold_memory_figures),
        cmocka_unit_test(a_launch_shows_as_utilisation),
    };
    return run_apart(tests, TESS_COUNT(tests));
}
