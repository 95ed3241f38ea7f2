"""The scheduler's peak memory once it holds the state of a large, busy cluster.

Every node has eight GPUs and some forty labels. The pods are running and look like those of Deployments;
sixteen on each node hold a slice of a GPU. At full size the servers need about 12 GiB of memory.
"""

import sys
import time

from sim.cluster import Api, Cluster, Scheduler, pod, wait_for
from sim.cluster.api import PODS, pod_path
from sim.cluster.objects import scheduled_condition

from . import busy_cluster
from .report import Report


def is_bound(api: Api, name: str, fraction: str) -> bool:
    api.create(pod(name, {"gpu-fraction": fraction}))
    condition = wait_for(lambda: scheduled_condition(api.get(pod_path(name))), f"a decision on {name}")
    return bool(condition["status"] == "True")


def main() -> int:
    report = Report(__doc__, nodes=5000, pods=150000)
    nodes, pods = report.options.nodes, report.options.pods
    if not busy_cluster.SLICES_PER_NODE * nodes <= pods <= 100 * nodes:
        sys.exit(f"--pods must be from {busy_cluster.SLICES_PER_NODE} to 100 times --nodes")
    report.title(f"Memory: {nodes} nodes, {pods} pods")
    with Cluster() as cluster:
        started = time.monotonic()
        busy_cluster.fill(cluster, nodes, pods)
        pod_bytes = len(cluster.api.request("GET", f"{PODS}?limit=16")) // 16
        print(f"  filled in {time.monotonic() - started:.0f} s; JSON of one pod: {pod_bytes} B", flush=True)

        started = time.monotonic()
        scheduler = Scheduler(cluster).wait_until_ready(timeout=900)
        print(f"  the scheduler was ready in {time.monotonic() - started:.1f} s, "
              f"using {scheduler.process.cpu_seconds():.1f} CPU-s")
        # Every GPU is over 60 % full, so this shows that the state is really held.
        if is_bound(cluster.api, "half", "0.5") or not is_bound(cluster.api, "sliver", "0.03"):
            sys.exit("the scheduler's decisions do not match the cluster's state")
        report.figure("peak memory", scheduler.process.peak_memory_mib(), "MiB", "under", 300)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
