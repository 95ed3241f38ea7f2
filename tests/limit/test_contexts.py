"""The charge for each context, and what ends with one."""

from contextlib import ExitStack

import ways
from client import Buffer
from cuda import DOORS, EMPTY_KERNEL, INVALID_DEVICE, MIB
from harness import LIMIT, ROUNDING, Behaviour, for_each, hami, simulated_only

CONTEXT = 100 * MIB + 1
SIZE = 128 * MIB
CREATORS = {"cuCtxCreate_v2": (0, 0), "cuCtxCreate_v3": (0, 0, 0, 0), "cuCtxCreate_v4": (0, 0, 0)}
HEAP_SIZE = 2


class Contexts(Behaviour):
    def setUp(self):
        super().setUp()
        self.limit.set(context_bytes=CONTEXT)

    def watch(self, cuda):
        nvml = self.nvml(cuda.uuid())
        return lambda: nvml.memory().used

    def test_each_process_pays_for_its_context(self):
        first = self.program()
        self.assert_room(first, LIMIT - CONTEXT)
        self.program()
        self.assert_room(first, LIMIT - 2 * CONTEXT)

    @for_each(door=DOORS)
    def test_a_context_that_does_not_fit_is_refused_until_it_does(self, door):
        first, second = self.program(), self.driver(door)
        pointer = first.allocate(LIMIT - 2 * CONTEXT + 1)
        with self.refused():
            second.use_device()
        for symbol, arguments in CREATORS.items():
            with self.refused():
                second.get(symbol, *arguments)
        first.free(pointer)
        first.allocate(LIMIT - 2 * CONTEXT)
        self.assert_room(second.use_device(), 0)

    @hami(16)
    @for_each(release=["cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2"], door=DOORS)
    def test_the_primary_context_is_charged_once_until_its_last_release(self, release, door):
        cuda = self.program(door).use_device().use_device()
        used = self.watch(cuda)
        cuda.allocate(SIZE)
        for _ in range(3):
            self.assertEqual(used(), CONTEXT + SIZE)
            cuda.call(release, 0)
        self.assertEqual(used(), 0)
        self.assert_room(cuda.use_device(), LIMIT - CONTEXT)

    def test_retaining_again_costs_nothing_even_at_the_limit(self):
        cuda = self.program()
        cuda.allocate(LIMIT - CONTEXT)
        self.assert_room(cuda.use_device(), 0)

    @hami(16)
    @for_each(reset=["cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2"], door=DOORS)
    def test_a_reset_frees_the_memory_and_the_next_retain_is_charged_again(self, reset, door):
        cuda = self.program(door)
        used = self.watch(cuda)
        cuda.allocate(SIZE)
        cuda.call(reset, 0)
        self.assertEqual(used(), 0)
        self.assert_room(cuda.use_device(), LIMIT - CONTEXT)

    def test_a_reset_leaves_the_count_of_retains_as_it_was(self):
        cuda = self.program()
        used = self.watch(cuda)
        cuda.call("cuDevicePrimaryCtxReset_v2", 0)
        cuda.use_device().call("cuDevicePrimaryCtxRelease_v2", 0)
        self.assertEqual(used(), CONTEXT)
        cuda.call("cuDevicePrimaryCtxRelease_v2", 0)
        self.assertEqual(used(), 0)

    @hami(10, 16)
    @for_each(create=list(CREATORS), door=DOORS)
    def test_a_created_context_is_charged_and_takes_only_its_own_memory_with_it(self, create, door):
        cuda = self.program(door)
        cuda.allocate(SIZE)
        context = cuda.get(create, *CREATORS[create])
        cuda.allocate(2 * SIZE)
        self.assert_room(cuda, LIMIT - 2 * CONTEXT - 3 * SIZE)
        cuda.call("cuCtxDestroy_v2", context)
        self.assert_room(cuda.use_device(), LIMIT - CONTEXT - SIZE)

    @simulated_only
    @for_each(end=["cuCtxDestroy", "cuCtxDetach"], door=DOORS)
    def test_the_oldest_calls_for_contexts_are_counted_too(self, end, door):
        cuda = self.driver(door)
        used = self.watch(cuda)
        context = cuda.get("cuCtxCreate", 0, 0)
        self.assertEqual(used(), CONTEXT)
        cuda.call(end, context)
        self.assertEqual(used(), 0)

    @for_each(door=DOORS)
    def test_a_green_context_is_charged_until_it_is_destroyed(self, door):
        cuda, multiprocessors, default_stream = self.driver(door), 1, 1
        used, resource = self.watch(cuda), Buffer("1024s")
        cuda.call("cuDeviceGetDevResource", 0, resource, multiprocessors)
        green = cuda.get("cuGreenCtxCreate", cuda.get("cuDevResourceGenerateDesc", resource, 1), 0,
                         default_stream)
        self.assertGreaterEqual(used(), CONTEXT)
        cuda.call("cuGreenCtxDestroy", green)
        self.assertEqual(used(), 0)

    @for_each(way=[name for name in ways.EXACT if name != "virtual"])
    def test_memory_that_belongs_to_a_context_ends_with_it(self, way):
        cuda = self.driver()
        context = cuda.get("cuCtxCreate_v2", 0, 0)
        ways.EXACT[way](cuda, SIZE, ExitStack())
        cuda.call("cuCtxDestroy_v2", context)
        self.assert_room(cuda.use_device(), LIMIT - CONTEXT)

    @for_each(way=["virtual", "async", "pool"])
    def test_handles_and_pools_outlive_the_context(self, way):
        cuda = self.program()
        context = cuda.get("cuCtxCreate_v2", 0, 0)
        ways.WAYS[way](cuda, SIZE, ExitStack())
        cuda.call("cuCtxDestroy_v2", context)
        self.assert_room(cuda.use_device(), LIMIT - CONTEXT - SIZE, ROUNDING)

    def test_a_context_gives_back_what_it_was_charged_though_the_charge_has_changed(self):
        cuda = self.program()
        self.limit.set(context_bytes=2 * CONTEXT)
        self.assert_room(cuda, LIMIT - CONTEXT)
        cuda.call("cuDevicePrimaryCtxRelease_v2", 0)
        self.assert_room(cuda.use_device(), LIMIT - 2 * CONTEXT)

    def test_a_context_that_the_driver_refuses_costs_nothing(self):
        cuda = self.program()
        self.assertNotEqual(cuda.status("cuCtxCreate_v2", 0, 0, 0), 0)
        for device in -1, 9999:
            self.assertEqual(cuda.status("cuDevicePrimaryCtxRetain", Buffer("Q"), device), INVALID_DEVICE)
        self.assert_room(cuda, LIMIT - CONTEXT)

    @for_each(door=DOORS)
    def test_a_larger_device_heap_is_charged_until_the_context_ends(self, door):
        cuda = self.program(door)
        heap = cuda.get("cuCtxGetLimit", HEAP_SIZE)
        with self.refused():
            cuda.call("cuCtxSetLimit", HEAP_SIZE, heap + LIMIT - CONTEXT + 1)
        cuda.call("cuCtxSetLimit", HEAP_SIZE, heap + SIZE)
        self.assert_room(cuda, LIMIT - CONTEXT - SIZE)
        cuda.call("cuDevicePrimaryCtxRelease_v2", 0)
        self.assert_room(cuda.use_device(), LIMIT - CONTEXT)

    @for_each(door=DOORS)
    def test_code_is_covered_by_the_charge_for_the_context(self, door):
        cuda = self.program(door)
        cuda.allocate(LIMIT - CONTEXT)
        cuda.call("cuModuleUnload", cuda.get("cuModuleLoadData", EMPTY_KERNEL))
        self.assert_room(cuda, 0)
