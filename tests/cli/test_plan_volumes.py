"""What `tessera plan` makes of volume claims."""

import pytest
from plan_helpers import Plan, as_yaml, node, plan_of, pod, refusal, running, template, workload
from storage_objects import (ZONE, bound_pair, claim, claim_spec, csi_node, ephemeral, mounts, storage_class,
                             volume)

NODES = [node(name, labels={ZONE: name}) for name in "abc"]
TRUSTED = "taken to suit every node"


def nodes_of(plan):
    return {name: where for name, (where, _) in plan.placed.items()}


def database(replicas, class_name):
    return workload("StatefulSet", "db", replicas=replicas,
                    volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim_spec(class_name)}])


def test_claims_that_the_input_does_not_describe_are_no_obstacle():
    plan = plan_of([*NODES, database(2, "fast"), pod("absent", volumes=mounts("absent")), pod("plain"),
                    claim("now", "now"), storage_class("now", mode="Immediate"),
                    pod("immediate", volumes=mounts("now")), bound_pair("lone")[1],
                    pod("no-volume", volumes=mounts("lone")),
                    pod("scratch", volumes=ephemeral("tmp", "fast"))])
    assert plan.unplaced == {} and TRUSTED in plan.notes and plan.notes.endswith(": 6.")


def test_a_pod_goes_where_its_volume_is_even_if_one_file_is_read_twice(tmp_path):
    path = tmp_path / "all.yaml"
    path.write_bytes(as_yaml([*NODES, pod("p", volumes=mounts("data")), *bound_pair("data", on={ZONE: "c"})]))
    plan = Plan("--nodes", path, "--pods", path)
    assert (nodes_of(plan), plan.notes) == ({"p": "c"}, "")


def test_each_replica_needs_a_volume_of_its_own_and_keeps_one_that_it_has():
    plan = plan_of([*NODES, database(4, "local"), storage_class("local", None),
                    *bound_pair("data-db-0", on={ZONE: "c"}),
                    volume("one", "local", on={ZONE: "a"}), volume("two", "local", on={ZONE: "b"})])
    assert nodes_of(plan) == {"db-0": "c", "db-1": "a", "db-2": "b"}
    assert "no free volume of class local suits claim data-db-3 (1Gi)" in plan.unplaced["db-3"]


def test_a_claim_with_no_class_gets_the_default():
    default = storage_class("disk", allowed={ZONE: ["b"]})
    default["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    jobs = workload("Job", "job", template(0.1, volumes=ephemeral("tmp", None)), parallelism=2)
    assert nodes_of(plan_of([*NODES, jobs, default])) == {"job-0": "b", "job-1": "b"}


def test_kept_pods_count_against_attach_limits():
    plan = plan_of([node("n"), csi_node("n", 1), *bound_pair("old"), *bound_pair("new"),
                    running("kept", "n", volumes=mounts("old")), pod("more", volumes=mounts("new")),
                    pod("same", volumes=mounts("old"))], "--keep-bound")
    assert list(plan.unplaced) == ["more"] and "attach limit of 1" in plan.unplaced["more"]


@pytest.mark.parametrize("objects, cause", [
    ([claim("c", "x", "lots")], 'PersistentVolumeClaim c: spec.resources.requests.storage must be a size'),
    ([volume("v", "x", accessModes=["RWO"])], 'access mode "RWO"'),
    ([storage_class("s", mode="Later")], 'volumeBindingMode "Later"'),
    ([csi_node("n", -1)], "allocatable.count"),
    ([claim("", "x")], "needs a metadata.name"),
    ([claim("c", "x"), claim("c", "y")], "duplicate PersistentVolumeClaim default/c"),
])
def test_a_bad_storage_object_is_refused(objects, cause):
    assert cause in refusal("-f", "-", stdin=as_yaml([*NODES, pod("p"), *objects]))
