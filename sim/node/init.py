"""The first process in confine.py's namespaces: furnishes them, runs the command, and reaps orphans."""

import ctypes
import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

from sim.cluster.workspace import find_program

from . import cgroups, confinement

_DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9),
            "kmsg": (1, 11), "tty": (5, 0), "ptmx": (5, 2)}
_DEVICE_LINKS = {"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
_TEMPORARY = "/var/lib/tmp"
_CLONE_NEWCGROUP = 0x02000000


def _mount(*arguments: str | Path) -> None:
    subprocess.run(["mount", "--no-mtab", *arguments], check=True)


def _mount_empty(folder: str | Path) -> None:
    _mount("-t", "tmpfs", "-o", "mode=755", confinement.MOUNT_SOURCE, folder)


def _enter_cgroups(name: str) -> None:
    """Not left to unshare, which would stay in them, and so keep cgroup v2 from handing controllers down."""
    for hierarchy in cgroups.hierarchies():
        cgroups.enter(hierarchy.parent / name)
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a cgroup namespace")


def _replace_devices() -> None:
    staged = Path("/run/dev")
    staged.mkdir()
    _mount_empty(staged)
    for name, numbers in _DEVICES.items():
        os.mknod(staged / name, stat.S_IFCHR, os.makedev(*numbers))
        (staged / name).chmod(0o600 if name == "kmsg" else 0o666)
    for name, target in _DEVICE_LINKS.items():
        (staged / name).symlink_to(target)
    (staged / "shm").mkdir()
    (staged / "shm").chmod(0o1777)
    (staged / "pts").mkdir()
    _mount("--bind", "/dev/pts", staged / "pts")
    _mount("--move", staged, "/dev")
    staged.rmdir()


def _cover_sysctls() -> None:
    """Only the network's, which are this namespace's own, stay writable. The kubelet writes to copies."""
    _mount("--bind", "-o", "ro", "/proc/sys", "/proc/sys")
    _mount("--bind", "/proc/sys/net", "/proc/sys/net")
    _mount("-o", "remount,bind,rw", "/proc/sys/net")
    Path("/run/sysctls").mkdir()
    for name in confinement.KUBELET_SYSCTLS:
        real, copy = Path("/proc/sys", name), Path("/run/sysctls", Path(name).name)
        if real.exists():
            copy.write_text(real.read_text())
            _mount("--bind", copy, real)


def _replace_sysfs() -> None:
    """Mounted from in here, each cgroup hierarchy starts at our own cgroup."""
    hierarchies, pure_v2 = cgroups.hierarchies(), cgroups.is_pure_v2()
    subprocess.run(["umount", "--no-mtab", "--recursive", "--lazy", cgroups.TOP], check=True)
    _mount("-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    if pure_v2:
        _mount("-t", "cgroup2", "cgroup2", cgroups.TOP)
        cgroups.create(cgroups.TOP / "init")  # Only an empty cgroup can hand controllers down.
        cgroups.enter(cgroups.TOP / "init")
        controllers = (cgroups.TOP / "cgroup.controllers").read_text().split()
        (cgroups.TOP / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
        return
    _mount_empty(cgroups.TOP)
    for mount, controllers_option, _ in hierarchies:
        mount.mkdir()
        if not controllers_option:
            _mount("-t", "cgroup2", "cgroup2", mount)
            continue
        named = controllers_option.startswith("name=")
        _mount("-t", "cgroup", "-o", "none," * named + controllers_option, "cgroup", mount)
        for alias in {*controllers_option.removeprefix("name=").split(",")} - {mount.name}:
            (cgroups.TOP / alias).symlink_to(mount.name)


def _furnish() -> None:
    for folder in ("/run", "/var/lib", "/var/log"):
        _mount_empty(folder)
    os.mkdir(_TEMPORARY)
    os.environ["TMPDIR"] = _TEMPORARY
    _replace_devices()
    _cover_sysctls()
    _replace_sysfs()
    _mount("--make-rshared", "/")  # With no peer outside: unshare has made every mount private.
    socket.sethostname("gpu-node")
    ip = find_program("ip")
    subprocess.run([ip, "link", "set", "lo", "up"], check=True)
    subprocess.run([ip, "address", "add", f"{confinement.ADDRESS}/32", "dev", "lo"], check=True)


def main(cgroup_name: str, command: list[str]) -> int:
    outer = os.environ.get(confinement.OUTER_NAMESPACES, "").split()
    if os.getpid() != 1 or not outer or os.readlink("/proc/self/ns/mnt") in outer:
        sys.exit("error: only sim.node.confine starts this")
    signal.signal(signal.SIGINT, lambda *_: None)
    try:
        _enter_cgroups(cgroup_name)
        _furnish()
        child = subprocess.Popen(command)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: cannot run {command[0]} confined: {error}")
    while (ended := os.wait())[0] != child.pid:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
