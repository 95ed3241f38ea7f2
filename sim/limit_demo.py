"""Part of `make demo`: on a simulated card, one process is refused at its limit and another carries on."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from .cluster.demo import exit_plainly_on_failure
from .gpu.machine import MIB, ROOT, Machine

TESSERA = Path(os.environ.get("TESSERA", ROOT / "build/tessera")).resolve()
ROUNDS = 5


def _start(machine: Machine, limit: list[str], name: str, step_mib: int) -> "subprocess.Popen[str]":
    example = os.path.relpath(TESSERA.parent / "examples/fill-gpu")
    arguments = ["run", *limit, "--", example, name, str(step_mib)]
    print("$ tessera", *arguments, flush=True)
    return subprocess.Popen([str(TESSERA), *arguments], env=machine.environment(), text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _take_turn(process: "subprocess.Popen[str]") -> None:
    assert process.stdin and process.stdout
    try:
        os.write(process.stdin.fileno(), b"\n")
        answer = process.stdout.readline()
    except BrokenPipeError:
        answer = ""
    if not answer:
        raise RuntimeError(f"the example ended early, with status {process.wait()}")
    print(" ", answer, end="")


def main() -> None:
    with ExitStack() as stack:
        machine = Machine(stack.enter_context(tempfile.TemporaryDirectory()), context_bytes=256 * MIB)
        card_mib = machine.cards[0].usable_mib
        print(f"\nTwo processes share one simulated L40S of {card_mib} MiB. The limiter is the real one;\n"
              "the card and its driver are not.\n")
        processes = [stack.enter_context(_start(machine, ["--memory", "8Gi"], "greedy", 3072)),
                     stack.enter_context(_start(machine, ["--fraction", "0.25"], "neighbour", 2048))]
        print()
        for process in processes * ROUNDS:
            _take_turn(process)
        print(f"\nThe card itself still has {card_mib - machine.used_bytes() // MIB} MiB free. "
              "docs/memory-limits.md tells more.")


if __name__ == "__main__":
    exit_plainly_on_failure(main)
