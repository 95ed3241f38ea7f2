"""Volume claims, with Kubernetes' own controllers binding them and the tests playing the provisioner."""

import pytest
from scene import MOST, node_of
from storage_objects import (HOSTNAME, SELECTED_NODE, STORAGE, ZONE, bound_pair, capacity, claim, csi_driver,
                             csi_node, ephemeral, mounts, storage_class, volume)

from sim.cluster import L40S, node, pod, wait_for
from sim.cluster.api import collection_path, path_of
from sim.cluster.objects import annotations_of, scheduled_condition

CLAIMS, VOLUMES = "/api/v1/persistentvolumeclaims", "/api/v1/persistentvolumes"
OTHER_KINDS = [f"/apis/{STORAGE}/{kind}"
               for kind in ("storageclasses", "csinodes", "csidrivers", "csistoragecapacities")]
CLAIM_PATCH, VOLUME_PATCH = "PATCH .*/persistentvolumeclaims/", "PATCH .*/persistentvolumes/"


@pytest.fixture(scope="module")
def controllers(shared_cluster):
    process = shared_cluster.start_controller_manager(
        "--pvclaimbinder-sync-period=200ms", "--kube-api-qps=1000",
        controllers="persistentvolume-binder-controller,ephemeral-volume-controller")
    yield
    process.kill()


@pytest.fixture(autouse=True)
def storage(cluster, controllers):
    yield
    api = cluster.api
    api.delete("/api/v1/namespaces/default/pods")
    for left in [each for path in (CLAIMS, VOLUMES, *OTHER_KINDS) for each in api.list(path)]:
        api.patch(path_of(left), {"metadata": {"finalizers": None}})
        api.delete(f"{collection_path(left)}?fieldSelector=metadata.name={left['metadata']['name']}")


def told(scene, wanted, reason, words=""):
    """Waits for that condition, and returns its message."""
    def message():
        condition = scheduled_condition(scene.current(wanted)) or {}
        return condition.get("reason") == reason and words in condition["message"] and condition["message"]
    return wait_for(message, f"{reason}: {words}", 30)


def selected(scene, name):
    def chosen():
        listed = scene.api.list(CLAIMS, fieldSelector=f"metadata.name={name}")
        return listed and annotations_of(listed[0]).get(SELECTED_NODE)
    return wait_for(chosen, f"a node for claim {name}", 30)


def provision(scene, name, on=None):
    made = scene.current(claim(name, ""))
    reference = {key: made["metadata"][key] for key in ("namespace", "name", "uid")}
    scene.add(volume(f"made-{name}", made["spec"]["storageClassName"], claimRef=reference, on=on))


def add_available(scene, *volumes):
    scene.add(*volumes)
    wait_for(lambda: all(scene.current(each)["status"]["phase"] == "Available" for each in volumes),
             "the volumes to be available")


def add_bound(scene, name, **options):
    its_volume, its_claim = bound_pair(name, **options)
    add_available(scene, its_volume)
    scene.add(its_claim)
    wait_for(lambda: scene.current(its_claim)["status"]["phase"] == "Bound", "a claim to be bound")


def volume_of(scene, name):
    return scene.current(claim(name, ""))["spec"].get("volumeName")


def test_a_pod_says_what_its_claim_lacks_until_it_goes_where_the_volume_is(scene, run_with):
    run_with(*[node(name, [L40S], labels={ZONE: name}) for name in "abc"],
             storage_class("now", mode="Immediate"))
    waiting = scene.api.create(pod("p", MOST, volumes=mounts("data")))
    assert told(scene, waiting, "VolumeUnavailable") == "Volume claim data does not exist."
    scene.add(claim("data", "now"))
    told(scene, waiting, "VolumeUnavailable", "is not bound yet")
    provision(scene, "data", on={ZONE: "b"})
    assert node_of(scene.bound(waiting)) == "b"
    message = scene.refuse(pod("second", MOST, volumes=mounts("data")))
    assert f"2 nodes: volume made-data of claim data is out of reach (it needs: {ZONE} is b)" in message
    scene.api.delete(path_of(claim("data", "")))
    told(scene, pod("second"), "VolumeUnavailable", "is being deleted")


def test_attach_limits_and_read_write_once_pod_give_way_when_a_pod_leaves(scene, run_with):
    first = pod("first", nodeName="n", schedulerName="other", volumes=mounts("shared", "solo"))
    add_bound(scene, "shared")
    add_bound(scene, "third")
    add_bound(scene, "solo", modes=["ReadWriteOncePod"])
    run_with(node("n"), csi_node("n", 2), first)
    scene.place(pod("sharer", volumes=mounts("shared")))
    assert "attach limit of 2" in scene.refuse(pod("over", volumes=mounts("third")))
    assert "ReadWriteOncePod" in scene.refuse(pod("rival", volumes=mounts("solo")))
    scene.api.delete(path_of(first))
    scene.bound(pod("over"))
    told(scene, pod("rival"), "Unschedulable", "attach limit")
    scene.api.replace(scene.current(csi_node("n", 2)) | {"spec": {"drivers": []}})
    scene.bound(pod("rival"))


def test_each_claim_gets_the_smallest_free_volume_and_no_volume_goes_to_two(scene, run_with, proxy):
    scene.add(storage_class("local", None), *[claim(name, "local", "2Gi") for name in "abcd"])
    add_available(scene, *[volume(f"v{size}", "local", f"{size}Gi", on={HOSTNAME: "m"})
                           for size in (1, 2, 3, 4)])
    slow = proxy.hold(VOLUME_PATCH, times=None)
    run_with(node("n"), node("m"), kubeconfig=proxy.kubeconfig)
    scene.add(*[pod(name, volumes=mounts(name)) for name in "abcd"])
    told(scene, pod("d"), "Unschedulable", "no free volume of class local suits claim d (2Gi)")
    slow.release()
    assert [node_of(scene.bound(pod(name))) for name in "abc"] == ["m"] * 3
    assert [volume_of(scene, name) for name in "abcd"] == ["v2", "v3", "v4", None]
    scene.add(volume("late", "local", "2Gi", on={HOSTNAME: "n"}))
    assert node_of(scene.bound(pod("d"))) == "n"


def test_a_volume_taken_meanwhile_is_left_to_its_taker(scene, run_with, proxy):
    scene.add(storage_class("local", None), claim("data", "local"))
    add_available(scene, volume("small", "local"), volume("large", "local", "2Gi"))
    slow = proxy.hold(VOLUME_PATCH + "small")
    run_with(node("n"), kubeconfig=proxy.kubeconfig)
    scene.add(pod("p", volumes=mounts("data")))
    wait_for(lambda: slow.hits, "the write")
    taken = scene.api.patch(f"{VOLUMES}/small", {"spec": {"claimRef": {"namespace": "x", "name": "other"}}})
    slow.release()
    scene.bound(pod("p"))
    assert (volume_of(scene, "data"), slow.statuses) == ("large", [409])
    assert scene.current(taken)["spec"]["claimRef"]["name"] == "other"


def test_room_is_held_for_the_pods_of_a_claim_until_it_is_provisioned(scene, run_with):
    nodes = [node(name, [L40S] * 2, labels={ZONE: zone}) for name, zone in dict(a="1", b="2", c="2").items()]
    run_with(*nodes, storage_class("disk", allowed={ZONE: ["2"]}), csi_driver(), claim("data", "disk"),
             capacity("a", "disk", "9Gi", {HOSTNAME: "a"}), capacity("b", "disk", "1Mi", {HOSTNAME: "b"}))
    sharers = [pod(name, MOST, volumes=mounts("data")) for name in ("p", "q")]
    assert "2 nodes: not enough storage of class disk" in scene.refuse(sharers[0])
    scene.add(sharers[1], capacity("c", "disk", "1Gi", {HOSTNAME: "c"}))
    assert selected(scene, "data") == "c"
    for each in sharers:
        told(scene, each, "WaitingForVolumes", "Room is held on node c until volume claim data is bound.")
    scene.api.patch(path_of(sharers[0]), {"metadata": {"annotations": {"note": "an edit keeps the room"}}})
    assert "GPU memory" in scene.refuse(pod("late", MOST, nodeSelector={HOSTNAME: "c"}))
    provision(scene, "data")
    assert [node_of(scene.bound(each)) for each in sharers] == ["c", "c"]


def test_another_node_is_tried_when_the_provisioner_turns_one_down(scene, run_with):
    run_with(node("a"), node("b"), storage_class("disk"))
    scene.add(pod("p", volumes=ephemeral("scratch", "disk")))
    first = selected(scene, "p-scratch")
    scene.api.patch(path_of(claim("p-scratch", "")), {"metadata": {"annotations": {SELECTED_NODE: None}}})
    second = selected(scene, "p-scratch")
    provision(scene, "p-scratch")
    assert first != second == node_of(scene.bound(pod("p")))
    assert "turned the node down" in str(scene.events(pod("p"), "FailedScheduling"))


def test_room_is_not_held_for_ever(scene, start_scheduler):
    scene.add(node("n", [L40S]), storage_class("disk"), claim("data", "disk"))
    start_scheduler("--volume-timeout=2")
    scene.add(pod("a", MOST, volumes=mounts("data")))
    assert selected(scene, "data") == "n"
    scene.place(pod("b", MOST))
    assert "it took over 2 s" in str(scene.events(pod("a"), "FailedScheduling"))
    assert not node_of(scene.current(pod("a")))


@pytest.mark.parametrize("bound_meanwhile", [False, True])
def test_a_new_scheduler_gives_a_pod_back_the_room_that_a_killed_one_held(scene, run_with, bound_meanwhile):
    scene.add_once({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 10,
                    "metadata": {"name": "over-volumes"}})
    killed = run_with(node("a", [L40S]), node("b", [L40S]), storage_class("disk"),
                      claim("data", "disk", annotations={SELECTED_NODE: "b"}))
    scene.add(pod("p", MOST, volumes=mounts("data")))
    told(scene, pod("p"), "WaitingForVolumes", "node b")
    killed.process.kill()
    if bound_meanwhile:
        provision(scene, "data")
        wait_for(lambda: volume_of(scene, "data"), "the claim to be bound")
    run_with(pod("urgent", MOST, nodeSelector={HOSTNAME: "b"}, priorityClassName="over-volumes"))
    told(scene, pod("urgent"), "Unschedulable", "GPU memory")
    if not bound_meanwhile:
        provision(scene, "data")
    assert node_of(scene.bound(pod("p"))) == "b"


def test_nor_does_a_new_scheduler_give_that_room_to_a_growth(scene, run_with):
    killed = run_with(node("n", [L40S]), storage_class("disk"), claim("data", "disk"))
    grower = scene.place(pod("grower", {"gpu-fraction": "0.1"}))
    scene.add(pod("p", {"gpu-fraction": "0.8"}, volumes=mounts("data")))
    told(scene, pod("p"), "WaitingForVolumes")
    killed.process.kill()
    scene.edit(grower, {"gpu-fraction": "0.5"})
    run_with()
    scene.events(grower, "ResizeDeferred")
    provision(scene, "data")
    scene.bound(pod("p"))


def test_lost_writes_are_made_good_and_a_refused_one_is_reported(scene, run_with, proxy):
    refused = proxy.answer(CLAIM_PATCH, 403)
    lost = [proxy.drop_request(CLAIM_PATCH), proxy.drop_reply(CLAIM_PATCH, status=504)]
    run_with(node("n"), storage_class("disk"), claim("data", "disk"), kubeconfig=proxy.kubeconfig)
    scene.add(pod("p", volumes=mounts("data")))
    assert selected(scene, "data") == "n"
    provision(scene, "data")
    scene.bound(pod("p"))
    assert [fault.hits for fault in (refused, *lost)] == [1, 1, 1]
    assert "injected fault" in str(scene.events(pod("p"), "FailedScheduling"))


def test_storage_is_read_only_for_pods_with_claims_and_only_they_wait_for_it(scene, run_with, proxy):
    forbidden = proxy.answer("GET .*/csinodes", 403, times=None)
    add_bound(scene, "data")
    run_with(node("n"), kubeconfig=proxy.kubeconfig)
    scene.place(pod("before"))
    assert not [line for line in proxy.requests if "storage" in line or "persistentvolume" in line]
    assert "allowed to list and watch csinodes" in scene.refuse(pod("p", volumes=mounts("data")))
    scene.place(pod("after"))
    forbidden.release()
    scene.bound(pod("p"))
