"""Beside the stock device plugin and another scheduler."""

from steps import CARD_MIB, QUICK, container_ids, inventory, key, seen_by, stock_pod, uuids, wait_samples

from sim.cluster.objects import FRACTIONS_READY, GRANT, annotations_of
from sim.node import NAME, OUT_OF_MEMORY, R615, workload_pod

TOTAL_MIB = 46068
FLAGS = ("--enforce-only", *QUICK)


def annotated(name, size, devices):
    annotations = {key("gpu-memory.request"): size, key("gpus.devices"): devices}
    return workload_pod(name, annotations, nodeName=NAME, runtimeClassName="nvidia")


def test_pods_annotated_by_kai_or_by_hand_get_the_same_limits(node):
    node.set_cards(2, **R615)
    node.start_stock_plugin()
    node.start_kube_scheduler()
    node.wait_allocatable(2)
    reservation, whole = node.run(stock_pod("gpu-reservation"), stock_pod("whole"))
    shared, = seen_by(reservation)
    veteran, = node.run(annotated("veteran", "1Gi", shared))
    node.start_agent(*FLAGS)
    node.wait_condition(FRACTIONS_READY)
    wait_samples(node, 3)
    assert node.agent.metrics()['tessera_agent_containers_stopped_total{reason="unadjusted"}'] == 0
    veteran.delete()

    # KAI's halves are of the card's total, so two of them are more than it can give.
    half = f"{TOTAL_MIB // 2}Mi"
    by_kai, by_hand = node.run(annotated("by-kai", half, f"k8s.device-plugin.nvidia.com/gpu={shared}"),
                               annotated("by-hand", half, shared))
    assert [(gpu["uuid"], gpu["totalMiB"]) for pod in (by_kai, by_hand) for gpu in pod.gpus()] == \
        [(shared, CARD_MIB // 2)] * 2
    assert by_kai.hold(CARD_MIB // 2) == OUT_OF_MEMORY and len(node.machine.cgroup_limits()) == 2

    refused = {
        "gpu-memory.request": annotated("bad-size", "lots", shared),
        "gpus.devices": annotated("no-device", "1Gi", ""),
        "no GPU with the UUID": annotated("unknown", "1Gi", "GPU-0"),
        "overfull": annotated("more", "1Gi", shared),
    }
    for cause, pod in zip(refused, node.apply(*refused.values())):
        assert cause in pod.wait_event("Failed: Error: failed to create")

    assert whole.hold(40000) == 0
    ids = container_ids(reservation, whole, by_kai, by_hand)
    node.agent.process.kill()
    node.start_agent(*FLAGS)
    wait_samples(node, 5)
    assert container_ids(reservation, whole, by_kai, by_hand) == ids
    assert GRANT not in annotations_of(whole.get()) and not inventory(node) and node.allocatable() == 2
    assert "nvidia.com/gpu.deploy.device-plugin" not in node.get()["metadata"]["labels"]
    assert sorted(seen_by(whole) + [shared]) == sorted(uuids(node))
