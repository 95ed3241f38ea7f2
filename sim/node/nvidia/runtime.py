"""Stands in for nvidia-container-runtime: gives a new container what NVIDIA_VISIBLE_DEVICES names.

Takes runc's arguments, and edits the bundle before runc reads it.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from . import cdi


def _wanted_cards(value: str) -> list[int]:
    uuids = cdi.card_uuids()
    names = [name.rpartition("=")[2] for name in value.split(",") if value != "none"]
    if "all" in names:
        return list(range(len(uuids)))
    known = {name: index for index, uuid in enumerate(uuids) for name in (uuid, str(index))}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"nvidia-container-runtime: unresolvable CDI devices {', '.join(unknown)}")
    return [known[name] for name in names]


def _add_device(linux: dict[str, Any], path: str) -> None:
    numbers = os.stat(path).st_rdev
    device: dict[str, Any] = {"type": "c", "major": os.major(numbers), "minor": os.minor(numbers)}
    if all(each["path"] != path for each in linux.setdefault("devices", [])):
        linux["devices"].append({"path": path, **device})
        linux["resources"].setdefault("devices", []).append({"allow": True, "access": "rwm", **device})


def inject(config: dict[str, Any]) -> None:
    variables = dict(entry.split("=", 1) for entry in config["process"].get("env", []))
    value = variables.get("NVIDIA_VISIBLE_DEVICES", "")
    if value in ("", "void"):
        return
    common = cdi.common_edits()
    for edits in (common, *map(cdi.card_edits, _wanted_cards(value))):
        for node in edits["deviceNodes"]:
            _add_device(config["linux"], node["path"])
    mounted = {mount["destination"] for mount in config["mounts"]}
    config["mounts"] += [
        {"destination": mount["containerPath"], "source": mount["hostPath"], "options": mount["options"]}
        for mount in common["mounts"] if mount["containerPath"] not in mounted]
    for hook in common["hooks"]:
        config.setdefault("hooks", {}).setdefault(hook.pop("hookName"), []).append(hook)


if __name__ == "__main__":
    config_path = Path(sys.argv[sys.argv.index("--bundle") + 1], "config.json")
    bundle_config = json.loads(config_path.read_text())
    inject(bundle_config)
    config_path.write_text(json.dumps(bundle_config))
