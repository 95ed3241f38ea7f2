"""The CDI spec of the simulated machine, shaped like those that NVIDIA's toolkit generates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

MACHINE = Path("/run/sim-gpu")
DRIVER_ROOT = Path("/run/nvidia/driver")
TOOLKIT = Path("/run/nvidia/toolkit")
HOOK = TOOLKIT / "nvidia-cdi-hook"

_READ_ONLY = ["ro", "nosuid", "nodev", "rbind", "rprivate"]


class NoDriver(Exception):
    pass


def card_uuids() -> list[str]:
    return [line.split()[0] for line in (MACHINE / "cards").read_text().splitlines()]


def card_edits(index: int) -> dict[str, Any]:
    return {"deviceNodes": [{"path": f"/dev/nvidia{index}"}]}


def common_edits(driver_root: Path = DRIVER_ROOT, hook: Path = HOOK) -> dict[str, Any]:
    """Libraries come under their full version, so that without the hook's links nothing finds them."""
    libraries = sorted(driver_root.glob("usr/lib*/**/lib*.so.*.*")) if driver_root != Path("/") else []
    if not libraries:
        raise NoDriver(f"failed to locate libcuda.so under {driver_root}")
    inside = {path: Path("/", path.relative_to(driver_root))
              for path in (*sorted(driver_root.glob("usr/bin/*")), *libraries)}
    links = [f"{path.name}::{inside[path].with_name(path.name.split('.')[0])}.so.1" for path in libraries]
    return {
        "deviceNodes": [{"path": path} for path in ("/dev/nvidiactl", "/dev/nvidia-uvm")
                        if Path(path).exists()],
        "env": ["NVIDIA_VISIBLE_DEVICES=void"],
        "hooks": [{"hookName": "createContainer", "path": str(hook), "env": ["NVIDIA_CTK_DEBUG=false"],
                   "args": [hook.name, "create-symlinks", *(w for link in links for w in ("--link", link))]}],
        "mounts": [
            *({"hostPath": str(host), "containerPath": str(path), "options": _READ_ONLY}
              for host, path in inside.items()),
            # The simulated driver keeps its books here, where a real one has the kernel.
            {"hostPath": str(MACHINE), "containerPath": str(MACHINE), "options": ["rw", *_READ_ONLY[1:]]},
        ],
    }


def spec(kind: str, strategies: Sequence[str], driver_root: Path = DRIVER_ROOT,
         hook: Path = HOOK) -> dict[str, Any]:
    common, uuids = common_edits(driver_root, hook), card_uuids()
    devices = [{"name": {"index": str(index), "type-index": f"gpu{index}", "uuid": uuid}[strategy],
                "containerEdits": card_edits(index)}
               for index, uuid in enumerate(uuids) for strategy in strategies]
    every_node = [node for index in range(len(uuids)) for node in card_edits(index)["deviceNodes"]]
    devices.append({"name": "all", "containerEdits": {"deviceNodes": every_node}})
    return {"cdiVersion": "0.5.0", "kind": kind, "devices": devices, "containerEdits": common}
