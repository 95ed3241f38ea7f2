"""The request is guaranteed; the rest of the limit is lent, and called back, through the limit file."""

import time
from contextlib import ExitStack
from threading import Thread

import ways
from client import Buffer, wait_until
from cuda import DOORS, EMPTY_KERNEL, MIB, Nvml
from harness import CARDS, LIMIT, Behaviour, for_each, simulated_only

REQUEST = LIMIT // 2
SIZE = 128 * MIB
FOR_EVER = 600_000


class Lending(Behaviour):
    def test_only_the_request_may_be_taken_until_more_is_allowed(self):
        self.limit.set(request=REQUEST)
        cuda = self.program()
        self.assert_room(cuda, REQUEST)
        self.assertEqual(cuda.memory().total, LIMIT)
        self.assertEqual(self.nvml(cuda.uuid()).memory(), (LIMIT, LIMIT - REQUEST, REQUEST, 0))

    @for_each(way=["linear", "virtual", "array", "async", "graph"])
    def test_a_running_process_can_use_a_loan_at_once(self, way):
        self.limit.set(request=REQUEST)
        cuda = self.program()
        cuda.allocate(REQUEST)
        with self.refused(), ExitStack() as undo:
            ways.WAYS[way](cuda, SIZE, undo)
        self.limit.set(request=REQUEST, allowed=LIMIT)
        ways.WAYS[way](cuda, SIZE, ExitStack())

    def test_a_loan_called_back_stops_new_allocations_and_takes_nothing_away(self):
        self.limit.set(request=REQUEST, allowed=LIMIT)
        cuda = self.program()
        cuda.allocate(SIZE)
        borrowed = cuda.allocate(REQUEST)
        self.limit.set(request=REQUEST)
        with self.refused():
            cuda.allocate(2 * MIB)
        self.assertEqual(self.nvml(cuda.uuid()).memory().used, REQUEST + SIZE)
        cuda.free(borrowed)
        self.assert_room(cuda, REQUEST - SIZE)

    def test_a_lower_limit_is_noticed_by_a_process_that_only_reuses_memory(self):
        cuda = self.program()
        cuda.free(cuda.allocate(SIZE))
        self.limit.set(SIZE - 1)
        time.sleep(0.03)
        with self.refused():
            cuda.allocate(SIZE)

    def test_a_limit_can_be_put_on_a_running_process_that_had_none(self):
        self.limit.set("none")
        cuda = self.program()
        cuda.allocate(SIZE)
        self.limit.set(LIMIT)
        self.assert_room(cuda, LIMIT - SIZE)


@simulated_only
class FullCard(Behaviour):
    """A borrower outside the limit has taken everything."""

    def fill_card(self, **settings):
        self.limit.set(**{"request": REQUEST, "allowed": LIMIT, "agent": "yes", **settings})
        self.borrower = self.outsider()
        self.loan = self.borrower.allocate(self.borrower.memory().free)

    def assert_waits_for_the_borrower(self, action):
        results = []
        waiter = Thread(target=lambda: results.append(action()), daemon=True)
        waiter.start()
        wait_until(lambda: self.limit.wanted() or not waiter.is_alive(), "it waits")
        self.assertTrue(waiter.is_alive(), "it did not wait")
        self.borrower.free(self.loan)
        waiter.join()
        self.assertEqual((len(results), self.limit.wanted()), (1, 0))

    @for_each(way={name: way for name, way in ways.WAYS.items() if name != "managed"})
    def test_an_allocation_within_the_request_waits_until_the_borrower_gives_way(self, way):
        cuda = self.program()
        self.fill_card(wait_ms=FOR_EVER)
        self.assert_waits_for_the_borrower(lambda: way(cuda, SIZE, ExitStack()))
        self.assert_room(cuda, LIMIT - SIZE)

    @for_each(door=DOORS,
              create={"primary": ("cuDevicePrimaryCtxRetain", 0), "own": ("cuCtxCreate_v2", 0, 0)})
    def test_a_context_waits(self, door, create):
        self.fill_card(wait_ms=FOR_EVER, context_bytes=SIZE)
        cuda = self.driver(door)
        self.assert_waits_for_the_borrower(lambda: cuda.get(*create))
        self.assertEqual(self.nvml(CARDS[0]).memory().used, SIZE)

    @for_each(door=DOORS[:3], load=["cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx",
                                    "cuModuleLoadFatBinary", "cuLibraryLoadData", "cuLibraryLoadFromFile"])
    def test_loading_code_waits(self, door, load):
        cuda, source = self.program(door), self.folder / "kernel.ptx"
        source.write_text(EMPTY_KERNEL)
        self.fill_card(wait_ms=FOR_EVER)
        code = str(source) if load.endswith(("Load", "File")) else EMPTY_KERNEL
        self.assert_waits_for_the_borrower(lambda: cuda.get(load, code, *[0] * 6))

    def test_code_that_is_loaded_lazily_waits_when_it_is_first_needed(self):
        self.simulate(lazy_loading=True)
        cuda = self.program()
        self.fill_card(wait_ms=FOR_EVER)
        module = cuda.get("cuModuleLoadData", EMPTY_KERNEL)
        self.assert_waits_for_the_borrower(lambda: cuda.get("cuModuleGetFunction", module, "nothing"))

    @for_each(call={"allocation": ("cuMemAlloc_v2", SIZE), "context": ("cuCtxCreate_v2", 0, 0),
                    "module": ("cuModuleLoadData", EMPTY_KERNEL)})
    def test_the_wait_ends_when_its_time_is_up_and_costs_nothing(self, call):
        cuda = self.program()
        self.fill_card(wait_ms=150, context_bytes=SIZE)
        cuda.memory()
        began = time.monotonic()
        with self.refused():
            cuda.get(*call)
        self.assertGreaterEqual(time.monotonic() - began, 0.14)
        self.assertEqual(self.limit.wanted(), 0)
        self.borrower.free(self.loan)
        self.assert_room(cuda, LIMIT)

    @for_each(size={"request": REQUEST + 1, "limit": LIMIT + 1})
    def test_nothing_waits_for_memory_beyond_the(self, size):
        cuda = self.program()
        self.fill_card(wait_ms=FOR_EVER)
        with self.refused():
            cuda.allocate(size)

    def begin_waiting(self, cuda):
        self.fill_card(wait_ms=FOR_EVER)
        cuda.client.start(cuda.address("cuMemAlloc_v2"), Buffer("Q"), SIZE)
        wait_until(lambda: self.limit.wanted() == SIZE, "it waits")

    def test_other_threads_carry_on_meanwhile_and_their_free_ends_the_wait(self):
        cuda = self.program()
        thread, pointer = cuda.new_thread().use_device(), cuda.allocate(SIZE)
        self.begin_waiting(cuda)
        self.assertEqual(thread.memory().total, LIMIT)
        thread.free(pointer)
        self.assertEqual(cuda.client.finish_int(), 0)

    def test_a_context_that_another_thread_destroys_makes_room_for_one_that_waits(self):
        cuda = self.driver()
        thread, context = cuda.new_thread(), cuda.get("cuCtxCreate_v2", 0, 0)
        self.fill_card(wait_ms=5000)
        cuda.client.start(cuda.address("cuDevicePrimaryCtxRetain"), Buffer("Q"), 0)
        wait_until(self.limit.wanted, "it waits")
        thread.call("cuCtxDestroy_v2", context)
        self.assertEqual(cuda.client.finish_int(), 0)

    def test_a_process_killed_while_it_waits_leaves_no_claim(self):
        cuda, survivor = self.program(), self.program()
        self.begin_waiting(cuda)
        cuda.client.kill()
        self.borrower.free(self.loan)
        self.assert_room(survivor, LIMIT)
        self.assertEqual(self.limit.wanted(), 0)

    def test_a_child_forked_while_a_thread_waits_is_not_stuck(self):
        cuda = self.program()
        thread = cuda.new_thread()
        self.begin_waiting(cuda)
        self.assertEqual(Nvml(thread.client.fork(), CARDS[0]).memory().total, LIMIT)

    @for_each(agent={"yes": ("yes", REQUEST - SIZE), "no": ("no", 0)})
    def test_the_unused_request_is_reported_free_only_if_an_agent_will_call_it_back(self, agent):
        cuda, (setting, free) = self.program(), agent
        cuda.allocate(SIZE)
        self.fill_card(agent=setting)
        self.assertEqual(cuda.memory(), (free, LIMIT))
        self.assertEqual(self.nvml(CARDS[0]).memory(), (LIMIT, LIMIT - SIZE - free, free, SIZE))
