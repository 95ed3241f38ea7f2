"""What the limit file's writer knows better than the library: the true charge, and what has been lent out."""

from contextlib import ExitStack
from threading import Thread

import ways
from client import Buffer, wait_until
from cuda import MIB
from harness import LIMIT, Behaviour, for_each, simulated_only

REQUEST = LIMIT // 2
SIZE = 128 * MIB
FOR_EVER = 600_000


class Correction(Behaviour):
    @for_each(correction={"more": SIZE, "less": -SIZE})
    def test_a_running_process_is_charged_and_told(self, correction):
        self.limit.set(context_bytes=2 * SIZE)
        cuda = self.program()
        self.limit.set(context_bytes=2 * SIZE, correction=correction)
        used = 2 * SIZE + correction
        self.assert_room(cuda, LIMIT - used)
        self.assertEqual(self.nvml(cuda.uuid()).memory(), (LIMIT, 0, LIMIT - used, used))

    def test_it_counts_against_what_is_allowed(self):
        self.limit.set(request=REQUEST, correction=SIZE)
        self.assert_room(self.program(), REQUEST - SIZE)

    def test_one_beyond_the_limit_refuses_everything_and_takes_nothing_away(self):
        cuda = self.program()
        pointer = cuda.allocate(SIZE)
        self.limit.set(correction=2 * LIMIT)
        self.assertEqual(self.nvml(cuda.uuid()).memory(), (LIMIT, 0, 0, LIMIT))
        with self.refused():
            cuda.allocate(2 * MIB)
        cuda.free(pointer)

    def test_queries_never_show_more_free_than_the_limit(self):
        self.limit.set(correction=-SIZE)
        cuda = self.program()
        self.assertEqual(self.nvml(cuda.uuid()).memory(), (LIMIT, 0, LIMIT, 0))

    def test_it_puts_no_limit_on_a_gpu_that_has_none(self):
        self.limit.set("none", correction=-SIZE, lent_out=SIZE, wait_ms=FOR_EVER)
        self.program().allocate(2 * LIMIT)


class LentOut(Behaviour):
    """The card has room throughout, so only the file can make a call wait."""

    def lend_out(self, size, **settings):
        self.limit.set(**{"request": REQUEST, "lent_out": size, "wait_ms": FOR_EVER, "agent": "yes",
                          **settings})

    def assert_asks_first(self, action, **settings):
        outsider, results = self.outsider(), []
        free = outsider.memory().free
        waiter = Thread(target=lambda: results.append(action()), daemon=True)
        waiter.start()
        wait_until(lambda: self.limit.wanted() or not waiter.is_alive(), "it asks")
        self.assertAlmostEqual(self.limit.wanted(), SIZE, delta=MIB)  # a pitch is not known yet
        self.assertEqual(outsider.memory().free, free)
        self.lend_out(0, **settings)
        waiter.join()
        self.assertEqual((len(results), self.limit.wanted()), (1, 0))

    @simulated_only
    @for_each(way={name: way for name, way in ways.WAYS.items() if name != "managed"})
    def test_an_allocation_that_reaches_into_it_asks_before_the_driver_is_tried(self, way):
        cuda = self.program()
        self.lend_out(REQUEST - SIZE // 2)
        self.assert_asks_first(lambda: way(cuda, SIZE, ExitStack()))
        self.assert_room(cuda, REQUEST - SIZE)

    @simulated_only
    def test_a_context_asks(self):
        self.lend_out(REQUEST, context_bytes=SIZE)
        cuda = self.driver()
        self.assert_asks_first(cuda.use_device, context_bytes=SIZE)

    def test_it_begins_one_byte_above_the_rest_of_the_request(self):
        self.lend_out(SIZE, correction=MIB)
        cuda = self.program()
        cuda.allocate(REQUEST - SIZE - MIB)
        cuda.client.start(cuda.address("cuMemAlloc_v2"), Buffer("Q"), 1)
        wait_until(lambda: self.limit.wanted() == 1, "it asks")
        self.lend_out(SIZE - 1, correction=MIB)
        self.assertEqual(cuda.client.finish_int(), 0)

    def test_it_is_shown_as_free(self):
        self.lend_out(SIZE)
        self.assertEqual(self.program().memory(), (REQUEST, LIMIT))

    def test_nothing_is_asked_for_beyond_the_request(self):
        self.lend_out(SIZE)
        cuda = self.program()
        with self.refused():
            cuda.allocate(REQUEST + 1)
        self.lend_out(SIZE, allowed=LIMIT)
        cuda.allocate(REQUEST + 1)

    def test_managed_memory_does_not_ask_since_it_need_not_be_on_the_card(self):
        self.lend_out(REQUEST)
        cuda = self.program()
        ways.WAYS["managed"](cuda, SIZE, ExitStack())
        self.assertEqual(cuda.memory().free, REQUEST - SIZE)

    def test_a_pool_reuses_its_memory_without_asking(self):
        self.limit.set(request=REQUEST)
        cuda = self.program()
        cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocAsync", SIZE, 0), 0)
        self.lend_out(REQUEST)
        cuda.memory()
        self.assertTrue(cuda.get("cuMemAllocAsync", SIZE, 0))

    def test_with_no_answer_the_driver_is_tried_and_the_same_figure_is_not_asked_for_again(self):
        self.lend_out(REQUEST, wait_ms=50)
        cuda = self.program()
        cuda.allocate(SIZE)
        self.assertEqual(self.limit.wanted(), 0)
        self.lend_out(REQUEST)
        cuda.allocate(SIZE)
        self.lend_out(REQUEST - 1)
        cuda.client.start(cuda.address("cuMemAlloc_v2"), Buffer("Q"), SIZE)
        wait_until(lambda: self.limit.wanted() == SIZE, "it asks")
