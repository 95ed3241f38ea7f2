"""Drivers and cards that differ from the usual ones."""

from contextlib import ExitStack

import ways
from client import RTLD_DEFAULT, Buffer
from cuda import DOORS, MIB, Failure
from harness import CARDS, LIMIT, Behaviour, for_each, simulated_only

SIZE = 256 * MIB
NVML_NOT_SUPPORTED = 3


@simulated_only
class OtherDrivers(Behaviour):
    @for_each(door=DOORS[2:])
    def test_a_driver_that_hands_out_addresses_which_it_does_not_export_is_limited(self, door):
        self.simulate(private_entry_points=True)
        cuda = self.program(door)
        for way in ways.WAYS.values():
            with ExitStack() as undo:
                way(cuda, SIZE, undo)
                self.assert_room(cuda, LIMIT - SIZE)
        self.assert_room(cuda, LIMIT)
        self.assertEqual(cuda.client.output(), "")

    @for_each(alignment=[64, 4096])
    def test_the_pitch_that_the_driver_chooses_is_charged_to_the_byte(self, alignment):
        self.simulate(pitch_alignment=alignment)
        cuda, rows = self.program(), 1000
        size = rows * -(-600 // alignment) * alignment
        filler = cuda.allocate(LIMIT - size + 1)
        with self.refused():
            cuda.get("cuMemAllocPitch_v2", Buffer("Q"), 600, rows, 4)
        self.assert_room(cuda, size - 1)
        cuda.free(filler)
        cuda.allocate(LIMIT - size)
        cuda.get("cuMemAllocPitch_v2", Buffer("Q"), 600, rows, 4)
        self.assert_room(cuda, 0)

    @for_each(way=["async", "pool", "graph", "graph_captured"])
    def test_a_small_request_whose_chunk_passes_the_limit_is_refused_and_undone(self, way):
        self.simulate(pool_chunk_bytes=SIZE)
        cuda, outsider = self.program(), self.outsider()
        filler = cuda.allocate(LIMIT - SIZE + 1)
        before = outsider.memory().free
        with ExitStack() as undo:
            with self.refused():
                ways.WAYS[way](cuda, MIB, undo)
            self.assertEqual(outsider.memory().free, before)
        cuda.free(filler)
        ways.WAYS[way](cuda, MIB, ExitStack())
        self.assert_room(cuda, LIMIT - SIZE)

    def test_a_larger_stack_is_charged_for_every_thread_that_the_card_can_run(self):
        self.simulate(sm_count=10, threads_per_sm=1000)
        cuda, stack_size = self.program(), 0
        before = cuda.get("cuCtxGetLimit", stack_size)
        cuda.call("cuCtxSetLimit", stack_size, before + 4096)
        self.assert_room(cuda, LIMIT - 10 * 1000 * 4096)
        cuda.call("cuCtxSetLimit", stack_size, before)
        self.assert_room(cuda, LIMIT)

    def test_processes_are_listed_by_their_own_pids_where_nvml_gives_the_hosts(self):
        self.simulate(nvml_pid_offset=100_000)
        cuda = self.program()
        cuda.allocate(SIZE)
        self.assertEqual(self.nvml(CARDS[0]).processes(), (0, 1, {cuda.client.pid: SIZE}))

    def test_a_card_with_no_figures_in_nvml_is_limited_all_the_same(self):
        self.simulate(nvml_memory_unsupported=True)
        self.assert_room(self.program(), LIMIT)
        with self.assertRaises(Failure) as raised:
            self.nvml(CARDS[0]).memory()
        self.assertEqual(raised.exception.code, NVML_NOT_SUPPORTED)


class Tools(Behaviour):
    @for_each(call=["cuMemGetInfo_v2", "cuCtxSetLimit"])
    def test_a_profiler_may_call_cuda_from_a_callback_while_a_context_is_made(self, call):
        self.use_tiny_driver()
        cuda = self.driver()
        cuda.client.call(cuda.address("tiny_call_back_on_retain"), cuda.client.dlsym(RTLD_DEFAULT, call))
        self.assert_room(cuda.use_device(), LIMIT)
