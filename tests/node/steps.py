"""What several of the node's tests say."""

import contextlib
import json
from pathlib import Path

from sim.cluster import ApiError, wait_for
from sim.cluster.api import path_of
from sim.cluster.objects import FRACTIONS_READY, GRANT, INVENTORY, annotations_of, namespace
from sim.node import NAME, workload_pod

THIRD = {"gpu-fraction": "0.33"}
THIRD_MIB = 15001
CARD_MIB = 45459
QUICK = ("--sample-interval", "200ms")


def key(suffix, container="main"):
    return f"nvidia.com/container.{container}.{suffix}"


def stock_pod(name, gpus=1, **fields):
    return workload_pod(name, gpus=gpus, schedulerName="default-scheduler", **fields)


def unscheduled_pod(name, annotations=None, **fields):
    return workload_pod(name, annotations, schedulerName="nobody", **fields)


def uuids(node):
    return [card.uuid for card in node.machine.cards]


def seen_by(pod):
    return [gpu["uuid"] for gpu in pod.gpus()]


def device_nodes(pod):
    return sorted(name for name in pod.exec("ls", "/dev").split() if name.startswith("nvidia"))


def inventory(node):
    return json.loads(annotations_of(node.get()).get(INVENTORY, "[]"))


def wait_reason(node, reason):
    wait_for(lambda: node.condition(FRACTIONS_READY).get("reason") == reason, f"the node to say {reason}")


def wait_samples(node, count):
    """Until the watchdog has judged that many more."""
    goal = node.agent.metrics()["tessera_agent_samples_total"] + count
    wait_for(lambda: node.agent.metrics()["tessera_agent_samples_total"] >= goal, "the agent's samples")


def ensure_namespace(node, name):
    try:
        node.api.create(namespace(name))
    except ApiError as error:
        assert error.status == 409


def bind(node, pod, annotations=None):
    """As some other scheduler would."""
    node.api.post(path_of(pod.get()) + "/binding", {
        "apiVersion": "v1", "kind": "Binding", "target": {"name": NAME},
        "metadata": {"name": pod.name, "annotations": annotations or {}}})


def grant_for(pod, uuid, mib, mode="time-slicing"):
    """A grant that no scheduler of ours has checked."""
    return {GRANT: json.dumps({
        "version": 1, "podUID": pod.get()["metadata"]["uid"], "node": NAME, "term": 0,
        "containers": [{"name": "main", "mode": mode,
                        "gpus": [{"uuid": uuid, "memoryMiB": mib, "limitMiB": mib}]}]})}


def container_ids(*pods):
    return [pod.status()["containerID"] for pod in pods]


def workload_pids():
    """Of the containers' main processes."""
    def is_workload(folder):
        try:
            return (folder / "cmdline").read_bytes().startswith(b"workload\0serve")
        except OSError:
            return False
    return {int(folder.name) for folder in Path("/proc").glob("[0-9]*") if is_workload(folder)}


@contextlib.contextmanager
def no_evictions(node, labels):
    """A disruption budget. No controller runs here, so its status is written by hand."""
    budget = node.api.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                              "metadata": {"name": "budget", "namespace": "default"},
                              "spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}})
    try:
        node.api.patch(path_of(budget) + "/status", {"status": {
            "observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1,
            "expectedPods": 1}})
        yield
    finally:
        node.api.delete(path_of(budget))
