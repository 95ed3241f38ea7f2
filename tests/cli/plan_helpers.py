"""Runs `tessera plan`, and builds small inputs for it."""

import json
import os
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
TESSERA = os.path.abspath(os.environ.get("TESSERA", ROOT / "build/tessera"))
NODE_HEADER = "sn,cpu_milli,memory_mib,gpu,model\n"
POD_HEADER = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time\n"


def run(*arguments, stdin=b""):
    done = subprocess.run([TESSERA, "plan", *map(str, arguments)], input=stdin, capture_output=True,
                          timeout=120)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def output(*arguments, stdin=b""):
    status, out, err = run(*arguments, stdin=stdin)
    assert (status, err) == (0, "")
    return out


def refusal(*arguments, stdin=b""):
    status, out, err = run(*arguments, stdin=stdin)
    assert (status, out) == (2, ""), err
    return err


class Plan:
    def __init__(self, *arguments, stdin=b""):
        self.json = json.loads(output(*arguments, "--output", "json", stdin=stdin))
        self.summary = self.json["summary"]
        self.baseline = self.summary["oneGpuPerPod"]
        self.placed = {each["pod"]: (each["node"], each["gpus"]) for each in self.json["placements"]}
        self.unplaced = {each["pod"]: each["reason"] for each in self.json["unplaced"]}
        self.notes = "\n".join(self.json["notes"])


def as_yaml(objects):
    return yaml.safe_dump_all(objects).encode()


def plan_of(objects, *flags):
    return Plan("-f", "-", *flags, stdin=as_yaml(objects))


def tables(folder, nodes, pods):
    """Writes the rows under their headers, and gives the arguments that name the files."""
    (folder / "nodes.csv").write_text(NODE_HEADER + "".join(row + "\n" for row in nodes))
    (folder / "pods.csv").write_text(POD_HEADER + "".join(row + "\n" for row in pods))
    return "--nodes", folder / "nodes.csv", "--pods", folder / "pods.csv"


def node(name, gpus=2, labels=None, spec=None, **allocatable):
    discovered = {"nvidia.com/gpu.product": "NVIDIA-L4", "nvidia.com/gpu.memory": "23034",
                  "nvidia.com/gpu.count": str(gpus)} if gpus else {}
    room = {"cpu": "32", "memory": "128Gi", "pods": "110", "nvidia.com/gpu": str(gpus), **allocatable}
    return {"apiVersion": "v1", "kind": "Node", "spec": spec or {}, "status": {"allocatable": room},
            "metadata": {"name": name, "labels": {**discovered, **(labels or {})}}}


def template(fraction=None, whole=0, cpu="1", memory="1Gi", annotations=None, **spec):
    resources = {"requests": {"cpu": cpu, "memory": memory}}
    if whole:
        resources["limits"] = {"nvidia.com/gpu": whole}
    asked = {"gpu-fraction": str(fraction)} if fraction else {}
    return {"metadata": {"annotations": {**asked, **(annotations or {})}},
            "spec": {"containers": [{"name": "main", "image": "x", "resources": resources}], **spec}}


def pod(name, *arguments, metadata=None, status=None, **options):
    made = {"apiVersion": "v1", "kind": "Pod", **template(*arguments, **options)}
    made["metadata"].update(name=name, **(metadata or {}))
    return {**made, "status": status} if status else made


def running(name, node_name, *arguments, **options):
    return pod(name, *arguments, nodeName=node_name, status={"phase": "Running"}, **options)


def workload(kind, name, pods=None, metadata=None, **spec):
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, **(metadata or {})},
            "spec": {"template": pods or template(0.1), **spec}}


def owned_by(kind, name, **metadata):
    return {"ownerReferences": [{"kind": kind, "name": name, "controller": True}], **metadata}
