"""Pods and nodes come and go, and other schedulers use the same nodes."""

import random

import pytest
from scene import HALF, MODE, MOST, REQUEST, THIRD, key, node_of, uuids_of

from sim.cluster import A100, L4, L40S, node, pod
from sim.cluster.api import PODS, path_of
from sim.cluster.kubelet import set_phase
from sim.cluster.objects import (FRACTIONS_READY, GPU, INVENTORY, gpu_uuid, inventory, namespace,
                                 scheduled_condition)


def set_fractions_ready(api, name, status):
    api.patch(f"{path_of(node(name))}/status",
              {"status": {"conditions": [{"type": FRACTIONS_READY, "status": status}]}})


def test_room_is_freed_when_a_pod_is_gone_and_not_while_it_terminates(scene, api, run_with):
    run_with(node("n", [L40S]))
    first = scene.place(pod("first", MOST))
    scene.refuse(pod("second", MOST))
    api.delete(path_of(first), grace_seconds=300)
    scene.still_waits(pod("second"))
    api.delete(path_of(first))
    assert uuids_of(scene.bound(pod("second"))) == uuids_of(first)


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_room_is_freed_once_when_a_pod_finishes(scene, api, run_with, phase):
    run_with(node("n", [L40S]))
    first = scene.place(pod("first", MOST, restartPolicy="Never"))
    scene.refuse(pod("second", MOST))
    set_phase(api, first, "Running")
    scene.still_waits(pod("second"))
    set_phase(api, first, phase)
    scene.bound(pod("second"))
    api.delete(path_of(first))
    scene.refuse(pod("third", MOST))


def test_a_waiting_pod_that_is_deleted_takes_no_room_later(scene, api, run_with):
    run_with()
    scene.refuse(pod("p", MOST))
    api.delete(path_of(pod("p")))
    scene.add(node("n", [L40S]))
    assert node_of(scene.place(pod("p", gpus=1))) == "n"


def test_another_schedulers_pods_are_left_alone_and_counted_as_whole_gpus(scene, api, run_with):
    theirs = pod("theirs", gpus=1, resources={"cpu": "3"}, nodeName="n", schedulerName="default-scheduler")
    run_with(node("n", [L40S] * 2, cpu="4"), theirs, pod("not-ours", schedulerName="default-scheduler"))
    scene.place(pod("a", MOST))
    scene.refuse(pod("needs-their-gpu", MOST))
    scene.refuse(pod("needs-their-cpu", resources={"cpu": "2"}))
    api.delete(path_of(theirs))
    scene.bound(pod("needs-their-gpu"))
    scene.bound(pod("needs-their-cpu"))
    assert scheduled_condition(scene.current(pod("not-ours"))) is None


def test_a_pod_bound_by_the_real_kube_scheduler_is_counted(scene, cluster, run_with):
    run_with(node("n", [L40S]))
    kube_scheduler = cluster.start_kube_scheduler()
    try:
        scene.place(pod("theirs", gpus=1, schedulerName="default-scheduler"))
    finally:
        kube_scheduler.kill()
    assert "GPU" in scene.refuse(pod("ours", THIRD))


def test_several_scheduler_names_can_be_served(scene, start_scheduler):
    scene.scheduler_names.append("kai-scheduler")
    scene.add(node("n", [L40S]))
    start_scheduler("--scheduler-name", "tessera", "--scheduler-name", "kai-scheduler")
    assert uuids_of(scene.place(pod("a", HALF))) == \
        uuids_of(scene.place(pod("b", HALF, schedulerName="kai-scheduler")))


def test_a_new_node_takes_the_pods_that_were_waiting(scene, run_with):
    run_with(node("small", [L4]))
    scene.refuse(pod("p", {key(REQUEST): "40Gi"}))
    scene.add(node("big", [A100]))
    assert node_of(scene.bound(pod("p"))) == "big"


def test_a_node_that_gains_a_label_or_a_gpu_is_tried_again(scene, api, run_with):
    run_with(node("n", [L40S]))
    scene.refuse(pod("picky", MOST, nodeSelector={"zone": "a"}))
    api.patch(path_of(node("n")), {"metadata": {"labels": {"zone": "a"}}})
    scene.bound(pod("picky"))
    scene.refuse(pod("second", MOST))
    api.patch(f"{path_of(node('n'))}/status", {"status": {"allocatable": {GPU: "2"}}})
    api.patch(path_of(node("n")), {"metadata": {"annotations": {INVENTORY: inventory("n", [L40S] * 2)}}})
    assert uuids_of(scene.bound(pod("second"))) == [gpu_uuid("n", 1)]


def test_gpu_pods_go_only_where_the_node_is_ready_for_them(scene, api, run_with):
    run_with(node("n", [L40S] * 2, fractions_ready=False))
    assert FRACTIONS_READY in scene.refuse(pod("slice", THIRD))
    assert FRACTIONS_READY in scene.refuse(pod("whole", gpus=1))
    scene.place(pod("no-gpu"))
    set_fractions_ready(api, "n", "Unknown")
    scene.bound(pod("whole"))
    scene.still_waits(pod("slice"))
    set_fractions_ready(api, "n", "True")
    scene.bound(pod("slice"))
    set_fractions_ready(api, "n", "Unknown")
    scene.settle()
    scene.refuse(pod("later", THIRD))


def test_a_node_without_an_inventory_takes_whole_gpu_pods_only(scene, run_with):
    plain = node("n", [L40S] * 2)
    del plain["metadata"]["annotations"][INVENTORY]
    run_with(plain)
    scene.refuse(pod("slice", THIRD))
    scene.place(pod("whole", gpus=2))
    scene.refuse(pod("one-more", gpus=1))


def test_a_removed_node_gets_nothing_and_its_pods_still_count_if_it_returns(scene, api, run_with):
    run_with(node("n", [L40S]))
    scene.place(pod("resident", MOST))
    api.delete(path_of(node("n")))
    scene.settle()
    scene.refuse(pod("big", MOST))
    scene.refuse(pod("small", THIRD))
    scene.add(node("n", [L40S]))
    scene.bound(pod("small"))
    scene.still_waits(pod("big"))


def random_pod(name, rng):
    size = rng.choice([{"gpu-fraction": rng.choice(["0.1", "0.33", "0.5", "0.75"])},
                       {"gpu-memory": str(rng.randint(1000, 40000))}, None])
    resources = {"cpu": f"{rng.randint(100, 4000)}m"}
    if not size:
        return pod(name, gpus=rng.randint(0, 2), resources=resources)
    options = {key(MODE): rng.choice(["time-slicing", "sm-sharing"]),
               "gpu-fraction-num-devices": rng.choice("1112")}
    return pod(name, size | options, resources=resources, namespace=rng.choice(["default", "other"]))


@pytest.mark.parametrize("strategy", ["value", "spread", "best-fit"])
def test_every_pod_gets_its_turn_and_no_rule_is_broken_under_churn(scene, api, start_scheduler, strategy):
    rng = random.Random(strategy)
    scene.add_once(namespace("other"))
    scene.add(*(node(f"n{index}", [model] * 4, cpu="24") for index, model in enumerate([A100, L40S, L4])))
    start_scheduler("--strategy", strategy)
    api.create_all([random_pod(f"p{index}", rng) for index in range(100)])
    while pods := api.list(PODS):
        scene.settle()
        bound = [each for each in api.list(PODS) if node_of(each)] or [scene.bound(pods[0])]
        for each in rng.sample(bound, (len(bound) + 1) // 2):
            api.delete(path_of(each))
