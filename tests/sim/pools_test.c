/* Stream-ordered memory. */
#include "harness.h"

static sim_stream *new_stream(void)
{
    sim_stream *stream = NULL;
    OK(cuStreamCreate(&stream, 0));
    return stream;
}

static sim_pool *new_pool(int location, sim_device device)
{
    sim_pool *pool = NULL;
    OK(cuMemPoolCreate(&pool, &(sim_pool_properties){ .type = SIM_MEM_ALLOCATION_TYPE_PINNED,
                                                      .location = { location, device } }));
    return pool;
}

static sim_address allocate_on(sim_stream *stream, size_t bytes)
{
    sim_address address = 0;
    OK(cuMemAllocAsync(&address, bytes, stream));
    return address;
}

static uint64_t figure(sim_pool *pool, int attribute)
{
    uint64_t value = 0;
    OK(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

TEST(a_pool_grows_in_chunks_and_shrinks_only_after_a_synchronisation)
{
    sim_pool *pool = NULL;
    start_on(0);
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemFreeAsync(allocate_on(NULL, 33 * MIB), NULL));
    OK(cuMemFreeAsync(allocate_on(NULL, 64 * MIB), NULL));
    OK(cuMemPoolTrimTo(pool, 0));
    CARD_HOLDS(0, 64 * MIB);
    GIVES(figure(pool, SIM_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 64 * MIB);
    GIVES(figure(pool, SIM_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    OK(cuCtxSynchronize());
    CARD_HOLDS(0, 0);
    GIVES(figure(pool, SIM_MEMPOOL_ATTR_RESERVED_MEM_HIGH), 64 * MIB);
}

TEST(a_synchronisation_covers_only_the_frees_before_it)
{
    sim_event *event = NULL;
    start_on(0);
    sim_stream *one = new_stream(), *other = new_stream();
    const sim_address blocks[] = { allocate_on(one, 32 * MIB), allocate_on(one, 64 * MIB),
                                   allocate_on(one, 128 * MIB) };
    OK(cuEventCreate(&event, 0));
    OK(cuMemFreeAsync(blocks[0], one));
    OK(cuEventRecord(event, one));
    OK(cuMemFreeAsync(blocks[1], one));
    OK(cuMemFreeAsync(blocks[2], other));
    OK(cuEventSynchronize(event));
    CARD_HOLDS(0, 192 * MIB);
    OK(cuStreamSynchronize(one));
    CARD_HOLDS(0, 128 * MIB);
}

TEST(stream_zero_differs_in_the_per_thread_forms)
{
    start_on(0);
    OK(cuMemFreeAsync_ptsz(allocate_on(NULL, 1), NULL));
    OK(cuStreamSynchronize(NULL));
    CARD_HOLDS(0, 32 * MIB);
    OK(cuStreamSynchronize(SIM_STREAM_PER_THREAD));
    CARD_HOLDS(0, 0);
}

TEST(a_pool_keeps_its_threshold_until_it_is_trimmed_or_the_card_is_full)
{
    uint64_t threshold = 96 * MIB;
    start_on(0);
    sim_pool *pool = new_pool(SIM_MEM_LOCATION_TYPE_DEVICE, 0);
    OK(cuDeviceSetMemPool(0, pool));
    OK(cuMemPoolSetAttribute(pool, SIM_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    OK(cuMemFree_v2(allocate_on(NULL, 500 * MIB)));
    OK(cuStreamSynchronize(NULL));
    CARD_HOLDS(0, 96 * MIB);
    OK(cuMemPoolTrimTo(pool, 32 * MIB));
    CARD_HOLDS(0, 32 * MIB);
    allocate(1024 * MIB);
    GIVES(figure(pool, SIM_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
}

TEST(a_destroyed_pool_waits_for_its_allocations)
{
    sim_pool *current = NULL;
    start_on(0);
    sim_pool *pool = new_pool(SIM_MEM_LOCATION_TYPE_DEVICE, 0);
    OK(cuDeviceSetMemPool(0, pool));
    const sim_address address = allocate_on(NULL, 1);
    OK(cuMemPoolDestroy(pool));
    CARD_HOLDS(0, 32 * MIB);
    OK(cuDeviceGetMemPool(&current, 0));
    GIVES(cuMemPoolDestroy(current), SIM_ERROR_INVALID_VALUE);
    OK(cuMemFree_v2(address));
    CARD_HOLDS(0, 0);
}

TEST(the_stream_or_the_pool_chooses_the_card)
{
    sim_address address = 0;
    start_on(1);
    sim_stream *stream = new_stream();
    start_on(0);
    allocate_on(stream, 1);
    OK(cuMemAllocFromPoolAsync(&address, 33 * MIB, new_pool(SIM_MEM_LOCATION_TYPE_DEVICE, 2), NULL));
    OK(cuMemAllocFromPoolAsync(&address, MIB, new_pool(SIM_MEM_LOCATION_TYPE_HOST, 0), NULL));
    CARD_HOLDS(0, 0);
    CARD_HOLDS(1, 32 * MIB);
    CARD_HOLDS(2, 64 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_grows_in_chunks_and_shrinks_only_after_a_synchronisation),
        cmocka_unit_test(a_synchronisation_covers_only_the_frees_before_it),
        cmocka_unit_test(stream_zero_differs_in_the_per_thread_forms),
        cmocka_unit_test(a_pool_keeps_its_threshold_until_it_is_trimmed_or_the_card_is_full),
        cmocka_unit_test(a_destroyed_pool_waits_for_its_allocations),
        cmocka_unit_test(the_stream_or_the_pool_chooses_the_card),
    };
    return run_apart(tests, TESS_COUNT(tests));
}
