"""What libtessera-limit.so adds to allocating and to starting, against the simulated driver alone."""

import statistics
import subprocess
import sys
import tempfile

from sim.gpu.machine import MIB, Card, Machine, default_libraries

from .report import Report

BUILD = default_libraries().parents[1]
PROBE = str(BUILD / "bench/limit_probe")
LIMITED = [str(BUILD / "tessera"), "run", "--memory", "64Gi", "--context-memory", "16Mi", "--"]


def _figures(machine: Machine, *command: object) -> list[float]:
    output = subprocess.check_output([str(word) for word in command], env=machine.environment())
    return [float(word) for word in output.split()]


def _compare(machine: Machine, runs: int, *arguments: object) -> list[tuple[float, float]]:
    """For each figure of the probe, its median alone and its median under the limit, run in turns."""
    alone, held = [], []
    for _ in range(runs):
        alone.append(_figures(machine, PROBE, *arguments))
        held.append(_figures(machine, *LIMITED, PROBE, *arguments))
    return list(zip(map(statistics.median, zip(*alone)), map(statistics.median, zip(*held))))


def _pairs(report: Report, machine: Machine, live: int) -> None:
    small, large, scattered = _compare(machine, report.options.runs, "pairs", live)
    print(f"Allocate and free, with {live:,} live")
    for size, (alone, held) in (("4Ki", small), ("2Mi", large)):
        report.figure(f"added to {alone:.0f} ns, for {size}", held - alone, "ns", "at most", 200)
    alone, held = scattered
    print(f"  freeing a random live one instead adds {held - alone:.0f} ns to {alone:.0f} ns (no target)")


def main() -> int:
    report = Report(__doc__, live=1_000_000, starts=2000, processes=300, runs=15)
    options = report.options
    report.title("The memory limiter", "Simulated card and driver")
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder, [Card(usable_mib=81000)], context_bytes=16 * MIB)
        for live in (10, options.live):
            _pairs(report, machine, live)

        alone, held = _figures(machine, *LIMITED, PROBE, "starts", options.starts)
        print("Starting a process that uses no GPU")
        report.figure(f"added to {alone:.3f} ms", held - alone, "ms", "under", 0.3)

        [(alone, held)] = _compare(machine, options.runs, "crowd", options.processes)
        print(f"{options.processes} processes starting together, until each has a context and memory")
        report.figure(f"in all ({alone:.3f} s with no limit)", held, "s", "at most", 2)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
