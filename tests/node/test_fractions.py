"""From `kubectl apply` to a container held to its slice, by the library and by the driver."""

import pytest

from sim.gpu import Card
from sim.node import OUT_OF_MEMORY, R615, workload_pod

CARD_MIB = Card().usable_mib
THIRD_MIB = CARD_MIB * 33 // 100
CONTEXT_MIB = 256
THIRD = {"gpu-fraction": "0.33"}

either_driver = pytest.mark.parametrize("driver", [{}, R615], ids=["library", "driver"])


def seen(pod):
    return [(gpu["uuid"], gpu["totalMiB"]) for gpu in pod.gpus()]


@either_driver
def test_three_thirds_each_see_a_third_and_an_overrun_harms_nobody_else(node, driver):
    node.start_tessera(1, **driver)
    uuid = node.machine.cards[0].uuid
    pods = greedy, *modest = node.run(*(workload_pod(name, THIRD, does=["gpus"]) for name in "abc"))
    room = THIRD_MIB - CONTEXT_MIB
    for pod in pods:
        assert pod.logged()[0]["gpus"] == [{"uuid": uuid, "totalMiB": THIRD_MIB, "freeMiB": room}]
    in_the_driver = [limit.hard_bytes >> 20 for limit in node.machine.cgroup_limits()]
    assert in_the_driver == ([THIRD_MIB] * 3 if driver else [])

    assert greedy.errors(f"hold {room + 1}", f"hold {room}", "hold 1") == [OUT_OF_MEMORY, 0, OUT_OF_MEMORY]
    for pod in modest:
        assert pod.errors(f"hold {room - 100}", "launch 1") == [0, 0]
    assert greedy.errors("free", "hold 1000", "launch 1") == [0, 0, 0]
    assert [pod.restarts() for pod in pods] == [0, 0, 0]
    assert node.machine.peak_bytes(0) <= 3 * THIRD_MIB << 20


def test_a_pod_gets_40gi_on_each_of_four_gpus(node):
    node.start_tessera(5)
    pod, = node.run(workload_pod("wide", {"nvidia.com/container.main.gpu-memory.request": "40Gi",
                                          "gpu-fraction-num-devices": "4"}))
    granted = pod.granted_uuids()
    assert len(set(granted)) == 4 and sorted(seen(pod)) == sorted((uuid, 40 << 10) for uuid in granted)
    room = (40 << 10) - CONTEXT_MIB
    fill_then_overrun = [f"hold {mib} {gpu}" for gpu in range(4) for mib in (room, 1)]
    assert pod.errors(*fill_then_overrun) == [0, OUT_OF_MEMORY] * 4


@pytest.mark.parametrize("scheduler", ["tessera", "default-scheduler"])
def test_a_whole_gpu_pod_runs_beside_fractions(node, scheduler):
    node.start_tessera(2)
    node.start_kube_scheduler()
    *thirds, plain = node.run(workload_pod("a", THIRD), workload_pod("b", THIRD), workload_pod("plain"))
    whole, = node.run(workload_pod("whole", gpus=1, schedulerName=scheduler))
    shared, = thirds[0].granted_uuids()
    other, = {card.uuid for card in node.machine.cards} - {shared}
    assert [seen(pod) for pod in (*thirds, whole, plain)] == [
        [(shared, THIRD_MIB)], [(shared, THIRD_MIB)], [(other, CARD_MIB)], []]
    assert whole.hold(CARD_MIB - CONTEXT_MIB) == 0 and thirds[0].hold(THIRD_MIB - CONTEXT_MIB) == 0
