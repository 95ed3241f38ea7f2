"""Whatever happens to a process, the others carry on and the count stays right."""

import random
import signal
import time

from client import Buffer
from cuda import MIB, Cuda, Nvml
from harness import LIMIT, Behaviour, for_each, hami

SIZE = 256 * MIB


class Ends(Behaviour):
    @for_each(end=["kill", "exit", "exec"])
    def test_the_memory_of_an_ended_program_is_free_at_the_next_allocation(self, end):
        self.limit.set(context_bytes=MIB)
        ended, survivor = self.program(), self.program()
        ended.allocate(SIZE)
        ended.create(SIZE)
        ended.get("cuMemAllocAsync", SIZE, 0)
        getattr(ended.client, end)()
        survivor.allocate(LIMIT - MIB)
        self.assert_room(survivor, 0)

    def test_a_query_does_not_count_the_dead(self):
        ended, survivor = self.program(), self.program()
        ended.allocate(SIZE)
        ended.client.kill()
        self.assertEqual(survivor.memory().free, LIMIT)

    def test_the_program_after_an_exec_is_limited_afresh(self):
        cuda = self.program()
        cuda.allocate(SIZE)
        cuda.client.exec()
        self.assert_room(Cuda(cuda.client).initialize().use_device(), LIMIT)

    def test_the_end_of_a_thread_frees_nothing(self):
        cuda = self.program()
        thread = cuda.new_thread().use_device()
        thread.allocate(SIZE)
        thread.client.end_thread()
        self.assert_room(self.program(), LIMIT - SIZE)


class Forks(Behaviour):
    @hami(16)
    @for_each(end=["kill", "exit", "exec"])
    def test_a_child_neither_doubles_nor_releases_its_parents_charge(self, end):
        parent, other = self.program(), self.program()
        parent.allocate(SIZE)
        child = parent.client.fork()
        self.assert_room(other, LIMIT - SIZE)
        getattr(child, end)()
        self.assert_room(other, LIMIT - SIZE)

    def test_a_child_does_not_keep_a_dead_parents_charge_alive(self):
        parent, other = self.program(), self.program()
        parent.allocate(SIZE)
        parent.client.fork()
        parent.client.kill()
        self.assert_room(other, LIMIT)

    def test_children_forked_before_cuda_began_share_the_limit(self):
        """As the workers of a data loader are, after the parent has asked NVML how big the GPU is."""
        parent = self.start()
        Nvml(parent, self.driver().uuid()).memory()
        children = [Cuda(parent.fork()).initialize().use_device() for _ in range(2)]
        for child in children:
            child.allocate(SIZE)
        self.assert_room(children[0], LIMIT - 2 * SIZE)
        children[1].client.kill()
        self.assert_room(children[0], LIMIT - SIZE)

    @hami(16)
    def test_a_child_keeps_books_of_its_own(self):
        self.use_tiny_driver()
        parent = self.program()
        inherited = parent.allocate(SIZE)
        child = Cuda(parent.client.fork())
        child.free(inherited)
        child.allocate(2 * SIZE)
        self.assert_room(parent, LIMIT - 3 * SIZE)
        parent.client.kill()
        self.assert_room(child, LIMIT - 2 * SIZE)


class AtAnyMoment(Behaviour):
    """On a driver without locks of its own, so that nearly all the time is spent inside the library."""

    def setUp(self):
        super().setUp()
        self.use_tiny_driver()
        self.random = random.Random(3)

    def churn(self, cuda, size=SIZE):
        functions = cuda.address("cuMemAlloc_v2"), cuda.address("cuMemFree_v2")
        cuda.client.start("client_take_and_free", *functions, size, -1)
        return cuda.client

    def pause(self):
        time.sleep(self.random.uniform(0, 0.002))

    @hami(14)
    @for_each(size={"granted": SIZE, "refused": 2 * LIMIT})
    def test_a_process_killed_in_the_library_holds_nobody_up(self, size):
        survivor = self.program()
        for _ in range(40):
            victim = self.churn(self.program(), size)
            self.pause()
            victim.kill()
            self.assert_room(survivor, LIMIT)

    @for_each(size={"granted": SIZE, "refused": 2 * LIMIT})
    def test_a_process_stopped_in_the_library_holds_nobody_up(self, size):
        survivor, victim = self.program(), self.churn(self.program(), size)
        for _ in range(40):
            self.pause()
            victim.stop()
            survivor.free(survivor.allocate(LIMIT - SIZE))
            self.assertGreaterEqual(self.program().memory().free, LIMIT - SIZE)
            victim.resume()

    def test_a_process_stopped_while_it_is_being_refused_holds_nobody_up(self):
        survivor = self.program()
        survivor.allocate(2 * SIZE)
        victim = self.churn(self.program(), 3 * SIZE)
        for _ in range(500):
            victim.stop()
            survivor.free(survivor.allocate(SIZE))
            victim.resume()

    def test_a_stopped_process_keeps_its_memory(self):
        cuda = self.program()
        cuda.allocate(SIZE)
        cuda.client.stop()
        self.assert_room(self.program(), LIMIT - SIZE)

    def test_a_child_forked_while_other_threads_allocate_can_allocate(self):
        parent = self.program()
        for _ in range(2):
            self.churn(parent.new_thread())
        for _ in range(40):
            child = Cuda(parent.client.fork())
            child.free(child.allocate(LIMIT - 2 * SIZE))
            child.client.exit()

    @hami(15)
    def test_a_hundred_processes_start_together_while_one_is_stopped(self):
        self.churn(self.program(), MIB).stop()
        parent = self.start()
        children = [Cuda(parent.fork()) for _ in range(100)]
        for child, allocate in [(child, child.address("cuMemAlloc_v2")) for child in children]:
            child.client.start(allocate, Buffer("Q"), 10 * MIB)
        self.assertEqual([child.client.finish_int() for child in children], [0] * 100)
        self.assertAlmostEqual(children[0].memory().free, LIMIT - 1000 * MIB, delta=MIB)

    def test_more_processes_than_the_ledger_has_slots_can_come_and_go(self):
        parent = self.program()
        allocate = parent.address("cuMemAlloc_v2")
        parent.client.call("signal", signal.SIGCHLD, signal.SIG_IGN)
        for _ in range(1100):
            child = parent.client.fork()
            self.assertEqual(child.call_int(allocate, Buffer("Q"), 1), 0)
            child.exit()
        self.assert_room(parent, LIMIT)
