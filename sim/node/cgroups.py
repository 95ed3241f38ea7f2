"""The cgroups that hold a confined node: one in each of the machine's hierarchies."""

import contextlib
import os
import signal
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

TOP = Path("/sys/fs/cgroup")
KUBELET_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}


class Hierarchy(NamedTuple):
    mount: Path
    controllers: str  # As /proc/self/cgroup spells them; empty for cgroup v2.
    parent: Path  # Where the node's cgroup goes.


def is_pure_v2() -> bool:
    return (TOP / "cgroup.controllers").exists()


def hierarchies() -> list[Hierarchy]:
    if is_pure_v2():  # A cgroup that holds processes, as ours does, cannot hand controllers down.
        return [Hierarchy(TOP, "", TOP)]
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, current = line.split(":", 2)
        mount = (TOP / (controllers.removeprefix("name=") or "unified")).resolve()
        if mount.is_mount():
            own = mount / current.lstrip("/")
            found.append(Hierarchy(mount, controllers, own if own.is_dir() else mount))
    return found


def available_controllers() -> set[str]:
    if is_pure_v2():
        return set((TOP / "cgroup.subtree_control").read_text().split())
    return {name for each in hierarchies() for name in each.controllers.split(",")}


def create(cgroup: Path) -> None:
    cgroup.mkdir()
    if not is_pure_v2():  # A new v1 cpuset is empty, and takes no process.
        for name in ("cpuset.cpus", "cpuset.mems"):
            if (cgroup / name).exists():
                (cgroup / name).write_text((cgroup.parent / name).read_text())


def enter(cgroup: Path) -> None:
    (cgroup / "cgroup.procs").write_text(str(os.getpid()))


def _empty_and_remove(folder: Path) -> None:
    if (folder / "freezer.state").exists():  # A frozen process does not die.
        (folder / "freezer.state").write_text("THAWED")
    for pid in map(int, (folder / "cgroup.procs").read_text().split()):
        if pid > 0:
            os.kill(pid, signal.SIGKILL)
    folder.rmdir()


def destroy(cgroups: Iterable[Path], timeout: float = 60) -> list[Path]:
    """Kills what is in them and removes them, with all below. Returns those that would not go."""
    deadline = time.monotonic() + timeout
    left = list(cgroups)
    while (left := [each for each in left if each.exists()]) and time.monotonic() < deadline:
        for cgroup in left:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                with contextlib.suppress(OSError):
                    _empty_and_remove(Path(folder))
        time.sleep(0.02)
    return left
