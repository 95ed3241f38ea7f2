"""Whether a kubelet can be confined on this machine, and whether this process is confined.

A kubelet sets sysctls for the whole machine, and it and containerd use fixed paths. See confine.py.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from sim.cluster.workspace import ROOT, StartError, find_program

from . import cgroups

NAMESPACES = ("net", "mnt", "pid", "uts", "ipc", "cgroup")
OUTER_NAMESPACES = "TESSERA_OUTER_NAMESPACES"  # The variable that holds the machine's own.
PRIVATE_FOLDERS = ("/run", "/var/lib", "/var/log", "/dev")
MOUNT_SOURCE = "tessera-node"
KUBELET_SYSCTLS = ("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
                   "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes")
ADDRESS = "10.87.0.1"  # The kubelet refuses a loopback address as its own.

_PROGRAMS = ("unshare", "mount", "ip", "busybox", "runc", "containerd", "containerd-shim-runc-v2", "ctr",
             "kubelet")
_CNI_FOLDERS = ("/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin")
_INSTALL = "run scripts/install-deps node"


def current_namespaces() -> list[str]:
    return [os.readlink(f"/proc/self/ns/{name}") for name in NAMESPACES]


def unshare_command() -> list[str]:
    return [find_program("unshare"), "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child",
            "--mount-proc"]


def cni_folder() -> str | None:
    return next((folder for folder in _CNI_FOLDERS if Path(folder, "host-local").exists()), None)


def _missing_program() -> str | None:
    for name in _PROGRAMS:
        try:
            find_program(name)
        except StartError:
            return f"{name} is not installed: {_INSTALL}"
    if not cni_folder():
        return f"the CNI plugins are not installed: {_INSTALL}"
    banner = subprocess.check_output([find_program("containerd"), "--version"], text=True)
    version = re.search(r" v?(\d+)\.(\d+)\.", banner)
    if not version or (int(version[1]), int(version[2])) < (1, 7):
        return f"containerd is older than 1.7, and has no NRI: {_INSTALL}"
    return None


def obstacle() -> str | None:
    """Why a node cannot be confined on this machine, or None. It changes nothing."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "the kubelet and containerd need root, on Linux"
    if hidden := next((folder for folder in PRIVATE_FOLDERS if ROOT.is_relative_to(folder)), None):
        return f"this tree is under {hidden}, which the node replaces with its own"
    if missing := _missing_program():
        return missing
    if lacking := cgroups.KUBELET_CONTROLLERS - cgroups.available_controllers():
        return f"these cgroup controllers are not available: {', '.join(sorted(lacking))}"
    for hierarchy in cgroups.hierarchies():
        if not os.access(hierarchy.parent, os.W_OK):
            return f"{hierarchy.parent} is read-only"
    trial = subprocess.run([*unshare_command(), "true"], capture_output=True, text=True)
    return f"namespaces cannot be made: {trial.stderr.strip()}" if trial.returncode else None


def _mount_sources() -> dict[str, str]:
    """By mount point; the uppermost where there are several."""
    lines = Path("/proc/self/mounts").read_text().splitlines()
    return {point: source for source, point, *_ in map(str.split, lines)}


def breach() -> str | None:
    """How a kubelet started by this process could reach the machine, or None."""
    outer = os.environ.get(OUTER_NAMESPACES, "").split()
    if len(outer) != len(NAMESPACES):
        return "this was not started by `python -m sim.node.confine`"
    if shared := set(outer) & set(current_namespaces()):
        return f"these namespaces are the machine's own: {', '.join(sorted(shared))}"
    sources = _mount_sources()
    for path in (*PRIVATE_FOLDERS, *(f"/proc/sys/{name}" for name in KUBELET_SYSCTLS)):
        if os.path.exists(path) and not sources.get(path, "").startswith(MOUNT_SOURCE):
            return f"{path} is the machine's own"
    if not os.statvfs("/proc/sys/kernel").f_flag & os.ST_RDONLY:
        return "/proc/sys is writable"
    for hierarchy in cgroups.hierarchies():
        # Only the top of a hierarchy has the first of these files, and only it lacks the second.
        if (hierarchy.mount / "release_agent").exists() or not (
                hierarchy.controllers or (hierarchy.mount / "cgroup.type").exists()):
            return f"{hierarchy.mount} holds the machine's own cgroups"
    return None


def require() -> None:
    if reason := breach():
        raise StartError(f"a node here would change the machine: {obstacle() or reason}")
