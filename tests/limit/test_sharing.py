"""A limit is for one GPU, named by its UUID, and covers all the processes under it together."""

from cuda import DOORS, GIB, MIB
from harness import CARD, CARDS, LIMIT, Behaviour, Limit, for_each, hami, simulated_only

SIZE = 256 * MIB


class SeveralProcesses(Behaviour):
    @hami(17)
    def test_one_limit_covers_all_the_processes_whatever_their_doors(self):
        programs = [self.program(door) for door in DOORS]
        pointers = [cuda.allocate(200 * MIB) for cuda in programs]
        for cuda in programs:
            self.assert_room(cuda, LIMIT - 800 * MIB)
        programs[0].free(pointers[0])
        self.assert_room(programs[1], LIMIT - 600 * MIB)

    def test_a_neighbour_under_another_limit_carries_on(self):
        other = Limit(self.folder / "other")
        greedy, neighbour = self.program(), self.program(TESSERA_LIMIT_FILE=other.path)
        greedy.allocate(LIMIT)
        self.assert_room(greedy, 0)
        self.assert_room(neighbour, LIMIT)

    def test_racing_processes_and_threads_get_exactly_the_limit_between_them(self):
        programs = [self.program() for _ in range(3)]
        racers = programs + [cuda.new_thread().use_device() for cuda in programs]
        allocators = [cuda.address("cuMemAlloc_v2") for cuda in racers]
        for cuda, allocator in zip(racers, allocators):
            cuda.client.start("client_take", allocator, MIB // 4, 2**20)
        self.assertEqual(sum(cuda.client.finish() for cuda in racers), LIMIT // (MIB // 4))

    def test_racers_that_fit_together_are_never_refused(self):
        programs = [self.program() for _ in range(2)]
        racers = programs + [cuda.new_thread().use_device() for cuda in programs]
        calls = [(cuda.address("cuMemAlloc_v2"), cuda.address("cuMemFree_v2")) for cuda in racers]
        self.limit.set(4 * MIB)
        for cuda, functions in zip(racers, calls):
            cuda.client.start("client_take_and_free", *functions, MIB, 2000)
        self.assertEqual([cuda.client.finish() for cuda in racers], [2000] * 4)
        self.assert_room(programs[0], 4 * MIB)


@simulated_only
class SeveralGpus(Behaviour):
    @hami(9)
    @for_each(visible={"indices": "3,2", "uuids": f"{CARDS[3]},{CARDS[2]}", "prefixes": "GPU-44,GPU-33"})
    def test_limits_and_use_follow_the_uuid_whatever_the_ordinal(self, visible):
        self.limit.set(gpus={CARDS[2]: f"limit={GIB}", CARDS[3]: f"limit={2 * GIB}"})
        cuda = self.program(CUDA_VISIBLE_DEVICES=visible)
        cuda.allocate(SIZE)
        self.assert_room(cuda, 2 * GIB - SIZE)
        self.assert_room(cuda.use_device(1), GIB)
        self.assert_room(self.driver().use_device(3), 2 * GIB - SIZE)
        self.assertEqual([self.nvml(each).memory().used for each in CARDS], [0, 0, 0, SIZE])

    def test_a_star_gives_each_other_gpu_a_limit_of_its_own(self):
        self.limit.set(gpus={"*": f"limit={GIB}", CARDS[1]: f"limit={SIZE}"})
        cuda = self.driver()
        for device, limit in enumerate([GIB, SIZE, GIB, GIB]):
            cuda.use_device(device).allocate(limit)
            self.assert_room(cuda, 0)

    def test_a_gpu_that_no_line_covers_gives_nothing(self):
        self.limit.set(gpus={CARDS[1]: f"limit={GIB}"})
        cuda = self.driver()
        with self.refused():
            cuda.create(2 * MIB, device=0)
        self.assertEqual(cuda.get("cuDeviceTotalMem_v2", 0), 0)

    def test_memory_goes_back_to_its_own_gpu_whichever_is_current(self):
        cuda = self.program()
        pointer = cuda.allocate(SIZE)
        cuda.use_device(1).allocate(2 * SIZE)
        cuda.free(pointer)
        self.assert_room(cuda, LIMIT - 2 * SIZE)
        self.assert_room(cuda.use_device(0), LIMIT)

    def test_a_stream_a_pool_or_a_handle_says_which_gpu_pays(self):
        cuda = self.driver().use_device(1)
        stream = cuda.new_stream()
        cuda.use_device(0)
        cuda.get("cuMemAllocAsync", SIZE, stream)
        cuda.get("cuMemAllocFromPoolAsync", 2 * SIZE, cuda.new_pool(device=2), cuda.new_stream())
        cuda.create(3 * SIZE, device=3)
        for device in range(4):
            self.assert_room(cuda.use_device(device), LIMIT - device * SIZE)

    def test_a_gpu_without_a_limit_gives_all_that_it_has(self):
        self.limit.set(gpus={CARDS[0]: "limit=none", "*": f"limit={GIB}"})
        cuda = self.program()
        cuda.allocate(CARD - GIB)
        self.assert_room(cuda.use_device(1), GIB)

    def test_more_gpus_than_the_ledger_has_room_for_are_refused_not_unlimited(self):
        self.limit = Limit(self.folder / "small", gpu_capacity=1)
        cuda = self.driver()
        cuda.create(SIZE, device=0)
        with self.refused():
            cuda.create(2 * LIMIT, device=1)
        self.assert_room(cuda.use_device(0), LIMIT - SIZE)
