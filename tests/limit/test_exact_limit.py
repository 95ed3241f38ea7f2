"""Every way to take device memory is charged, through every door, to the byte."""

from contextlib import ExitStack

import ways
from client import Buffer
from cuda import DOORS, GIB, INVALID_CONTEXT, INVALID_VALUE, MIB, Failure
from harness import LIMIT, ROUNDING, Behaviour, for_each, hami, simulated_only

SIZE = 256 * MIB


class EveryWay(Behaviour):
    def check(self, way, door, rounding):
        cuda = self.program(door)
        with self.refused(), ExitStack() as undo:
            way(cuda, 2 * LIMIT, undo)
        self.assert_room(cuda, LIMIT, rounding)

        filler = cuda.allocate(LIMIT - SIZE + 1)
        with self.refused(), ExitStack() as undo:
            way(cuda, SIZE, undo)
        cuda.free(filler)

        filler = cuda.allocate(LIMIT - SIZE - rounding)
        with ExitStack() as undo:
            way(cuda, SIZE, undo)
            cuda.free(filler)
            self.assert_room(cuda, LIMIT - SIZE, rounding)
        self.assert_room(cuda, LIMIT, rounding)

    @hami(4)
    @for_each(way=ways.EXACT, door=DOORS)
    def test_memory_of_a_known_size_is_refused_one_byte_over_charged_and_given_back(self, way, door):
        self.check(way, door, 0)

    @hami(1, 2, 4, 5)
    @for_each(way=ways.RESERVED, door=DOORS)
    def test_pool_and_graph_memory_is_refused_one_byte_over_charged_and_given_back(self, way, door):
        self.check(way, door, ROUNDING)

    @simulated_only
    @for_each(way=ways.WAYS)
    def test_a_refusal_leaves_nothing_on_the_card(self, way):
        cuda, outsider = self.program(), self.outsider()
        before = outsider.memory().free
        with ExitStack() as undo:
            with self.refused():
                way(cuda, 2 * LIMIT, undo)
            self.assertEqual(outsider.memory().free, before)

    @simulated_only
    @hami(7)
    @for_each(way={name: way for name, way in ways.WAYS.items() if name != "managed"})
    def test_nothing_is_charged_when_the_card_itself_refuses(self, way):
        cuda, outsider = self.program(), self.outsider()
        hoard = outsider.allocate(outsider.memory().free - SIZE // 2)
        with self.refused(), ExitStack() as undo:
            way(cuda, SIZE, undo)
        outsider.free(hoard)
        self.assert_room(cuda, LIMIT)


class Linear(Behaviour):
    def test_odd_sizes_add_up_to_the_byte(self):
        self.limit.set(LIMIT + 7)
        cuda, sizes = self.program(), [1, 511, 513, 2 * MIB + 1, 100_000_003]
        pointers = [cuda.allocate(size) for size in sizes]
        self.assert_room(cuda, LIMIT + 7 - sum(sizes))
        cuda.free(pointers[3])
        self.assert_room(cuda, LIMIT + 7 - sum(sizes) + sizes[3])

    @for_each(size=[2**63, 2**64 - MIB, 2**64 - 1])
    def test_a_size_that_would_wrap_round_is_refused(self, size):
        cuda = self.program()
        cuda.allocate(MIB)
        for symbol, extra in ("cuMemAlloc_v2", ()), ("cuMemAllocManaged", (1,)):
            with self.refused():
                cuda.get(symbol, size, *extra)
        for symbol, arguments in (("cuMemAllocPitch_v2", (Buffer("Q"), size, 2, 4)),
                                  ("cuMemAllocAsync", (size, 0)),
                                  ("cuArrayCreate_v2", (Buffer("2Q2I", size, 2, ways.FLOAT, 4),))):
            with self.assertRaises(Failure):
                cuda.get(symbol, *arguments)
        self.assert_room(cuda, LIMIT - MIB)

    @for_each(symbol=["cuMemAlloc_v2", "cuMemAllocManaged", "cuMemAllocAsync"])
    def test_bad_arguments_get_the_drivers_own_answer_and_cost_nothing(self, symbol):
        cuda, outsider = self.program(), self.outsider()
        last = int(symbol == "cuMemAllocManaged")
        for arguments in (0, MIB, last), (Buffer("Q"), 0, last):
            self.assertEqual(cuda.status(symbol, *arguments), outsider.status(symbol, *arguments))
        self.assert_room(cuda, LIMIT)

    @hami(8)
    @for_each(door=DOORS)
    def test_a_thread_without_a_context_gets_the_drivers_error(self, door):
        cuda = self.program(door)
        thread = cuda.new_thread()
        self.assertEqual(thread.status("cuMemAlloc_v2", Buffer("Q"), MIB), INVALID_CONTEXT)
        self.assertEqual(thread.status("cuMemGetInfo_v2", Buffer("Q"), Buffer("Q")), INVALID_CONTEXT)
        self.assert_room(cuda, LIMIT)

    def test_memory_freed_by_another_thread_is_given_back(self):
        cuda = self.program()
        cuda.new_thread().use_device().free(cuda.allocate(SIZE))
        self.assert_room(cuda, LIMIT)

    def test_freeing_twice_gives_back_once(self):
        cuda = self.program()
        cuda.allocate(SIZE)
        pointer = cuda.allocate(SIZE)
        cuda.free(pointer)
        self.assertEqual(cuda.status("cuMemFree_v2", pointer), INVALID_VALUE)
        self.assert_room(cuda, LIMIT - SIZE)

    def test_a_free_that_the_driver_rejects_gives_nothing_back(self):
        cuda = self.program()
        pointer = cuda.allocate(SIZE)
        self.assertNotEqual(cuda.status("cuMemFree_v2", pointer + 512), 0)
        self.assert_room(cuda, LIMIT - SIZE)
        cuda.free(pointer)
        self.assert_room(cuda, LIMIT)

    def test_linear_memory_may_be_freed_in_stream_order(self):
        cuda = self.program()
        cuda.call("cuMemFreeAsync", cuda.allocate(SIZE), 0)
        cuda.synchronize()
        self.assert_room(cuda, LIMIT)

    @simulated_only
    @hami(10)
    @for_each(door=DOORS)
    def test_the_32_bit_calls_are_limited_and_write_32_bits(self, door):
        cuda = self.program(door)
        first, second = Buffer("2I", 0, 77), Buffer("2I", 0, 77)
        for symbol, arguments in (("cuMemAlloc", (LIMIT + 1,)), ("cuMemAllocPitch", (second, MIB, 1025, 4)),
                                  ("cuArrayCreate", (Buffer("4I", 8192, 8193, ways.FLOAT, 4),)),
                                  ("cuArray3DCreate", (Buffer("6I", 512, 512, 257, ways.FLOAT, 4, 0),))):
            with self.refused():
                cuda.get(symbol, *arguments)
        cuda.call("cuMemAlloc", first, SIZE)
        pointer = first.value
        cuda.call("cuMemGetInfo", first, second)
        self.assertEqual([first.values, second.values], [(LIMIT - SIZE, 77), (LIMIT, 77)])
        cuda.call("cuDeviceTotalMem", first, 0)
        self.assertEqual(first.values, (LIMIT, 77))
        cuda.call("cuMemFree", pointer)
        self.assert_room(cuda, LIMIT)


class Managed(Behaviour):
    def test_managed_memory_can_be_left_out_of_the_count(self):
        self.limit.set(managed="ignore")
        cuda = self.program()
        cuda.allocate(SIZE)
        pointer = cuda.get("cuMemAllocManaged", 2 * LIMIT, 1)
        self.assert_room(cuda, LIMIT - SIZE)
        cuda.free(pointer)
        self.assert_room(cuda, LIMIT - SIZE)

    def test_managed_memory_can_be_refused_outright(self):
        self.limit.set(managed="refuse")
        cuda = self.program()
        with self.refused():
            cuda.get("cuMemAllocManaged", MIB, 1)
        self.assert_room(cuda, LIMIT)


class Arrays(Behaviour):
    def test_every_level_of_a_mipmap_is_charged(self):
        cuda = self.program()
        cuda.get("cuMipmappedArrayCreate", Buffer("3Q3I4x", 4096, 4096, 0, ways.FLOAT, 4, 0), 3)
        self.assert_room(cuda, LIMIT - (256 + 64 + 16) * MIB)

    def test_the_layers_of_a_mipmap_do_not_shrink(self):
        cuda, layered = self.program(), 1
        cuda.get("cuMipmappedArrayCreate", Buffer("3Q3I4x", 1024, 1024, 8, ways.FLOAT, 4, layered), 2)
        self.assert_room(cuda, LIMIT - (128 + 32) * MIB)

    @for_each(element={"uint8": (1, 1, 1), "int16x2": (9, 2, 4), "halfx4": (0x10, 4, 8)})
    def test_an_array_is_charged_by_its_element(self, element):
        cuda, (kind, channels, size) = self.program(), element
        cuda.get("cuArrayCreate_v2", Buffer("2Q2I", 4096, 4096, kind, channels))
        self.assert_room(cuda, LIMIT - 16 * MIB * size)

    @for_each(flag={"sparse": 0x40, "deferred": 0x80})
    def test_an_array_with_no_memory_behind_it_is_free(self, flag):
        cuda = self.program()
        cuda.allocate(SIZE)
        array = cuda.get("cuArray3DCreate_v2", ways.volume(4 * GIB, flag))
        self.assert_room(cuda, LIMIT - SIZE)
        cuda.call("cuArrayDestroy", array)
        self.assert_room(cuda, LIMIT - SIZE)


class NotDeviceMemory(Behaviour):
    @hami(21)
    def test_host_memory_and_addresses_are_neither_charged_nor_refused(self):
        self.limit.set(4 * MIB)
        cuda = self.program()
        cuda.allocate(4 * MIB)
        cuda.get("cuMemAllocHost_v2", 8 * MIB)
        cuda.get("cuMemHostAlloc", 8 * MIB, 0)
        cuda.call("cuMemHostRegister_v2", cuda.client.call("aligned_alloc", MIB, 8 * MIB), 8 * MIB, 0)
        cuda.reserve_addresses(4 * GIB)
        self.assertEqual(self.nvml(cuda.uuid()).memory().used, 4 * MIB)

    @hami(6)
    def test_the_free_of_a_pointer_that_it_never_saw_reaches_the_driver(self):
        cuda = self.program()
        cuda.allocate(SIZE)
        # The driver is loaded at the same offsets in a process without the library.
        outsider = self.outsider()
        offset = outsider.address("cuMemAlloc_v2") - outsider.address("cuDriverGetVersion")
        pointer = Buffer("Q")
        self.assertEqual(cuda.client.call_int(cuda.address("cuDriverGetVersion") + offset, pointer, MIB), 0)
        cuda.free(pointer.value)
        self.assertEqual(cuda.status("cuMemFree_v2", pointer.value), INVALID_VALUE)
        self.assert_room(cuda, LIMIT - SIZE)
