/* Linear memory, arrays and virtual memory. */
#include <unistd.h>

#include "harness.h"

static const sim_memory_properties on_card = { .type = SIM_MEM_ALLOCATION_TYPE_PINNED,
                                               .handle_types = SIM_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                               .location = { SIM_MEM_LOCATION_TYPE_DEVICE, 0 } };

static sim_memory_handle create(size_t bytes, const sim_memory_properties *properties)
{
    sim_memory_handle handle = 0;
    OK(cuMemCreate(&handle, bytes, properties, 0));
    return handle;
}

TEST(a_million_allocations_are_told_apart)
{
    static sim_address addresses[1000000];
    start_on(0);
    for (size_t i = 0; i < TESS_COUNT(addresses); i++)
        addresses[i] = allocate(1 + i % 1000);
    CARD_HOLDS(0, 500500000);
    for (size_t i = 0; i < TESS_COUNT(addresses); i++)
        OK(cuMemFree_v2(addresses[i]));
    CARD_HOLDS(0, 0);
}

TEST(bad_sizes_and_pointers_are_refused)
{
    size_t pitch = 0;
    start_on(0);
    sim_address address = allocate(1000);
    GIVES(cuMemFree_v2(address + 1), SIM_ERROR_INVALID_VALUE);
    OK(cuMemFree_v2(address));
    GIVES(cuMemFree_v2(address), SIM_ERROR_INVALID_VALUE);
    GIVES(cuMemAlloc_v2(&address, 0), SIM_ERROR_INVALID_VALUE);
    GIVES(cuMemAlloc_v2(&address, SIZE_MAX), SIM_ERROR_OUT_OF_MEMORY);
    GIVES(cuMemAllocAsync(&address, SIZE_MAX, NULL), SIM_ERROR_OUT_OF_MEMORY);
    GIVES(cuMemAllocPitch_v2(&address, &pitch, 512, SIZE_MAX / 256, 4), SIM_ERROR_OUT_OF_MEMORY);
    GIVES(cuMemRelease(1234), SIM_ERROR_INVALID_VALUE);
    GIVES(cuArrayDestroy((sim_array *)&pitch), SIM_ERROR_INVALID_HANDLE);
    CARD_HOLDS(0, 0);
}

TEST(the_first_abi_gets_pointers_of_32_bits)
{
    sim_address_v1 first = 0, second = 0, third = 0;
    unsigned pitch = 0;
    start_on(2);
    OK(cuMemAlloc(&first, 3000 * MIB));
    OK(cuMemAllocPitch(&second, &pitch, 513, 10, 4));
    GIVES(pitch, 1024);
    GIVES(cuMemAlloc(&third, 2000 * MIB), SIM_ERROR_OUT_OF_MEMORY);
    CARD_HOLDS(2, 3000 * MIB + 10240);
    OK(cuMemFree(first));
    OK(cuMemAlloc(&third, 2000 * MIB));
    OK(cuMemFree(second));
    CARD_HOLDS(2, 2000 * MIB);
}

TEST(managed_memory_may_exceed_the_card_and_host_memory_takes_none)
{
    sim_address small = 0, huge = 0;
    char *host = NULL;
    int managed = 0;
    start_on(0);
    OK(cuMemAllocManaged(&small, MIB, SIM_MEM_ATTACH_GLOBAL));
    OK(cuMemAllocManaged(&huge, 4096 * MIB, SIM_MEM_ATTACH_GLOBAL));
    OK(cuMemAllocHost_v2((void **)&host, 64 * MIB));
    host[MIB] = 1;
    CARD_HOLDS(0, MIB);
    OK(cuPointerGetAttribute(&managed, SIM_POINTER_ATTRIBUTE_IS_MANAGED, huge + 5));
    assert_true(managed);
    OK(cuPointerGetAttribute(&managed, SIM_POINTER_ATTRIBUTE_IS_MANAGED, (uintptr_t)host));
    assert_false(managed);
    OK(cuMemFree_v2(huge));
    OK(cuMemFreeHost(host));
    CARD_HOLDS(0, MIB);
}

TEST(an_array_takes_the_bytes_of_all_its_levels)
{
    static const struct {
        sim_array3d_shape shape;
        unsigned levels;
        int64_t bytes;
    } cases[] = {
        { { 100, 0, 0, SIM_AD_FORMAT_FLOAT, 4, 0 }, 1, 1600 },
        { { 4, 4, 4, SIM_AD_FORMAT_UNSIGNED_INT8, 1, 0 }, 99, 64 + 8 + 1 },
        { { 4, 4, 4, SIM_AD_FORMAT_UNSIGNED_INT8, 1, SIM_ARRAY3D_LAYERED }, 2, 64 + 16 },
        { { 5, 5, 0, 0x91 /* BC1 */, 4, 0 }, 1, 32 },
        { { 65536, 65536, 0, SIM_AD_FORMAT_FLOAT, 4, SIM_ARRAY3D_SPARSE }, 1, 0 },
    };
    start_on(0);
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        sim_array *array = NULL;
        OK(cuMipmappedArrayCreate(&array, &cases[i].shape, cases[i].levels));
        CHECK(sim_gpu_used_bytes(0) == cases[i].bytes, "row %zu", i);
        OK(cuMipmappedArrayDestroy(array));
    }
}

TEST(ending_a_context_spares_virtual_and_pooled_memory)
{
    sim_address pooled = 0, managed = 0;
    sim_array *array = NULL;
    sim_context *context = start_on(0);
    allocate(1);
    OK(cuMemAllocManaged(&managed, 10, SIM_MEM_ATTACH_GLOBAL));
    OK(cuArrayCreate(&array, &(sim_array_shape_v1){ 10, 10, SIM_AD_FORMAT_UNSIGNED_INT8, 1 }));
    OK(cuMemAllocAsync(&pooled, 1, NULL));
    create(2 * MIB, &on_card);
    CARD_HOLDS(0, 34 * MIB + 111);
    OK(cuCtxDestroy(context));
    CARD_HOLDS(0, 34 * MIB);
}

TEST(virtual_memory_lasts_until_its_last_handle_and_mapping_are_gone)
{
    sim_address start = 0;
    sim_memory_handle retained = 0;
    OK(cuInit(0));
    OK(cuMemAddressReserve(&start, 64 * MIB, 0, 0, 0));
    for (size_t i = 0; i < 3; i++) {
        const sim_memory_handle handle = create(4 * MIB, &on_card);
        OK(cuMemMap(start + i * 4 * MIB, 4 * MIB, 0, handle, 0));
        GIVES(cuMemMap(start + 2 * MIB, 4 * MIB, 0, handle, 0), SIM_ERROR_INVALID_VALUE);
        OK(cuMemRelease(handle));
        GIVES(cuMemRelease(handle), SIM_ERROR_INVALID_VALUE);
    }
    CARD_HOLDS(0, 12 * MIB);
    OK(cuMemRetainAllocationHandle(&retained,
                                   (void *)(start + 5 * MIB))); /* NOLINT(performance-no-int-to-ptr) */
    GIVES(cuMemUnmap(start, 6 * MIB), SIM_ERROR_INVALID_VALUE);
    GIVES(cuMemAddressFree(start, 64 * MIB), SIM_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(start, 12 * MIB));
    CARD_HOLDS(0, 4 * MIB);
    OK(cuMemRelease(retained));
    CARD_HOLDS(0, 0);
    OK(cuMemAddressFree(start, 64 * MIB));
}

TEST(virtual_memory_on_the_host_or_imported_takes_nothing)
{
    const sim_memory_properties on_host = { .type = SIM_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = { SIM_MEM_LOCATION_TYPE_HOST_NUMA, 0 } };
    sim_memory_handle imported = 0;
    int fd = -1;
    OK(cuInit(0));
    create(4096 * MIB, &on_host);
    OK(cuMemExportToShareableHandle(&fd, create(2 * MIB, &on_card), on_card.handle_types, 0));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, on_card.handle_types));
    CARD_HOLDS(0, 2 * MIB);
    OK(cuMemRelease(imported));
    CARD_HOLDS(0, 2 * MIB);
    close(fd);
}

TEST(a_deferred_array_keeps_the_memory_that_is_mapped_into_it)
{
    const sim_array3d_shape shape = { 512, 512, 0, SIM_AD_FORMAT_FLOAT, 1, SIM_ARRAY3D_DEFERRED_MAPPING };
    sim_memory_properties tiles = on_card;
    tiles.usage = SIM_MEM_CREATE_USAGE_TILE_POOL;
    start_on(0);
    sim_array_mapping mapping = { .operation = SIM_MEM_OPERATION_TYPE_MAP,
                                  .handle = create(2 * MIB, &tiles) };
    OK(cuArray3DCreate_v2(&mapping.array, &shape));
    OK(cuMemMapArrayAsync(&mapping, 1, NULL));
    OK(cuMemRelease(mapping.handle));
    CARD_HOLDS(0, 2 * MIB);
    mapping.operation = SIM_MEM_OPERATION_TYPE_UNMAP;
    OK(cuMemMapArrayAsync(&mapping, 1, NULL));
    CARD_HOLDS(0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_allocations_are_told_apart),
        cmocka_unit_test(bad_sizes_and_pointers_are_refused),
        cmocka_unit_test(the_first_abi_gets_pointers_of_32_bits),
        cmocka_unit_test(managed_memory_may_exceed_the_card_and_host_memory_takes_none),
        cmocka_unit_test(an_array_takes_the_bytes_of_all_its_levels),
        cmocka_unit_test(ending_a_context_spares_virtual_and_pooled_memory),
        cmocka_unit_test(virtual_memory_lasts_until_its_last_handle_and_mapping_are_gone),
        cmocka_unit_test(virtual_memory_on_the_host_or_imported_takes_nothing),
        cmocka_unit_test(a_deferred_array_keeps_the_memory_that_is_mapped_into_it),
    };
    return run_apart(tests, TESS_COUNT(tests));
}
