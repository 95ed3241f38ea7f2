"""The body of scripts/gpu-check: describes the card, then runs this folder's tests on it with unittest."""

import os
import sys
import unittest
from collections import Counter
from pathlib import Path

from client import Buffer
from cuda import GIB, MIB, Cuda, Failure
from harness import Behaviour

DEFAULT_CONTEXT_CHARGE = 256 * MIB
NEEDED = 4 * GIB


def give_up(reason):
    sys.exit(f"gpu-check: {reason}. Nothing was checked.")


def find_driver(bench):
    client = bench.start(preload=())
    if not client.call("dlopen", "libcuda.so.1", os.RTLD_NOW):
        give_up("there is no GPU here: NVIDIA's driver, libcuda.so.1, is not installed")
    try:
        return Cuda(client).initialize()
    except Failure as failure:
        give_up(f"there is no usable GPU here: the driver is installed, but {failure}")


def describe_card(bench):
    cuda, name = find_driver(bench).use_device(), Buffer("256s")
    cuda.call("cuDeviceGetName", name, 255, 0)
    version, before = cuda.get("cuDriverGetVersion"), cuda.memory()
    print(f"GPU: {name.value.partition(bytes(1))[0].decode()}, {before.total // MIB} MiB, "
          f"CUDA {version // 1000}.{version % 1000 // 10}")
    if before.free < NEEDED:
        give_up(f"the GPU has only {before.free // MIB} MiB free, and the checks need {NEEDED // MIB}")
    bench.outsider()
    context = before.free - cuda.memory().free
    print(f"A bare context takes {context // MIB} MiB, if nothing else on the GPU changed meanwhile. "
          f"The default charge is {DEFAULT_CONTEXT_CHARGE // MIB} MiB.", flush=True)


def main():
    arguments = ["gpu-check", "discover", "--buffer", "-s", str(Path(__file__).parent), *sys.argv[1:]]
    bench = Behaviour()
    bench.setUp()
    try:
        describe_card(bench)  # its processes stay, which saves the driver from starting the GPU for each test
        result = unittest.main(module=None, argv=arguments, exit=False).result
    finally:
        bench.doCleanups()
    for reason, count in Counter(reason for _, reason in result.skipped).most_common():
        print(f"Skipped {count}: {reason}")
    if "TESSERA_SIM_GPU" in os.environ:
        print("TESSERA_SIM_GPU is set, so this was the simulated card, not a real one.")
    sys.exit(not result.wasSuccessful() or result.testsRun == 0)


if __name__ == "__main__":
    main()
