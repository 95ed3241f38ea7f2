"""What the tests of GPU memory on the node share. Sizes are MiB."""

from pathlib import Path

import pytest

from sim.cluster import wait_for
from sim.gpu import Card
from sim.node import R615, workload_pod

MIB = 1 << 20
CARD = 10_000
CONTEXT = 256
REQUEST = "nvidia.com/container.main.gpu-memory.request"
LIMIT = "nvidia.com/container.main.gpu-memory.limit"
MODE = "nvidia.com/container.main.gpu-compute.mode"
USED = "gpu_fractioning_gpu_memory_used_bytes"

either_driver = pytest.mark.parametrize("driver", [{}, R615], ids=["library", "driver"])


def start(node, *flags, interval="100ms", **settings):
    node.start_tessera([Card(usable_mib=CARD)], ["--sample-interval", interval, *flags], **settings)


def sized(name, request, limit=None, holding=None, mode=None, **options):
    """`holding` includes its context, and is taken at each start."""
    annotations = {REQUEST: f"{request}Mi", LIMIT: limit and f"{limit}Mi", MODE: mode}
    return workload_pod(name, {key: value for key, value in annotations.items() if value},
                        does=[f"hold {holding - CONTEXT}"] if holding else [], **options)


def free(pod):
    return pod.gpus()[0]["freeMiB"]


def figures(node, pod):
    """The pod's metrics by name."""
    return {series.split("{")[0]: value for series, value in node.agent.metrics().items()
            if f'pod="{pod.name}"' in series}


def wait_seen(node, pod, used):
    pod.wait(lambda: figures(node, pod).get(USED) == used * MIB, f"to be seen holding {used} MiB")


def stops(node):
    """How many containers the agent has stopped, for each reason that has any."""
    return {series.split('"')[1]: count for series, count in node.agent.metrics().items()
            if series.startswith("tessera_agent_containers_stopped_total") and count}


def let_samples_pass(node, count=5):
    """More than it takes to stop a container."""
    def taken():
        return node.agent.metrics()["tessera_agent_samples_total"]
    enough = taken() + count
    wait_for(lambda: taken() >= enough, f"{count} samples")


def container_id(pod):
    return pod.status()["containerID"].split("://")[1]


def shown_file(pod, name):
    """Its "limit" or "ledger"."""
    return Path("/run/tessera/containers", container_id(pod), "shown", name)
