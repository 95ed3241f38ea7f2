"""Stands in for `nvidia-ctk cdi generate`. Like it, logs on stderr and prints YAML by default."""

import argparse
import json
import sys
from pathlib import Path

import yaml

from . import cdi


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nvidia-ctk", description=__doc__, allow_abbrev=False)
    parser.add_argument("command", choices=["cdi"])
    parser.add_argument("action", choices=["generate"])
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("--output", type=Path)
    parser.add_argument("--format", choices=["json", "yaml"], type=str.lower)
    parser.add_argument("--device-name-strategy", action="append", choices=["index", "type-index", "uuid"])
    parser.add_argument("--driver-root", type=lambda text: Path(text or "/"), default=Path("/"))
    parser.add_argument("--nvidia-cdi-hook-path", "--nvidia-ctk-path", type=Path, default=cdi.HOOK)
    parser.add_argument("--vendor", default="nvidia.com")
    parser.add_argument("--class", dest="device_class", default="gpu")
    for ignored in ("--mode", "--dev-root", "--ldconfig-path", "--library-search-path", "--disable-hook"):
        parser.add_argument(ignored)
    return parser.parse_args()


def main() -> None:
    options = _options()
    try:
        spec = cdi.spec(f"{options.vendor}/{options.device_class}",
                        options.device_name_strategy or ["index", "uuid"], options.driver_root,
                        options.nvidia_cdi_hook_path)
    except (cdi.NoDriver, OSError) as error:
        sys.exit(f'level=error msg="failed to generate CDI spec: {error}"')
    if not options.quiet:
        print(f'level=info msg="Generated CDI spec with version {spec["cdiVersion"]}"', file=sys.stderr)
    named_json = options.output and options.output.suffix == ".json"
    as_json = options.format == "json" if options.format else named_json
    text = json.dumps(spec) if as_json else "---\n" + yaml.safe_dump(json.loads(json.dumps(spec)))
    if options.output:
        options.output.write_text(text)
    else:
        sys.stdout.write(text)


if __name__ == "__main__":
    main()
