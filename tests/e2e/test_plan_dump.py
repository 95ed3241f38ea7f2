"""`tessera plan` on what kubectl really prints, after our scheduler has bound some pods."""

import json
import subprocess

from sim.cluster import objects
from sim.cluster.api import PODS, wait_for
from sim.cluster.scheduler import tessera_program


def plan(dump, *flags):
    return json.loads(subprocess.run([tessera_program(), "plan", "-f", "-", "--output", "json", *flags],
                                     input=dump, text=True, stdout=subprocess.PIPE, check=True).stdout)


def granted_cards(pod):
    devices = objects.annotations_of(pod).get("nvidia.com/container.main.gpus.devices", "")
    return sorted(filter(None, devices.split(",")))


def test_a_dump_is_kept_on_its_granted_cards_or_repacked_in_full(cluster, api, start_scheduler):
    api.create_all([objects.node("big", [objects.H100] * 4), objects.node("small", [objects.L4] * 4)])
    requests = [{"gpu-fraction": "0.3"}, {"gpu-memory": "9000"}, {"gpu-fraction": "0.3"}, {},
                {"gpu-fraction": "0.1", "gpu-fraction-num-devices": "2"},
                {"nvidia.com/container.main.gpu-memory.request": "30Gi"}]
    api.create_all([objects.pod("whole", gpus=2),
                    *(objects.pod(f"p{i}", each) for i, each in enumerate(requests))])
    start_scheduler("--leader-elect=false")
    wait_for(lambda: all(each["spec"].get("nodeName") for each in api.list(PODS)) or None, "every binding")
    granted = {each["metadata"]["name"]: granted_cards(each) for each in api.list(PODS)}

    for form in ("json", "yaml"):
        dump = cluster.kubectl("get", "nodes,pods", "-A", "-o", form)
        kept = plan(dump, "--keep-bound")["placements"]
        assert {each["pod"]: sorted(objects.gpu_uuid(each["node"], gpu) for gpu in each["gpus"])
                for each in kept} == granted
        repacked = plan(dump)
        assert repacked["unplaced"] == []
        assert repacked["summary"]["oneGpuPerPod"]["gpusNeeded"] == 8
