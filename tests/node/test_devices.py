"""Which GPUs a container gets, and how whole GPUs and fractions share a node."""

import json
import signal
from pathlib import Path

from steps import (CARD_MIB, QUICK, THIRD, THIRD_MIB, bind, device_nodes, ensure_namespace, grant_for,
                   inventory, key, seen_by, stock_pod, unscheduled_pod, uuids, wait_samples)

from sim.cluster import wait_for
from sim.cluster.objects import GPU, GRANT, annotations_of, scheduled_condition
from sim.gpu import Card
from sim.node import NAME, OUT_OF_MEMORY, R615, workload_container, workload_pod

ALL = {"NVIDIA_VISIBLE_DEVICES": "all"}


def test_a_container_gets_the_gpus_of_its_grant_whatever_its_environment_says(node):
    node.start_tessera(2)
    containers = [workload_container(env=ALL), workload_container("helper", env=ALL)]
    locked_down = {"runAsUser": 1234, "readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False,
                   "capabilities": {"drop": ["ALL"]}}
    granted, greedy, ungranted, humble = node.run(
        workload_pod("granted", THIRD, containers=containers, runtimeClassName="nvidia"),
        workload_pod("greedy", env=ALL, runtimeClassName="nvidia"),
        workload_pod("ungranted", {**THIRD, key("gpus.devices"): uuids(node)[1]}, nodeName=NAME),
        workload_pod("humble", THIRD, volumes=[{"name": "tmp", "emptyDir": {}}], containers=[
            workload_container(securityContext=locked_down,
                               volumeMounts=[{"name": "tmp", "mountPath": "/tmp"}])]))

    assert seen_by(granted) == granted.granted_uuids()
    assert humble.gpus()[0]["totalMiB"] == THIRD_MIB
    for each in (granted["helper"].wait_running(), greedy, ungranted):
        assert device_nodes(each) == []
    assert "schedulerName" in ungranted.wait_event("NoGPUGrant")
    cleared = json.loads(granted.exec(
        "sh", "-c", "env -i ASAN_OPTIONS=$ASAN_OPTIONS /usr/bin/workload run gpus"))
    assert cleared["gpus"][0]["totalMiB"] == THIRD_MIB
    assert granted.exec("sh", "-c", "touch /etc/tessera-limit/x 2>/dev/null || echo refused") == "refused\n"


def test_the_default_schedulers_pods_get_free_cards_beside_fractions(node):
    node.start_tessera(3)
    node.start_kube_scheduler()
    third, = node.run(workload_pod("third", THIRD))
    node.wait_allocatable(2)
    prepare = workload_container("prepare", gpus=2, command=["workload", "run", "gpus"])
    pair, = node.run(stock_pod("pair", initContainers=[prepare],
                               containers=[workload_container(gpus=1), workload_container("second", gpus=1)]))
    pair["second"].wait_running()

    cards = seen_by(pair) + seen_by(pair["second"])
    assert sorted(cards + seen_by(third)) == sorted(uuids(node))
    assert sorted(gpu["uuid"] for gpu in pair["prepare"].logged()[0]["gpus"]) == sorted(cards)
    assert pair.gpus()[0]["totalMiB"] == CARD_MIB
    pair.wait(lambda: pair.granted_uuids() + pair["second"].granted_uuids() == cards, "to be recorded")
    assert annotations_of(pair.get())[key("gpus.devices")] == cards[0]

    # With the other cards free, only its record can bring it back to its own.
    third.delete()
    node.wait_allocatable(3)
    pair["second"].quit()
    assert seen_by(pair["second"].wait_running(restarts=1)) == cards[1:]


def test_a_pods_cards_are_those_that_the_driver_says_are_joined(node):
    node.start_tessera([Card(numa_node=index // 2, nvlink_group=1 + index % 2) for index in range(4)])
    assert [(card["numaNode"], card["nvlink"]) for card in inventory(node)] == [
        (0, [2]), (0, [3]), (1, [0]), (1, [1])]
    pair, = node.run(workload_pod("pair", gpus=2))
    assert seen_by(pair) == uuids(node)[::2]


def test_both_schedulers_race_for_the_last_card_and_one_pod_gets_it(node):
    node.start_tessera(1)
    node.start_kube_scheduler()
    fraction, whole = node.apply(workload_pod("fraction", THIRD), stock_pod("whole"))

    def has_lost(pod):
        if not pod.exists():
            return True
        now = pod.get()
        return now["status"]["phase"] == "Failed" or (scheduled_condition(now) or {}).get("status") == "False"

    loser = wait_for(lambda: next(filter(has_lost, (fraction, whole)), None), "one to lose")
    winner = whole if loser is fraction else fraction
    assert seen_by(winner.wait_running()) == uuids(node)
    assert not loser.exists() or "running" not in loser.status().get("state", {})


def test_a_pod_that_the_kubelet_has_admitted_wins_over_a_grant(node):
    node.start_tessera(1)
    slow = workload_container("slow", command=["sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done"])
    whole, fraction = node.apply(unscheduled_pod("whole", gpus=1, initContainers=[slow]),
                                 unscheduled_pod("fraction", THIRD))
    bind(node, whole)
    whole["slow"].wait_running()  # It has a token, and no card yet.
    bind(node, fraction, grant_for(fraction, uuids(node)[0], THIRD_MIB))

    assert "admitted pods that need them whole" in fraction.wait_event("GPUGrantRefused")
    fraction.wait_gone()
    whole["slow"].exec("sh", "-c", "(sleep 0.3; touch /tmp/go) >/dev/null 2>&1 &")
    assert seen_by(whole.wait_running()) == uuids(node)


def test_a_shared_card_is_not_given_whole_and_a_held_token_is_never_withdrawn(node):
    node.start_tessera(2)
    whole, = node.run(workload_pod("whole", gpus=1))
    third, = node.run(workload_pod("third", THIRD))
    late, = node.apply(unscheduled_pod("late", gpus=1))
    bind(node, late)
    late.wait(lambda: late.get()["status"]["phase"] == "Failed", "to be turned away")

    # A kubelet fails a pod whose device is unhealthy when it restarts, unless the container is running.
    node.wait_allocatable(1)
    checkpoint = json.loads(Path("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint").read_text())
    held, = [token for entry in checkpoint["Data"]["PodDeviceEntries"] for ids in entry["DeviceIDs"].values()
             for token in ids if entry["PodUID"] == whole.get()["metadata"]["uid"]]
    assert checkpoint["Data"]["RegisteredDevices"][GPU] == [held]
    assert seen_by(whole) != seen_by(third)


def test_the_gpu_operators_validator_runs_on_a_fully_shared_node(node):
    node.start_tessera(1, QUICK)
    ensure_namespace(node, "gpu-operator")
    node.run(workload_pod("most", {"gpu-fraction": "0.9"}))
    node.wait_allocatable(0)
    validator, intruder = node.run(*(
        workload_pod(name, namespace=namespace, nodeName=NAME, runtimeClassName="nvidia",
                     containers=[workload_container(env=ALL, securityContext={"privileged": True})])
        for name, namespace in (("nvidia-cuda-validator", "gpu-operator"), ("lookalike", "default"))))

    assert node.get()["status"]["capacity"][GPU] == "1"  # which is what it waits for
    assert seen_by(validator) == uuids(node) and validator.hold(2048) == 0
    wait_samples(node, 6)
    assert validator.restarts() == 0 and validator.hold(1) == 0
    assert intruder.errors("gpus") != [0]


def test_a_privileged_container_that_uses_a_card_without_a_grant_is_stopped(node):
    node.start_tessera(2, QUICK)
    privileged, = node.run(workload_pod(
        "privileged", THIRD, containers=[workload_container(securityContext={"privileged": True})]))
    other, = set(uuids(node)) - set(privileged.granted_uuids())
    index = uuids(node).index(other)
    assert privileged.hold(1024, index) == OUT_OF_MEMORY
    assert privileged.errors("dodge", f"hold 1024 {index}") == [0, 0]
    assert f"of {other}, which no grant gives it" in privileged.wait_event("GPUMemoryOverrun")
    privileged.wait_ended()


def test_a_jobs_init_container_and_sidecar_have_their_own_limits_and_leave_nothing(node):
    node.start_tessera(1, QUICK, **R615)
    sizes = {"prepare": 40960, "sidecar": 2048, "main": 30720}
    prepare, main = (workload_container(name, command=["workload", "run", "gpus"])
                     for name in ("prepare", "main"))
    sidecar = workload_container("sidecar", does=["gpus"], restartPolicy="Always")
    job, = node.apply(workload_pod(
        "job", {key("gpu-memory.request", name): f"{mib}Mi" for name, mib in sizes.items()},
        restartPolicy="Never", initContainers=[prepare, sidecar], containers=[main]))
    job.wait(lambda: job.get()["status"]["phase"] == "Succeeded", "to succeed")
    assert {name: job[name].logged()[0]["gpus"][0]["totalMiB"] for name in sizes} == sizes

    whole, = node.run(workload_pod("whole", gpus=1))
    assert whole.hold(45000) == 0 and node.machine.leaked_soft_limits() == []
    job.delete()
    wait_for(lambda: not any(Path("/run/tessera/containers").iterdir()), "its files to go")


def test_a_container_that_could_not_start_keeps_no_room(node):
    node.start_tessera(1, **R615)
    typo, = node.apply(workload_pod("typo", {"gpu-fraction": "0.9"}, restartPolicy="Never",
                                    containers=[workload_container(command=["pyhton"])]))
    typo.wait(lambda: typo.get()["status"]["phase"] == "Failed", "to fail")
    whole, = node.run(workload_pod("whole", gpus=1))
    assert seen_by(whole) == uuids(node) and typo.exists()


def test_a_bad_grant_fails_the_creation_and_names_the_cause(node):
    node.start_tessera(2)
    first, second = uuids(node)
    resident, = node.run(workload_pod("resident", {"gpu-fraction": "0.6"}))
    taken = resident.granted_uuids()[0]
    free = second if taken == first else first
    stranger = "GPU-00000000-0000-0000-0000-000000000000"
    cases = {
        "damaged": (lambda pod: {GRANT: "{"}, "tessera.dev/grant"),
        "unknown": (lambda pod: grant_for(pod, stranger, 1024), f"no GPU with the UUID {stranger}"),
        "overfull": (lambda pod: grant_for(pod, taken, 30000), "would be overfull"),
        "other-mode": (lambda pod: grant_for(pod, taken, 1024, "sm-sharing"), "cannot hold both"),
        "by-cdi": (lambda pod: {"nvidia.cdi.k8s.io/container.main": "x/gpu=all"}, "no grant covers"),
        "percent": (lambda pod: {**grant_for(pod, free, 1024), "tessera.dev/compute-percent": "many"},
                    "tessera.dev/compute-percent"),
    }
    pods = node.apply(*(unscheduled_pod(name) for name in cases))
    copied, = node.apply(unscheduled_pod("copied"))
    bind(node, copied, {GRANT: annotations_of(resident.get())[GRANT]})
    for pod in pods:
        bind(node, pod, cases[pod.name][0](pod))

    for pod in pods:
        assert cases[pod.name][1] in pod.wait_event("Failed: Error: failed to create")
    for pod in pods[1:4]:
        assert cases[pod.name][1] in pod.wait_event("GPUGrantRefused")
        pod.wait_gone()
    assert device_nodes(copied.wait_running()) == []
    assert resident.restarts() == 0 and resident.hold(1024) == 0


def test_a_force_deleted_pods_room_is_given_only_once_it_has_gone(node):
    node.start_tessera(1)
    old, = node.run(workload_pod("old", {"gpu-fraction": "0.9"}, does=["hold 30000"]))
    old.logged()
    node.kubelet.signal(signal.SIGSTOP)
    old.kubectl("delete", "--force", "--wait=false")
    new, = node.apply(workload_pod("new", {"gpu-fraction": "0.9"}, does=["hold 30000"]))
    new.wait(new.granted_uuids, "to be bound")
    node.kubelet.signal(signal.SIGCONT)
    assert new.wait_running().logged()[0]["error"] == 0
