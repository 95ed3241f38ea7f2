"""The checker must object to each thing that it is there to catch."""

import json

import pytest
from checker import check_cluster

from sim.cluster import L40S, node, pod
from sim.cluster.objects import GRANT, gpu_uuid


def holder(name, mib, mode="time-slicing", asked=None, gpu=gpu_uuid("n", 0), previous=0, **options):
    entry = {"name": "main", "mode": mode, "gpus": [{"uuid": gpu, "memoryMiB": mib, "previousMiB": previous}]}
    grant = {"podUID": name, "node": "n", "containers": [entry]}
    built = pod(name, {"gpu-memory": str(asked or mib), GRANT: json.dumps(grant)}, **options)
    built["metadata"]["uid"] = name
    return built


def check(*pods):
    running = [each | {"spec": each["spec"] | {"nodeName": "n"}, "status": {"phase": "Running"}}
               for each in pods]
    check_cluster([node("n", [L40S], cpu="4")], running)


@pytest.mark.parametrize("complaint, pods", [
    ("overfilled", [holder("a", 45000), holder("b", 460)]),
    ("overfilled", [holder("a", 1, previous=45000), holder("b", 460)]),
    ("mixes modes", [holder("a", 1), holder("b", 1, "sm-sharing")]),
    ("mixes namespaces", [holder("a", 1, "sm-sharing"), holder("b", 1, "sm-sharing", namespace="other")]),
    ("too many MPS clients", [holder(f"p{index}", 1, "sm-sharing") for index in range(61)]),
    ("wrong size", [holder("a", 1, asked=2)]),
    ("wrong number", [pod("a", {"gpu-fraction": "0.5"})]),
    ("not on its node", [holder("a", 1, gpu="GPU-elsewhere")]),
    ("too few GPUs", [holder("a", 1), pod("b", gpus=1, schedulerName="other")]),
    ("short of", [pod("a", resources={"cpu": "4"}), pod("b", resources={"cpu": "1m"})]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_checker_objects_to(complaint, pods):
    check(holder("a", 45000), holder("b", 459, resources={"cpu": "4"}))
    with pytest.raises(AssertionError, match=complaint):
        check(*pods)
