"""What scripts/install-nvidia has installed, and the library's own table of hooks."""

import functools
import os
from collections import namedtuple
from pathlib import Path

import pytest
from built import ROOT, cc

NVIDIA = Path(os.environ.get("TESSERA_DEPS", ROOT / ".deps")) / "nvidia"
DRIVER = NVIDIA / "driver/libcuda.so.1"

needs_nvidia = pytest.mark.skipif(not (NVIDIA / "packages").exists(),
                                  reason="scripts/install-nvidia has not got NVIDIA's files from conda-forge")

Hook = namedtuple("Hook", "symbol name since per_thread")


def listed(macro, expansion):
    text = cc("-E", "-P", "-x", "c", f"-D{macro}={expansion};", ROOT / "src/limit/hooks.def")
    return [row.replace('"', "").split() for row in text.split(";")[:-1]]


@functools.cache
def cuda_hooks():
    rows = listed("CUDA_HOOK(a, b, c, d, e)", "a b c d")
    return {symbol: Hook(symbol, name, int(since), flag == "1") for symbol, name, since, flag in rows}


def symbols(macro):
    return {symbol for symbol, in listed(f"{macro}(a, ...)", "a")}
