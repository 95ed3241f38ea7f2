"""Runs `tessera run`, and looks at what it leaves."""

import os
import subprocess
from pathlib import Path

from plan_helpers import TESSERA

BUILD = Path(TESSERA).resolve().parent
LIBRARY = BUILD / "libtessera-limit.so"
MIB = 1 << 20
LIMITED = [TESSERA, "run", "--memory", "1Gi", "--"]
SHOW_LIMIT = ["sh", "-c", 'cat "$TESSERA_LIMIT_FILE"']


def run(*arguments, program=TESSERA, **options):
    return subprocess.run([program, "run", *map(str, arguments)], capture_output=True, text=True, timeout=60,
                          **options)


def limited(*command, **options):
    return run("--memory", "1Gi", "--", *command, **options)


def refusal(*arguments, status=2, **options):
    """What it says instead of running a command."""
    done = run(*arguments, "--", "echo", "ran", **options)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr


def gpu_lines(done):
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if line.startswith("gpu ")]


def with_variables(**variables):
    return {**os.environ, **{name: str(value) for name, value in variables.items()}}


def state_of(pid):
    """As ps shows it; None once it has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state in "ZX" else state


def compile_c(output, source, *flags):
    subprocess.run(["cc", "-x", "c", "-", "-o", output, *flags], input=source, text=True, check=True)
    return output
