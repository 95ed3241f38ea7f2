"""CUDA and NVML both show the slice, and nothing of the neighbours."""

from client import Buffer, wait_until
from cuda import (DOORS, EMPTY_KERNEL, GIB, INVALID_DEVICE, MIB, NVML_DOORS, NVML_INSUFFICIENT_SIZE,
                  NVML_VERSION_MISMATCH, PROCESS_LISTS, Failure, Nvml)
from harness import CARD, CARDS, LIMIT, Behaviour, for_each, hami, simulated_only

CONTEXT = 64 * MIB
SIZE = 100 * MIB + 3
COMPUTE_LISTS = [*PROCESS_LISTS[:3], "nvmlDeviceGetRunningProcessDetailList"]


class Memory(Behaviour):
    @hami(17)
    @for_each(door=DOORS)
    def test_cuda_shows_the_limit_and_what_all_its_processes_use(self, door):
        self.limit.set(context_bytes=CONTEXT)
        self.program().allocate(SIZE)
        self.outsider().allocate(SIZE)
        cuda = self.driver(door)
        self.assertEqual(cuda.get("cuDeviceTotalMem_v2", 0), LIMIT)
        self.assertEqual(cuda.use_device().memory(), (LIMIT - 2 * CONTEXT - SIZE, LIMIT))

    @for_each(door=NVML_DOORS)
    def test_nvml_agrees_with_cuda(self, door):
        self.limit.set(context_bytes=CONTEXT)
        cuda = self.program()
        cuda.allocate(SIZE)
        self.outsider().allocate(SIZE)
        for nvml in self.nvml(cuda.uuid(), door), Nvml(cuda.client, cuda.uuid()):
            expected = LIMIT, 0, cuda.memory().free, CONTEXT + SIZE
            self.assertEqual([nvml.memory_v1(), nvml.memory()], [expected, expected])

    def test_a_program_that_takes_all_that_is_reported_free_succeeds(self):
        self.limit.set(context_bytes=CONTEXT)
        cuda = self.program()
        cuda.allocate(cuda.memory().total * 3 // 4)
        cuda.allocate(cuda.memory().free)
        self.assertEqual(self.nvml(cuda.uuid()).memory(), (LIMIT, 0, 0, LIMIT))

    @hami(20)
    def test_queries_are_answered_when_more_is_held_than_the_limit(self):
        cuda = self.program()
        nvml = self.nvml(cuda.uuid())
        cuda.allocate(LIMIT)
        self.limit.set(SIZE)
        self.assertEqual(cuda.memory(), (0, SIZE))
        for memory in nvml.memory_v1(), nvml.memory():
            self.assertEqual(memory, (SIZE, 0, 0, SIZE))

    @hami(20)
    @for_each(limit=["none", 2**50])
    def test_the_total_is_never_more_than_the_cards(self, limit):
        self.limit.set(limit)
        cuda, outsider = self.program(), self.outsider()
        self.assertEqual(cuda.memory().total, outsider.memory().total)
        self.assertEqual(cuda.get("cuDeviceTotalMem_v2", 0), outsider.get("cuDeviceTotalMem_v2", 0))
        self.assertLessEqual(self.nvml(cuda.uuid()).memory().total,
                             self.nvml(cuda.uuid(), preload=()).memory().total)

    @simulated_only
    @hami(20)
    def test_without_a_limit_every_answer_is_the_drivers(self):
        self.limit.set("none")
        cuda, outsider = self.program(), self.outsider()
        cuda.allocate(GIB)
        outsider.allocate(GIB)
        inside, outside = self.nvml(CARDS[0]), self.nvml(CARDS[0], preload=())
        self.assertEqual(cuda.memory(), outsider.memory())
        for query in Nvml.memory, Nvml.memory_v1, Nvml.processes:
            self.assertEqual(query(inside), query(outside))

    @simulated_only
    @hami(20)
    def test_no_more_is_reported_free_than_the_card_has(self):
        cuda, outsider, nvml = self.program(), self.outsider(), self.nvml(CARDS[0])
        cuda.allocate(200 * MIB)
        outsider.allocate(outsider.memory().free - 50 * MIB)
        self.assertEqual(cuda.memory(), (50 * MIB, LIMIT))
        self.assertEqual(nvml.memory(), (LIMIT, LIMIT - 250 * MIB, 50 * MIB, 200 * MIB))
        self.assertEqual(nvml.memory_v1(), (LIMIT, 0, 50 * MIB, LIMIT - 50 * MIB))

    @simulated_only
    def test_cuda_and_nvml_agree_on_a_limit_beyond_the_card(self):
        self.limit.set(2 * CARD)
        cuda, nvml = self.program(), self.nvml(CARDS[0]).memory()
        self.assertEqual(cuda.memory(), (nvml.free, CARD))
        self.assertEqual(nvml.total, nvml.reserved + nvml.free + nvml.used)

    def test_the_drivers_errors_pass_through(self):
        cuda = self.program()
        self.assertEqual(cuda.status("cuDeviceTotalMem_v2", Buffer("Q"), 9999), INVALID_DEVICE)
        nvml, bare = self.nvml(cuda.uuid()), self.nvml(cuda.uuid(), preload=())
        with self.assertRaises(Failure) as raised:
            nvml.memory(version=0x01000028)
        self.assertEqual(raised.exception.code, NVML_VERSION_MISMATCH)
        for symbol in ["nvmlDeviceGetMemoryInfo", "nvmlDeviceGetMemoryInfo_v2", *COMPUTE_LISTS]:
            self.assertEqual(nvml.status(symbol, nvml.device, 0, 0), bare.status(symbol, bare.device, 0, 0))

    def test_either_half_of_the_answer_may_be_left_out(self):
        cuda, outsider, half = self.program(), self.outsider(), Buffer("Q")
        for arguments in (half, 0), (0, half):
            expected = outsider.status("cuMemGetInfo_v2", *arguments)
            self.assertEqual(cuda.status("cuMemGetInfo_v2", *arguments), expected)
            self.assertTrue(expected or half.value == LIMIT)


def sampled_pids(nvml):
    samples, count = Buffer("I28x" * 8), Buffer("I", 8)
    failed = nvml.status("nvmlDeviceGetProcessUtilization", nvml.device, samples, count, 0)
    return () if failed else samples.values[:count.value]


def active_pids(nvml):
    entries = Buffer("8xI28x" * 8)
    header = Buffer("2I2Q", 0x01000018, 8, 0, entries)
    failed = nvml.status("nvmlDeviceGetProcessesUtilizationInfo", nvml.device, header)
    return () if failed else entries.values[:header.values[1]]


def accounted_pids(nvml):
    pids, count = Buffer("8I"), Buffer("I", 8)
    nvml.call("nvmlDeviceGetAccountingPids", nvml.device, count, pids)
    return pids.values[:count.value]


class Processes(Behaviour):
    def setUp(self):
        super().setUp()
        self.limit.set(context_bytes=CONTEXT)
        self.first, self.second = self.program(), self.program()
        self.neighbour = self.outsider()
        self.first.allocate(SIZE)
        self.neighbour.allocate(SIZE)

    @for_each(door=NVML_DOORS)
    def test_only_the_limits_own_processes_are_listed(self, door):
        nvml = self.nvml(self.first.uuid(), door)
        own = {self.first.client.pid: CONTEXT + SIZE, self.second.client.pid: CONTEXT}
        for symbol in COMPUTE_LISTS:
            self.assertEqual(nvml.processes(symbol, room=2), (0, 2, own), symbol)
        for symbol in PROCESS_LISTS[3:]:
            self.assertEqual(nvml.processes(symbol), (0, 0, {}), symbol)

    def test_too_little_room_gives_the_count_of_its_own_processes(self):
        nvml = self.nvml(self.first.uuid())
        for symbol in COMPUTE_LISTS:
            for room in 0, 1:
                self.assertEqual(nvml.processes(symbol, room), (NVML_INSUFFICIENT_SIZE, 2, {}), symbol)
        count = Buffer("I")
        self.assertEqual(nvml.status(COMPUTE_LISTS[2], nvml.device, count, 0), NVML_INSUFFICIENT_SIZE)
        self.assertEqual(count.value, 2)

    def test_a_dead_process_leaves_the_list(self):
        nvml = self.nvml(self.first.uuid())
        self.first.client.kill()
        self.assertEqual(nvml.processes(), (0, 1, {self.second.client.pid: CONTEXT}))

    @simulated_only
    @for_each(pids={each.__name__: each for each in (sampled_pids, active_pids, accounted_pids)})
    def test_utilisation_and_accounting_show_nothing_of_the_neighbours(self, pids):
        inside, outside = self.nvml(CARDS[0]), self.nvml(CARDS[0], preload=())
        shown = []

        def all_three_are_busy():
            for cuda in self.first, self.second, self.neighbour:
                module = cuda.get("cuModuleLoadData", EMPTY_KERNEL)
                cuda.call("cuLaunchKernel", cuda.get("cuModuleGetFunction", module, "nothing"), *[1] * 6)
            shown[:] = pids(inside)
            return len(pids(outside)) == 3
        wait_until(all_three_are_busy, "the card shows all three")
        self.assertEqual(set(shown), {self.first.client.pid, self.second.client.pid})

    @simulated_only
    def test_a_process_is_listed_only_on_the_gpus_that_it_uses(self):
        self.second.use_device(1)
        self.assertEqual(self.nvml(CARDS[1]).processes(), (0, 1, {self.second.client.pid: CONTEXT}))
        self.assertEqual(self.nvml(CARDS[2]).processes(), (0, 0, {}))
