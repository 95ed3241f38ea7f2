"""Runs a command where it may start a kubelet and leave the machine unchanged.

The command gets its own network, processes, cgroups, /dev, /run, /var/lib, /var/log and $TMPDIR, and a
/proc/sys that it cannot change. All of it goes when the command ends or this process dies.
"""

import argparse
import contextlib
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from sim.cluster.workspace import ROOT

from . import cgroups, confinement


def _clean_up_after_owner(owner_pipe: int, made: list[Path]) -> None:
    os.setsid()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    os.read(owner_pipe, 1)
    for left in cgroups.destroy(made):
        print(f"could not remove the cgroup {left}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _own_cgroups() -> Iterator[str]:
    """Gives their name. A child that stays outside empties and removes them once our pipe closes."""
    name = f"tessera-node-{secrets.token_hex(4)}"
    made = [hierarchy.parent / name for hierarchy in cgroups.hierarchies()]
    reader, writer = os.pipe()
    if (warden := os.fork()) == 0:
        try:
            os.close(writer)
            _clean_up_after_owner(reader, made)
        finally:
            os._exit(0)
    os.close(reader)
    try:
        for cgroup in made:
            cgroups.create(cgroup)
        yield name
    finally:
        os.close(writer)
        os.waitpid(warden, 0)


def run_confined(command: Sequence[str]) -> int:
    """Returns its exit status, as a shell would."""
    environment = {**os.environ, confinement.OUTER_NAMESPACES: " ".join(confinement.current_namespaces()),
                   "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))}
    with _own_cgroups() as cgroup_name:
        # The terminal sends Ctrl-C to the command too, which may want to say something first.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.call([*confinement.unshare_command(), sys.executable, "-m", "sim.node.init",
                                  cgroup_name, *command], env=environment)
    return status if status >= 0 else 128 - status


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sim.node.confine", description=__doc__)
    parser.add_argument("--if-possible", action="store_true",
                        help="where nothing can be confined, run the command as it is; it can start no node")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a command")
    if reason := confinement.obstacle():
        if options.if_possible:
            os.execvp(options.command[0], options.command)
        sys.exit(f"error: a real node cannot be confined here: {reason}")
    return run_confined(options.command)


if __name__ == "__main__":
    sys.exit(main())
