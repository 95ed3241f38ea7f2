"""Faulty cards and driver upgrades."""

import os

from steps import QUICK, THIRD, inventory, key, no_evictions, seen_by, uuids, wait_reason, wait_samples

from sim.cluster import wait_for
from sim.cluster.objects import FRACTIONS_READY, annotations_of
from sim.gpu import Card
from sim.node import R615, workload_pod

UPGRADE = "nvidia.com/gpu-driver-upgrade-state"
CLIENT = "nvidia.com/gpu.deploy.client"


def unhealthy(node):
    return [card["uuid"] for card in inventory(node) if not card.get("healthy", True)]


def test_the_inventory_lists_usable_memory_and_what_each_card_can_take(node):
    node.set_cards([Card(), Card(15109, 251, "Tesla-P100", compute_capability="6.0"), Card(mig_mode=True)])
    node.start_agent()
    node.wait_condition(FRACTIONS_READY)
    wait_for(lambda: [card["maxMpsClients"] for card in inventory(node)] == [0, 0, 0], "no MPS to show")
    node.start_mps()
    first, second, third = uuids(node)
    wanted = [{"uuid": first, "product": "NVIDIA-L40S", "memoryMiB": 45459},
              {"uuid": second, "product": "Tesla-P100", "memoryMiB": 15109, "maxMpsClients": 16},
              {"uuid": third, "product": "NVIDIA-L40S", "memoryMiB": 45459, "healthy": False}]
    wait_for(lambda: inventory(node) == wanted, "the inventory")
    node.wait_allocatable(2)
    assert annotations_of(node.get())["tessera.dev/enforcement"] == "library"

    def our_writes():
        counts = node.kubectl("get", "--raw", "/metrics").splitlines()
        return [line for line in counts if line.startswith("apiserver_request_total") and
                'resource="nodes",scope="resource",subresource="",verb="PATCH"' in line]

    before = our_writes()
    node.agent.process.kill()
    node.start_agent(*QUICK)
    wait_samples(node, 3)
    assert before and our_writes() == before


def test_a_hardware_xid_takes_one_card_out_and_an_applications_does_not(node):
    flags = [*QUICK, "--recovery-time", "1h"]
    node.start_tessera(2, flags)
    hit, spared = node.run(*(workload_pod(name, {"gpu-fraction": "0.6"}) for name in ("hit", "spared")))
    bad, = seen_by(hit)
    for xid in (13, 31, 43, 94):
        node.machine.raise_xid(uuids(node).index(bad), xid)
    wait_for(lambda: node.agent.metrics()["tessera_agent_xids_total"] == 4, "the Xids")
    assert unhealthy(node) == [] and hit.hold(1) == 0

    node.machine.raise_xid(uuids(node).index(bad), 95)
    assert "Xid 95" in hit.wait_event("GPUUnhealthy")
    hit.wait_gone()
    node.agent.process.kill()
    node.start_agent(*flags)
    moved, = node.run(workload_pod("moved", THIRD))
    assert unhealthy(node) == [bad] and seen_by(moved) == seen_by(spared) and spared.restarts() == 0
    node.wait_allocatable(0)


def test_a_pod_that_its_budget_keeps_on_a_faulty_card_costs_no_other_card(node):
    node.start_tessera(2, QUICK)
    kept, = node.run(workload_pod("kept", gpus=1, labels={"app": "kept"}))
    with no_evictions(node, {"app": "kept"}):
        node.machine.raise_xid(uuids(node).index(seen_by(kept)[0]), 79)
        kept.wait_event("GPUUnhealthy")
        wait_for(lambda: unhealthy(node), "the inventory")
        other, = node.run(workload_pod("other", THIRD))
        assert seen_by(other) != kept.granted_uuids()
    kept.wait_gone()


def test_a_node_is_not_ready_until_it_has_the_device_that_cuda_needs(node):
    node.set_cards(1)
    os.rename("/dev/nvidia-uvm", "/dev/later")
    node.start_agent(wait=False)
    wait_for(lambda: "/dev/nvidia-uvm" in node.agent.get("/readyz")[1], "it to say what is missing")
    os.rename("/dev/later", "/dev/nvidia-uvm")
    node.agent.wait_until_ready()


def test_a_lost_card_returns_once_it_has_recovered(node):
    node.start_tessera(2, [*QUICK, "--recovery-time", "1s"])
    whole, = node.run(workload_pod("whole", gpus=1))
    index = uuids(node).index(seen_by(whole)[0])
    node.machine.lose_card(index)
    whole.wait_gone()
    node.wait_allocatable(1)
    wait_samples(node, 8)
    assert unhealthy(node) == [uuids(node)[index]]

    node.machine.recover_card(index)
    both, = node.run(workload_pod("both", gpus=2))
    assert unhealthy(node) == [] and sorted(seen_by(both)) == sorted(uuids(node))


def test_a_driver_upgrade_evicts_within_budgets_lets_go_and_starts_afresh(node):
    node.start_tessera(2, QUICK)
    free, guarded = node.run(
        workload_pod("free", {**THIRD, key("gpu-compute.mode"): "sm-sharing"}, does=["hold 1"]),
        workload_pod("guarded", THIRD, labels={"app": "guarded"}, does=["hold 1"]))
    with no_evictions(node, {"app": "guarded"}):
        # It is not this node's turn yet, and then the driver's pod restarts.
        node.label({UPGRADE: "upgrade-required"})
        wait_samples(node, 3)
        assert node.condition(FRACTIONS_READY)["status"] == "True"
        node.label({CLIENT: "paused-for-driver-upgrade"})
        wait_reason(node, "DriverUpgradeInProgress")
        wait_samples(node, 3)
        assert node.agent.metrics()["tessera_agent_evictions_total"] == 0

        node.label({UPGRADE: "pod-deletion-required", CLIENT: "true"})
        free.wait_gone()
        guarded.wait_event("GPUDriverUpgrade")
        wait_samples(node, 3)  # It is still watched.
        node.label({UPGRADE: "upgrade-done"})
        node.wait_condition(FRACTIONS_READY)
    wait_samples(node, 10)
    assert guarded.hold(1) == 0 and "deletionTimestamp" not in guarded.get()["metadata"]

    node.label({UPGRADE: "drain-required"})
    guarded.wait_gone()
    wait_for(lambda: not node.machine.driver_holders(), "the driver to be let go")

    node.machine.unload_driver()
    node.machine.load_driver(R615["driver_version"])
    node.label({UPGRADE: "validation-required"})
    after, = node.run(workload_pod("after", THIRD))
    assert after.hold(1) == 0 and len(node.machine.cgroup_limits()) == 1
    assert annotations_of(node.get())["tessera.dev/enforcement"] == "driver"
    assert node.agent.process.log().count("Generated CDI spec") == 2
