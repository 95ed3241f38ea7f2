"""Memory that outlives the call which seems to free it: in pools, mappings and graphs."""

from contextlib import ExitStack

import ways
from client import Buffer
from cuda import DOORS, MANAGED, MIB, ON_HOST_NUMA, Failure
from harness import LIMIT, ROUNDING, Behaviour, Limit, for_each, hami, simulated_only

SIZE = 256 * MIB


class Pools(Behaviour):
    def pool_with_idle_memory(self, cuda):
        pool = cuda.new_pool()
        cuda.keep_freed_memory(pool)
        cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocFromPoolAsync", 3 * SIZE, pool, 0), 0)
        cuda.synchronize()
        return pool

    @for_each(door=DOORS)
    def test_what_a_pool_keeps_is_charged_until_it_is_trimmed(self, door):
        cuda, neighbour = self.program(door), self.program()
        pool = self.pool_with_idle_memory(cuda)
        self.assert_room(neighbour, LIMIT - cuda.pool_reserved(pool))
        self.assertGreaterEqual(cuda.pool_reserved(pool), 3 * SIZE)
        cuda.call("cuMemPoolTrimTo", pool, 0)
        self.assert_room(neighbour, LIMIT)

    def test_a_pool_is_trimmed_before_its_owner_is_refused(self):
        cuda = self.program()
        pool = self.pool_with_idle_memory(cuda)
        cuda.allocate(LIMIT)
        self.assertEqual(cuda.pool_reserved(pool), 0)

    def test_what_a_pool_keeps_is_used_again_at_no_further_charge(self):
        cuda = self.program()
        pool = self.pool_with_idle_memory(cuda)
        cuda.allocate(LIMIT - cuda.pool_reserved(pool))
        cuda.get("cuMemAllocFromPoolAsync", 3 * SIZE, pool, 0)
        self.assert_room(cuda, 0)

    def test_memory_freed_in_a_stream_is_used_again_without_synchronising(self):
        cuda = self.program()
        stream = cuda.new_stream()
        for _ in range(5):
            cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocAsync", 3 * SIZE, stream), stream)
        cuda.synchronize()
        self.assert_room(cuda, LIMIT)

    @for_each(wait=["cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize"])
    def test_what_a_pool_releases_at_a_synchronisation_is_free_for_its_neighbours(self, wait):
        cuda, neighbour = self.program(), self.program()
        stream, event = cuda.new_stream(), cuda.get("cuEventCreate", 0)
        cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocAsync", 3 * SIZE, stream), stream)
        cuda.call("cuEventRecord", event, stream)
        cuda.call(wait, event if wait == "cuEventSynchronize" else stream)
        self.assert_room(neighbour, LIMIT - cuda.pool_reserved(cuda.get("cuDeviceGetDefaultMemPool", 0)))

    def test_a_destroyed_pool_is_charged_until_its_last_allocation_is_freed(self):
        cuda = self.program()
        pool = cuda.new_pool()
        pointer = cuda.get("cuMemAllocFromPoolAsync", SIZE, pool, 0)
        cuda.call("cuMemPoolDestroy", pool)
        self.assert_room(cuda, LIMIT - SIZE, ROUNDING)
        cuda.call("cuMemFreeAsync", pointer, 0)
        cuda.synchronize()
        self.assert_room(cuda, LIMIT)

    def test_a_pool_that_was_made_the_current_one_is_charged(self):
        cuda = self.program()
        cuda.call("cuDeviceSetMemPool", 0, cuda.new_pool())
        cuda.get("cuMemAllocAsync", SIZE, 0)
        self.assert_room(cuda, LIMIT - SIZE, ROUNDING)

    @hami(7)
    def test_the_figures_stay_right_over_many_cycles_and_refusals(self):
        cuda, live = self.program(), []
        pool = cuda.get("cuDeviceGetDefaultMemPool", 0)
        for step in range(300):
            live.append(cuda.get("cuMemAllocAsync", (step * 37 % 50 + 1) * MIB + step, 0))
            if len(live) > 4:
                cuda.call("cuMemFreeAsync", live.pop(step % 5), 0)
            if step % 7 == 0:
                with self.refused():
                    cuda.get("cuMemAllocAsync", LIMIT, 0)
            if step % 11 == 0:
                cuda.synchronize()
                self.assertEqual(cuda.memory().free, LIMIT - cuda.pool_reserved(pool))
        for pointer in live:
            cuda.call("cuMemFreeAsync", pointer, 0)
        cuda.synchronize()
        self.assert_room(cuda, LIMIT)

    def optional_pool(self, cuda, **properties):
        try:
            return cuda.new_pool(**properties)
        except Failure as failure:
            self.skipTest(f"the driver has no such pools: {failure}")

    def test_a_pool_in_host_memory_is_not_charged(self):
        self.limit.set(MIB)
        cuda = self.program()
        cuda.get("cuMemAllocFromPoolAsync", 64 * MIB, self.optional_pool(cuda, where=ON_HOST_NUMA), 0)
        self.assert_room(cuda, MIB)

    @for_each(policy=["charge", "refuse"])
    def test_a_managed_pool_follows_the_policy_for_managed_memory(self, policy):
        cuda = self.program()
        pool = self.optional_pool(cuda, kind=MANAGED)
        self.limit.set(managed=policy)
        cuda.memory()
        with self.refused():
            cuda.get("cuMemAllocFromPoolAsync", 2 * LIMIT if policy == "charge" else SIZE, pool, 0)


class Mappings(Behaviour):
    @hami(3)
    @for_each(door=DOORS)
    def test_a_released_handle_is_charged_until_it_is_unmapped(self, door):
        """llama.cpp grows its pool like this, and unmaps it all in one call."""
        cuda = self.program(door)
        start = cuda.reserve_addresses(2 * LIMIT)
        for offset in range(0, LIMIT, SIZE):
            handle = cuda.create(SIZE)
            cuda.map(handle, SIZE, start + offset)
            cuda.call("cuMemRelease", handle)
        with self.refused():
            cuda.create(2 * MIB)
        cuda.call("cuMemUnmap", start, SIZE)
        self.assert_room(cuda, SIZE)
        cuda.call("cuMemUnmap", start + SIZE, LIMIT - SIZE)
        self.assert_room(cuda, LIMIT)

    @for_each(door=DOORS)
    def test_a_retained_handle_is_charged_until_the_last_release(self, door):
        """NCCL frees like this."""
        cuda = self.program(door)
        address = cuda.map(cuda.create(SIZE), SIZE)
        handle = cuda.get("cuMemRetainAllocationHandle", address)
        cuda.call("cuMemRelease", handle)
        cuda.call("cuMemUnmap", address, SIZE)
        self.assert_room(cuda, LIMIT - SIZE)
        cuda.call("cuMemRelease", handle)
        self.assert_room(cuda, LIMIT)

    def test_a_handle_mapped_twice_is_charged_once_until_both_mappings_go(self):
        cuda = self.program()
        handle = cuda.create(SIZE)
        addresses = [cuda.map(handle, SIZE) for _ in range(2)]
        cuda.call("cuMemRelease", handle)
        for address in addresses:
            self.assert_room(cuda, LIMIT - SIZE)
            cuda.call("cuMemUnmap", address, SIZE)
        self.assert_room(cuda, LIMIT)

    @for_each(symbol=["cuMemMapArrayAsync", "cuMemMapArrayAsync_ptsz"], door=DOORS)
    def test_a_released_handle_is_charged_while_it_backs_an_array(self, symbol, door):
        cuda, deferred, tile_pool, map_operation, first_gpu = self.program(door), 0x80, 1, 1, 1
        array = cuda.get("cuArray3DCreate_v2", ways.volume(SIZE // 2, deferred))
        handle = cuda.create(SIZE, usage=tile_pool)
        cuda.call(symbol, Buffer("iQ40x2i2QI12x", 0, array, map_operation, 0, handle, 0, first_gpu), 1, 0)
        cuda.synchronize()
        cuda.call("cuMemRelease", handle)
        self.assert_room(cuda, LIMIT - SIZE)
        cuda.call("cuArrayDestroy", array)
        self.assert_room(cuda, LIMIT)

    def test_a_mapping_that_fails_holds_nothing(self):
        cuda = self.program()
        handle = cuda.create(SIZE)
        self.assertNotEqual(cuda.status("cuMemMap", cuda.reserve_addresses(SIZE) + 1, SIZE, 0, handle, 0), 0)
        cuda.call("cuMemRelease", handle)
        self.assert_room(cuda, LIMIT)

    @hami(8)
    def test_a_handle_needs_no_context(self):
        cuda = self.driver()
        handle = cuda.create(LIMIT)
        with self.refused():
            cuda.create(2 * MIB)
        cuda.call("cuMemRelease", handle)
        cuda.create(LIMIT)

    @hami(8)
    def test_a_handle_in_host_memory_is_not_charged(self):
        self.limit.set(MIB)
        cuda = self.driver()
        handle = cuda.create(8 * MIB, where=ON_HOST_NUMA)
        self.assert_room(cuda.use_device(), MIB)
        cuda.call("cuMemRelease", handle)
        self.assert_room(cuda, MIB)


class Imports(Behaviour):
    @hami(6)
    def test_the_exporter_pays_for_memory_that_another_process_opens(self):
        other = Limit(self.folder / "other")
        exporter, importer = self.program(), self.program(TESSERA_LIMIT_FILE=other.path)
        handle = Buffer("8Q")
        exporter.call("cuIpcGetMemHandle", handle, exporter.allocate(SIZE))
        pointer = importer.open_shared(handle)
        self.assert_room(importer, LIMIT)
        importer.call("cuIpcCloseMemHandle", pointer)
        self.assert_room(importer, LIMIT)
        self.assert_room(exporter, LIMIT - SIZE)

    @hami(6)
    def test_an_imported_handle_is_not_charged_a_second_time(self):
        cuda, as_descriptor, descriptor = self.program(), 1, Buffer("i")
        handle = cuda.create(SIZE, handle_types=as_descriptor)
        cuda.call("cuMemExportToShareableHandle", descriptor, handle, as_descriptor, 0)
        imported = cuda.get("cuMemImportFromShareableHandle", descriptor.value, as_descriptor)
        address = cuda.map(imported, SIZE)
        self.assert_room(cuda, LIMIT - SIZE)
        cuda.call("cuMemUnmap", address, SIZE)
        cuda.call("cuMemRelease", imported)
        self.assert_room(cuda, LIMIT - SIZE)


class Graphs(Behaviour):
    @simulated_only
    @for_each(suffix={"legacy": "", "ptsz": "_ptsz"}, door=DOORS, step=["upload", "instantiate"])
    def test_a_graph_too_big_for_the_limit_is_refused_when_it_is_uploaded(self, suffix, door, step):
        cuda = self.program(door)
        with self.refused(), ExitStack() as undo:
            graph, _ = ways.built_graph(cuda, 3 * SIZE, undo)
            cuda.allocate(2 * SIZE)
            if step == "upload":
                cuda.call(f"cuGraphUpload{suffix}", ways.instantiate(cuda, graph, undo), 0)
            else:
                ways.instantiate_and_upload(cuda, graph, f"cuGraphInstantiateWithParams{suffix}")
        self.assert_room(cuda, LIMIT - 2 * SIZE)

    def test_a_graph_that_frees_what_it_takes_can_be_launched_again_and_again(self):
        cuda, neighbour = self.program(), self.program()
        stream, graph = cuda.new_stream(), Buffer("Q")
        cuda.call("cuStreamBeginCapture_v2", stream, 0)
        cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocAsync", 3 * SIZE, stream), stream)
        cuda.call("cuStreamEndCapture", stream, graph)
        executable = cuda.get("cuGraphInstantiateWithFlags", graph.value, 0)
        for _ in range(5):
            cuda.call("cuGraphLaunch", executable, stream)
        cuda.synchronize()
        self.assert_room(neighbour, LIMIT - 3 * SIZE, ROUNDING)
        cuda.call("cuDeviceGraphMemTrim", 0)
        self.assert_room(neighbour, LIMIT)

    def test_a_graph_is_charged_for_what_is_alive_at_once_not_for_the_sum(self):
        cuda = self.program()
        stream, graph = cuda.new_stream(), Buffer("Q")
        cuda.call("cuStreamBeginCapture_v2", stream, 0)
        for _ in range(4):
            cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocAsync", 2 * SIZE, stream), stream)
        cuda.call("cuStreamEndCapture", stream, graph)
        cuda.call("cuGraphLaunch", cuda.get("cuGraphInstantiateWithFlags", graph.value, 0), stream)
        cuda.synchronize()
        self.assert_room(self.program(), LIMIT - 2 * SIZE, ROUNDING)

    def test_a_graph_that_has_run_is_refused_when_its_memory_has_gone_to_something_else(self):
        cuda, undo = self.program(), ExitStack()
        graph, pointer = ways.built_graph(cuda, 3 * SIZE, undo)
        executable = ways.instantiate(cuda, graph, undo)
        cuda.call("cuGraphLaunch", executable, 0)
        cuda.call("cuMemFreeAsync", pointer, 0)
        cuda.synchronize()
        cuda.allocate(2 * SIZE)
        with self.refused():
            cuda.call("cuGraphLaunch", executable, 0)
        self.assert_room(cuda, LIMIT - 2 * SIZE)

    def test_idle_graph_memory_is_trimmed_before_its_owner_is_refused(self):
        cuda = self.program()
        with ExitStack() as undo:
            graph, pointer = ways.built_graph(cuda, 3 * SIZE, undo)
            cuda.call("cuGraphLaunch", ways.instantiate(cuda, graph, undo), 0)
            cuda.call("cuMemFreeAsync", pointer, 0)
            cuda.synchronize()
            self.assert_room(cuda, LIMIT)

    def test_a_refusal_in_another_thread_does_not_spoil_a_capture(self):
        cuda, relaxed = self.program(), 2
        cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocAsync", SIZE, 0), 0)
        stream, graph = cuda.new_stream(), Buffer("Q")
        cuda.call("cuStreamBeginCapture_v2", stream, relaxed)
        cuda.get("cuMemAllocAsync", SIZE, stream)
        with self.refused():
            cuda.new_thread().use_device().allocate(LIMIT + 1)
        self.assertEqual(cuda.status("cuStreamEndCapture", stream, graph), 0)
