"""Idle memory is lent, and called back when its owner needs it."""

from memory_helpers import (CARD, CONTEXT, MIB, container_id, either_driver, free, shown_file, sized, start,
                            stops, wait_seen)

from sim.cluster import wait_for
from sim.node import OUT_OF_MEMORY, R615

CLIENT_TERMINATED = 810


@either_driver
def test_the_borrower_furthest_over_gives_way_and_is_then_held_to_its_request_for_a_while(node, driver):
    start(node, "--hold-time", "1h", **driver)
    owner, largest, furthest = node.run(sized("owner", 5000), sized("largest", 4000, CARD, holding=5400),
                                        sized("furthest", 1000, CARD, holding=4500))
    for pod, used in ((largest, 5400), (furthest, 4500)):
        wait_seen(node, pod, used)

    assert owner.hold(4000) == 0  # There is no room even for its context.
    event = furthest.wait_event("GPUMemoryCalledBack")
    assert "Stopping container main" in event and "against a request of 1000Mi" in event
    assert furthest.wait_ended()["exitCode"] == 137
    assert largest.errors("hold 1") == [0] and stops(node) == {"called_back": 1}

    assert owner.errors("free") == [0]
    assert furthest.wait_running(restarts=1).logged()[0]["error"] == OUT_OF_MEMORY
    assert free(furthest) == 1000 - CONTEXT
    if driver:
        assert furthest.errors("dodge", "hold 1000") == [0, OUT_OF_MEMORY]
    largest.wait(lambda: free(largest) == CARD - 5401 - 2 * CONTEXT, "to be lent the rest again")
    assert (owner.restarts(), largest.restarts()) == (0, 0)


def test_a_second_borrower_goes_only_if_the_first_was_not_enough_and_both_may_borrow_again(node):
    start(node, "--hold-time", "1s")
    owner, *borrowers = node.run(sized("owner", 8000, holding=300),
                                 sized("a", 1000, CARD), sized("b", 1000, CARD))
    for pod in borrowers:
        assert pod.hold(4500 - CONTEXT) == 0
    assert owner.hold(7700) == 0 and stops(node) == {"called_back": 2}
    assert owner.errors("free") == [0]
    again = borrowers[0].wait_running(restarts=1)
    again.wait(lambda: again.hold(4000) == 0, "to borrow again")


def test_under_the_driver_nothing_is_lent_without_mps(node):
    start(node, **R615)
    node.machine.refuse_mps_start()
    pod, = node.run(sized("a", 1000, 4000))
    assert pod.errors("hold 1000", "dodge", "hold 1000") == [OUT_OF_MEMORY, 0, OUT_OF_MEMORY]
    assert [each.hard_bytes for each in node.machine.cgroup_limits()] == [1000 * MIB]


def test_a_borrower_that_mps_ended_is_told_why_even_if_it_exits_before_the_next_sample(node):
    start(node, interval="1h", **R615)
    owner, borrower, passer_by = node.run(sized("owner", 5000), sized("borrower", 1000, CARD, holding=8000),
                                          sized("passer-by", 1000, restartPolicy="Never"))
    assert borrower.logged()[0]["error"] == 0
    node.ctr("tasks", "kill", container_id(passer_by))  # A container's end brings a sample.
    wait_for(lambda: "lent-out=" in shown_file(owner, "limit").read_text(), "the owner to be warned")

    assert owner.errors("dodge", "hold 4000") == [0, 0]
    assert borrower.errors("launch 1") == [CLIENT_TERMINATED]
    node.ctr("tasks", "kill", container_id(borrower))
    assert "lost what it had borrowed" in borrower.wait_event("GPUMemoryCalledBack")
    assert borrower.wait_running(restarts=1).logged()[0]["error"] == OUT_OF_MEMORY
    assert stops(node) == {}
