"""Where the library is, and the small C programs of these tests, which are compiled when first needed."""

import atexit
import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from cuda import NVML_QUERIES, SINCE

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
BUILD = Path(os.environ.get("TESSERA", ROOT / "build/tessera")).resolve().parent

# scripts/gpu-check sets this: the tests then use whichever driver the machine's loader finds.
REAL_CARD = "GPU_CHECK_LIBRARY" in os.environ
LIBRARY = Path(os.environ["GPU_CHECK_LIBRARY"]) if REAL_CARD else BUILD / "libtessera-limit.so"
SIMULATED_DRIVER = BUILD / "sim/gpu"


def output_of(*command, **options):
    done = subprocess.run([str(each) for each in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def cc(*arguments, **options):
    return output_of(*shlex.split(os.environ.get("CC", "cc")), "-D_GNU_SOURCE", *arguments, **options)


def needed_by(path):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", path))


def exported_by(path):
    lines = output_of("nm", "-D", "--defined-only", path).splitlines()
    return {line.split()[-1].partition("@")[0] for line in lines if line.split()[-2] != "A"}


@functools.lru_cache(maxsize=None)
def sanitizer_of(path):
    """ASan's runtime if that file needs it, as a list. It has to be loaded before anything else."""
    return re.findall(r"libasan\S* => (\S+)", output_of("ldd", path))


@functools.lru_cache(maxsize=None)
def scratch():
    (BUILD / "tests").mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="programs-", dir=BUILD / "tests")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@functools.lru_cache(maxsize=None)
def compiled(name, *arguments, source=None):
    """`name` is the path of the result within the scratch folder."""
    result = scratch() / name
    result.parent.mkdir(exist_ok=True)
    from_input = ("-x", "c", "-", "-x", "none") if source else ()
    cc("-std=gnu11", "-O1", "-Wall", "-Wextra", "-fPIC", "-o", result, *from_input, *arguments, input=source)
    return result


def shared(name, *arguments, source=None):
    return compiled(name, "-shared", f"-Wl,-Bsymbolic,-soname,{Path(name).name}", *arguments, source=source)


def references():
    """Arguments that link to every symbol of interest as a CUDA program would: against stubs of the driver.

    The address to which the loader binds each one ends up in linked_SYMBOL.
    """
    stubs = [shared(f"stubs/{name}", source="".join(f"void {each}(void) {{}}\n" for each in symbols))
             for name, symbols in (("libcuda.so.1", SINCE), ("libnvidia-ml.so.1", NVML_QUERIES))]
    table = "".join(f"__attribute__((weak)) void {each}(void);\nvoid (*linked_{each})(void) = {each};\n"
                    for each in [*SINCE, *NVML_QUERIES])
    return compiled("references.o", "-c", source=table), "-Wl,--no-as-needed", *stubs


def client_program(linked=False):
    extra = references() if linked else ()
    return compiled("linked-client" if linked else "client", PROGRAMS / "client.c", "-pie", "-rdynamic",
                    *extra, "-pthread", "-ldl")


def plugin():
    """Linked to the driver, as a Python extension is."""
    return shared("libplugin.so", *references())


def tiny_driver(name="tiny/libcuda.so.1"):
    return shared(name, PROGRAMS / "tiny_driver.c")
