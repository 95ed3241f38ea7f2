/* Starting the driver, finding its functions, and its devices and contexts. */
#include <string.h>

#include "harness.h"

static const struct visibility {
    const char *variable;
    sim_result result;
    const char *initials; /* of the products, in CUDA's order */
} * visibility;

static void check_visibility(void)
{
    char initials[8] = "";
    int count = 0;
    setenv("CUDA_VISIBLE_DEVICES", visibility->variable, 1);
    const sim_result result = cuInit(0);
    cuDeviceGetCount(&count);
    for (int i = 0; i < count; i++)
        OK(cuDeviceGetName(&initials[i], 2, i));
    CHECK(result == visibility->result && strcmp(initials, visibility->initials) == 0, "\"%s\" gave %d, %s",
          visibility->variable, result, initials);
}

TEST(cuda_visible_devices_chooses_and_orders_the_cards)
{
    static const struct visibility cases[] = {
        { "2,0", SIM_SUCCESS, "LS" },
        { UUID_1 ",0", SIM_SUCCESS, "MS" },
        { "GPU-c,GPU-aaaab", SIM_SUCCESS, "LM" },
        { "1,-1,0", SIM_SUCCESS, "M" },
        { "0,7,1", SIM_SUCCESS, "S" },
        { "GPU-aaaa", SIM_ERROR_NO_DEVICE, "" },
        { "", SIM_ERROR_NO_DEVICE, "" },
        { "1,1", SIM_ERROR_INVALID_DEVICE, "" },
    };
    for (visibility = cases; visibility < cases + TESS_COUNT(cases); visibility++)
        kill_child(start_child(check_visibility));
}

TEST(a_device_describes_and_fills_the_card_behind_it)
{
    sim_uuid uuid;
    size_t total = 0;
    unsigned narrow_total = 0;
    setenv("CUDA_VISIBLE_DEVICES", "2", 1);
    GIVES(cuDeviceTotalMem_v2(&total, 0), SIM_ERROR_NOT_INITIALIZED);
    start_on(0);
    OK(cuDeviceGetUuid_v2(&uuid, 0));
    assert_memory_equal(uuid.bytes, "\xcc\xcc\xcc\xcc\0\0\x11\x11\x22\x22\x01\x23\x45\x67\x89\xab", 16);
    OK(cuDeviceTotalMem_v2(&total, 0));
    GIVES(total, 8192 * MIB);
    OK(cuDeviceTotalMem(&narrow_total, 0));
    GIVES(narrow_total, UINT32_MAX);
    GIVES(cuDeviceTotalMem_v2(&total, 1), SIM_ERROR_INVALID_DEVICE);
    allocate(5);
    CARD_HOLDS(2, 5);
}

static void find_no_device(void)
{
    GIVES(cuInit(0), SIM_ERROR_NO_DEVICE);
}

TEST(a_faulty_description_gives_no_cards)
{
    static const char *const faults[][2] = {
        { "GPU-1 A 1\n", "" },
        { UUID_0 " A\n", "" },
        { UUID_0 " A 1Gi\n", "" },
        { UUID_0 " A 1\n" UUID_0 " A 1\n", "" },
        { UUID_0 " A 1\n", "context_byte 1\n" },
        { UUID_0 " A 1\n", "pool_chunk_bytes 0\n" },
    };
    for (size_t i = 0; i < TESS_COUNT(faults); i++) {
        write_machine_file("cards", faults[i][0]);
        write_machine_file("settings", faults[i][1]);
        kill_child(start_child(find_no_device));
    }
}

TEST(a_look_up_follows_the_version_and_the_stream_flag)
{
    const struct {
        const char *name;
        int version, flags, status;
        void *function;
    } cases[] = {
        { "cuMemAlloc", 2000, 0, 0, (void *)cuMemAlloc },
        { "cuMemAlloc", 13000, 2, 0, (void *)cuMemAlloc_v2 },
        { "cuCtxCreate", 12040, 0, 0, (void *)cuCtxCreate_v3 },
        { "cuMemAllocAsync", 11020, 1, 0, (void *)cuMemAllocAsync },
        { "cuMemAllocAsync", 11020, 2, 0, (void *)cuMemAllocAsync_ptsz },
        { "cuMemAllocAsync", 11010, 0, 2, NULL },
        { "cuLaunchKernel", 4000, 2, 2, NULL },
        { "cuMemAlloc_v2", 12000, 0, 1, NULL },
        { "", 0, 0, 1, NULL },
    };
    void *function = NULL;
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        int status = -1;
        OK(cuGetProcAddress_v2(cases[i].name, &function, cases[i].version, cases[i].flags, &status));
        CHECK(function == cases[i].function && status == cases[i].status, "row %zu", i);
    }
    GIVES(cuGetProcAddress("cuNothing", &function, 12000, 0), SIM_ERROR_NOT_FOUND);
    GIVES(cuGetProcAddress("cuInit", &function, 99000, 0), SIM_ERROR_INVALID_VALUE);
}

TEST(private_entry_points_work_like_the_exported_ones)
{
    sim_result (*function)(sim_address *, size_t) = NULL;
    sim_address address = 0;
    write_machine_file("settings", "context_bytes 0\nprivate_entry_points 1\n");
    start_on(0);
    OK(cuGetProcAddress("cuMemAlloc", (void **)&function, 12000, 0));
    assert_true(function != cuMemAlloc_v2);
    OK(function(&address, 7));
    CARD_HOLDS(0, 7);
}

TEST(a_primary_context_costs_once_and_a_reset_keeps_its_retains)
{
    sim_context *context = NULL;
    sim_address address = 0;
    write_machine_file("settings", "");
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    GIVES(cuMemAlloc_v2(&address, 1), SIM_ERROR_INVALID_CONTEXT);
    OK(cuCtxSetCurrent(context));
    allocate(MIB);
    CARD_HOLDS(0, 257 * MIB);
    OK(cuDevicePrimaryCtxReset_v2(0));
    CARD_HOLDS(0, 0);
    GIVES(cuMemAlloc_v2(&address, 1), SIM_ERROR_CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    for (int retains = 3; retains > 0; retains--) {
        CARD_HOLDS(0, 256 * MIB);
        OK(cuDevicePrimaryCtxRelease(0));
    }
    CARD_HOLDS(0, 0);
    GIVES(cuDevicePrimaryCtxRelease_v2(0), SIM_ERROR_INVALID_CONTEXT);
}

TEST(contexts_stack_and_the_last_detach_ends_one)
{
    sim_context *first = start_on(0), *second = start_on(1), *current = NULL;
    allocate(9);
    OK(cuCtxAttach(&current, 0));
    OK(cuCtxDetach(second));
    CARD_HOLDS(1, 9);
    OK(cuCtxDetach(second));
    CARD_HOLDS(1, 0);
    OK(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, first);
    GIVES(cuCtxPushCurrent_v2(second), SIM_ERROR_INVALID_CONTEXT);
}

TEST(a_green_context_retains_the_primary_one)
{
    sim_device_resource resource;
    void *description = NULL;
    sim_green *green = NULL;
    sim_context *context = NULL;
    write_machine_file("settings", "context_bytes 1000\n");
    OK(cuInit(0));
    OK(cuDeviceGetDevResource(1, &resource, SIM_DEV_RESOURCE_TYPE_SM));
    OK(cuDevResourceGenerateDesc(&description, &resource, 1));
    OK(cuGreenCtxCreate(&green, description, 1, SIM_GREEN_CTX_DEFAULT_STREAM));
    OK(cuCtxFromGreenCtx(&context, green));
    OK(cuCtxSetCurrent(context));
    allocate(1);
    CARD_HOLDS(1, 1001);
    OK(cuGreenCtxDestroy(green));
    CARD_HOLDS(1, 0);
}

TEST(limits_and_code_take_memory_until_the_context_ends)
{
    sim_module *module = NULL, *library = NULL;
    write_machine_file("settings", "context_bytes 0\nsm_count 2\nthreads_per_sm 100\nmodule_bytes 7\n");
    sim_context *context = start_on(0);
    OK(cuCtxSetLimit(SIM_LIMIT_STACK_SIZE, 1024 + 50));
    OK(cuCtxSetLimit(SIM_LIMIT_MALLOC_HEAP_SIZE, 108 * MIB));
    GIVES(cuCtxSetLimit(SIM_LIMIT_PRINTF_FIFO_SIZE, 1000 * MIB), SIM_ERROR_OUT_OF_MEMORY);
    CARD_HOLDS(0, 100 * MIB + 10000);
    OK(cuCtxSetLimit(SIM_LIMIT_MALLOC_HEAP_SIZE, MIB));
    OK(cuModuleLoadData(&module, "code"));
    OK(cuLibraryLoadData(&library, "code", NULL, NULL, 0, NULL, NULL, 0));
    CARD_HOLDS(0, 10014);
    OK(cuLibraryUnload(library));
    CARD_HOLDS(0, 10007);
    OK(cuCtxDestroy_v2(context));
    CARD_HOLDS(0, 0);
}

TEST(lazy_code_takes_memory_when_a_function_is_first_asked_for)
{
    sim_module *module = NULL, *library = NULL;
    void *kernel = NULL, *function = NULL;
    write_machine_file("settings", "context_bytes 0\nlazy_loading 1\nmodule_bytes 7\n");
    start_on(0);
    OK(cuModuleLoadData(&module, "code"));
    OK(cuLibraryLoadData(&library, "code", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "main"));
    const sim_address everything = allocate(1024 * MIB);
    GIVES(cuModuleGetFunction(&function, module, "main"), SIM_ERROR_OUT_OF_MEMORY);
    GIVES(cuKernelGetFunction(&function, kernel), SIM_ERROR_OUT_OF_MEMORY);
    OK(cuMemFree_v2(everything));
    OK(cuModuleGetFunction(&function, module, "main"));
    OK(cuKernelGetFunction(&function, kernel));
    OK(cuFuncLoad(function));
    CARD_HOLDS(0, 14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuda_visible_devices_chooses_and_orders_the_cards),
        cmocka_unit_test(a_device_describes_and_fills_the_card_behind_it),
        cmocka_unit_test(a_faulty_description_gives_no_cards),
        cmocka_unit_test(a_look_up_follows_the_version_and_the_stream_flag),
        cmocka_unit_test(private_entry_points_work_like_the_exported_ones),
        cmocka_unit_test(a_primary_context_costs_once_and_a_reset_keeps_its_retains),
        cmocka_unit_test(contexts_stack_and_the_last_detach_ends_one),
        cmocka_unit_test(a_green_context_retains_the_primary_one),
        cmocka_unit_test(limits_and_code_take_memory_until_the_context_ends),
        cmocka_unit_test(lazy_code_takes_memory_when_a_function_is_first_asked_for),
    };
    return run_apart(tests, TESS_COUNT(tests));
}
