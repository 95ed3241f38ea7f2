"""What the agent costs on a real node with 8 simulated GPUs. Runs under sim.node.confine.

Pod start is timed from just before the pod is posted until its program writes its first line, for fractions
and pods with no GPU in turn. CreateContainer comes from the agent's own histogram, while the node fills with
fractions that the library limits, a few at a time. Memory and CPU are then those of the agent and its NVML
worker together.
"""

import re
import statistics
import sys
import time
from datetime import datetime, timezone
from pathlib import Path

from sim.cluster import wait_for
from sim.node import R615, Node, Pod, confinement, workload_pod

from .report import Report

GPUS = 8
AT_A_TIME = 4
FRACTION = {"gpu-memory": "3072"}
BUCKET = re.compile(r'tessera_agent_create_container_duration_seconds_bucket\{le="(.*)"\}')


def first_line_time(pod: Pod) -> float:
    """containerd stamps each line. The pod's status can be a second late, since the kubelet polls."""
    log, = Path("/var/log/pods").glob(f"default_{pod.name}_*/main/0.log")
    stamp, _, fraction = wait_for(log.read_text, "a first line").split("Z")[0].partition(".")
    return datetime.fromisoformat(stamp).replace(tzinfo=timezone.utc).timestamp() + float(f"0.{fraction}")


def start_milliseconds(node: Node, name: str, annotations: dict[str, str]) -> float:
    manifest = workload_pod(name, annotations, does=["free"])  # It answers without loading the driver.
    changes = node.api.watch("/api/v1/pods", node.api.version_of("/api/v1/pods"))
    posted = time.time()
    node.api.create(manifest)
    next(pod for _, pod in changes if pod["status"]["phase"] == "Running")
    elapsed = first_line_time(Pod(node, manifest)) - posted
    node.delete_pods()
    return elapsed * 1000


def report_starts(report: Report, node: Node, enforcer: str) -> None:
    pairs = report.options.pairs
    kinds: dict[str, dict[str, str]] = {"plain": {}, "fraction": FRACTION}
    samples: dict[str, list[float]] = {kind: [] for kind in kinds}
    for index in range(pairs + 1):
        for kind in sorted(kinds, reverse=index % 2 == 1):
            samples[kind].append(start_milliseconds(node, f"{kind}-{index}", kinds[kind]))
    plain, fraction = samples["plain"][1:], samples["fraction"][1:]  # The first pair warms up.
    print(f"  pod start, median of {pairs}: {statistics.median(plain):.0f} ms with no GPU, "
          f"{statistics.median(fraction):.0f} ms limited by the {enforcer}")
    ratio = statistics.median(limited / free for limited, free in zip(fraction, plain))
    report.figure("slower, median of the pairs, by", 100 * (ratio - 1), "%", "at most", 10)


def fill(node: Node, fractions: int) -> None:
    for first in range(0, fractions, AT_A_TIME):
        node.run(*(workload_pod(f"holder-{index}", FRACTION, does=["hold 2048"])
                   for index in range(first, min(first + AT_A_TIME, fractions))))
    wait_for(lambda: sum(map(node.machine.used_bytes, range(GPUS))) >= fractions * 2048 << 20,
             "every fraction to hold its memory")


def buckets(node: Node) -> dict[float, float]:
    return {float(match[1]): count for series, count in node.agent.metrics().items()
            if (match := BUCKET.fullmatch(series))}


def bound_of(before: dict[float, float], after: dict[float, float], share: float) -> float:
    """In milliseconds: the top of the bucket that holds that quantile of what was added."""
    added = {bound: count - before[bound] for bound, count in after.items()}
    return 1000 * min(bound for bound, count in added.items() if count >= share * max(added.values()))


def with_children(pid: int) -> list[int]:
    statuses = Path("/proc").glob("[0-9]*/status")
    return [pid, *(int(each.parent.name) for each in statuses if f"\nPPid:\t{pid}\n" in text_if_alive(each))]


def text_if_alive(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def cpu_seconds(pids: list[int]) -> float:
    """From each process's CPU clock, which is finer than the ticks in /proc."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def memory_mib(pids: list[int], measure: str) -> float:
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(text.partition(f"\n{measure}:")[2].split()[0]) for text in rollups) / 1024


def main() -> int:
    report = Report(__doc__, fractions=100, pairs=30, seconds=30)
    options = report.options
    if breach := confinement.breach():
        print(f"The agent is not measured: {confinement.obstacle() or breach}")
        return 0
    report.title(f"Agent: {GPUS} GPUs, {options.fractions} fractions",
                 "Real kubelet, containerd and runc, simulated cards")
    with Node({"syncFrequency": "1m"}) as node:
        node.start_tessera(GPUS, **R615)
        report_starts(report, node, "driver")
        node.reset()
        node.start_tessera(GPUS)
        report_starts(report, node, "library")

        before = buckets(node)
        fill(node, options.fractions)
        after = buckets(node)
        print(f"  CreateContainer, median: at most {bound_of(before, after, 0.5):g} ms")
        report.figure("CreateContainer, p99 is within", bound_of(before, after, 0.99), "ms", "at most", 2)

        pids = with_children(node.agent.process.pid)
        spent, started = cpu_seconds(pids), time.monotonic()
        time.sleep(options.seconds)
        share = (cpu_seconds(pids) - spent) / (time.monotonic() - started)
        report.figure("CPU, of one core", 100 * share, "%", "under", 0.5)
        print(f"  memory of {len(pids)} processes, shared pages divided: {memory_mib(pids, 'Pss'):.1f} MiB")
        report.figure("memory, resident", memory_mib(pids, "Rss"), "MiB", "under", 25)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
