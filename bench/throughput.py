"""How fast a backlog of pods is bound, and at what cost, beside kube-scheduler with its rate limit lifted.

Each run has a fresh cluster with the nodes and the waiting pods (one whole GPU each) already in it. The rate
is from the first to the last binding seen on one metadata-only watch. CPU includes start-up and is counted
until the last Event is written. Bare Bindings, posted by curl with no decision made, show the ceiling that
the API server sets.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from sim.cluster import H100, Api, Cluster, Scheduler, node, pod, wait_for
from sim.cluster.api import EVENTS, PODS, pod_path
from sim.cluster.workspace import Process, find_program

from .report import Report

GPUS_PER_NODE = 8


class Run(NamedTuple):
    pods_per_second: float
    cpu_seconds: float = 0
    peak_mib: float = 0
    events: int = 0
    events_dropped: int = 0


class Backlog:
    def __init__(self, cluster: Cluster, nodes: int, pods: int, scheduler_name: str) -> None:
        self.cluster, self.nodes, self.pods = cluster, nodes, pods
        cluster.api.create_all(node(f"node-{index}", [H100] * GPUS_PER_NODE) for index in range(nodes))
        cluster.api.create_all(
            pod(f"pod-{index}", gpus=1, resources={"cpu": "1", "memory": "1Gi"}, schedulerName=scheduler_name)
            for index in range(pods))
        self._version = cluster.api.version_of(PODS)

    def observe_rate(self) -> float:
        seen: dict[str, float] = {}
        for _, bound in self.cluster.api.watch(PODS, self._version, metadata_only=True,
                                               fieldSelector="spec.nodeName!="):
            seen.setdefault(bound["metadata"]["name"], time.monotonic())
            if len(seen) == self.pods:
                break
        return (self.pods - 1) / (max(seen.values()) - min(seen.values()))

    def result(self, rate: float, process: Process, dropped: int | None = None) -> Run:
        cpu, memory = process.cpu_seconds(), process.peak_memory_mib()
        events = count_events(self.cluster.api)
        return Run(rate, cpu, memory, events, max(self.pods - events, 0) if dropped is None else dropped)


def count_events(api: Api) -> int:
    page = api.get(EVENTS, limit="1")
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


def run_tessera(backlog: Backlog) -> Run:
    scheduler = Scheduler(backlog.cluster)
    rate = backlog.observe_rate()

    def finished() -> bool:
        metrics = scheduler.metrics()
        settled = metrics["tessera_events_written_total"] + metrics["tessera_events_dropped_total"]
        return metrics["tessera_events_pending"] == 0 and settled >= backlog.pods

    wait_for(finished, "the last Event", timeout=300)
    return backlog.result(rate, scheduler.process, int(scheduler.metrics()["tessera_events_dropped_total"]))


def run_kube_scheduler(backlog: Backlog) -> Run:
    process = backlog.cluster.start_kube_scheduler(requests_per_second=10000)
    rate = backlog.observe_rate()
    # It does not say when it has written its last Event, and it may drop some.
    previous = -1
    while (events := count_events(backlog.cluster.api)) < backlog.pods and events != previous:
        previous = events
        time.sleep(1)
    return backlog.result(rate, process)


def run_bare_bindings(backlog: Backlog) -> Run:
    cluster = backlog.cluster

    def transfer(index: int) -> str:
        binding = {"apiVersion": "v1", "kind": "Binding", "target": {"name": f"node-{index % backlog.nodes}"},
                   "metadata": {"name": f"pod-{index}", "annotations": {"example.com/note": "bare"}}}
        options = [("url", f"{cluster.url}{pod_path(f'pod-{index}')}/binding"), ("data", json.dumps(binding)),
                   ("cacert", str(cluster.authority.certificate)), ("oauth2-bearer", cluster.tokens["admin"]),
                   ("header", "Content-Type: application/json")]
        return "".join(f"{name} = {json.dumps(value)}\n" for name, value in options)

    config = cluster.path / "bindings.curl"
    config.write_text("next\n".join(map(transfer, range(backlog.pods))))
    cluster.workspace.spawn([find_program("curl"), "-q", "--no-progress-meter", "--parallel",
                             "--parallel-max", "64", "--config", str(config)])
    return Run(backlog.observe_rate())


CONTENDERS: dict[str, tuple[str, Callable[[Backlog], Run]]] = {
    "tessera": ("tessera", run_tessera),
    "kube-scheduler": ("default-scheduler", run_kube_scheduler),
    "bare Bindings": ("nobody", run_bare_bindings),
}


def print_run(name: str, run: Run) -> None:
    cost = (f" {run.cpu_seconds:7.2f} CPU-s {run.peak_mib:6.1f} MiB {run.events:6} Events,"
            f" {run.events_dropped} dropped")
    print(f"  {name:15} {run.pods_per_second:6.0f} pods/s{cost if run.peak_mib else ''}", flush=True)


def main() -> int:
    report = Report(__doc__, nodes=1000, pods=5000, runs=3)
    nodes, pods = report.options.nodes, report.options.pods
    if not 2 <= pods <= nodes * GPUS_PER_NODE:
        sys.exit(f"--pods must be from 2 to {nodes * GPUS_PER_NODE}, the number of GPUs on {nodes} nodes")
    report.title(f"Throughput: {nodes} nodes, {pods} waiting pods")
    runs: dict[str, list[Run]] = {name: [] for name in CONTENDERS}
    for _ in range(report.options.runs):
        for name, (scheduler_name, contend) in CONTENDERS.items():
            with Cluster() as cluster:
                runs[name].append(contend(Backlog(cluster, nodes, pods, scheduler_name)))
            print_run(name, runs[name][-1])

    def ratio(field: str, name: str = "tessera") -> float:
        ours, theirs = ([getattr(run, field) for run in runs[each]] for each in (name, "kube-scheduler"))
        return float(statistics.median(ours) / statistics.median(theirs))

    print(f"Medians over kube-scheduler's (bare Bindings: {ratio('pods_per_second', 'bare Bindings'):.2f} x)")
    report.figure("rate", ratio("pods_per_second"), "x", "at least", 3.5)
    report.figure("CPU", ratio("cpu_seconds"), "x", "at most", 0.1)
    report.figure("peak memory", ratio("peak_mib"), "x", "at most", 0.25)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
