"""NVIDIA's own runtimes and NVML client, and an old glibc, with the library preloaded."""

import json
import re
import struct
import sys

from built import LIBRARY, PROGRAMS, compiled, output_of, shared, tiny_driver
from client import Buffer
from cuda import MIB, Cuda
from harness import LIMIT, Behaviour, for_each, hami
from nvidia_files import DRIVER, NVIDIA, cuda_hooks, needs_nvidia

pytestmark = needs_nvidia

SIZE = 256 * MIB

READ_NVML = """
import json, pynvml as nvml
nvml.nvmlInit()
gpu = nvml.nvmlDeviceGetHandleByIndex(0)
old, new = nvml.nvmlDeviceGetMemoryInfo(gpu), nvml.nvmlDeviceGetMemoryInfo(gpu, nvml.nvmlMemory_v2)
lists = [nvml.nvmlDeviceGetComputeRunningProcesses(gpu), nvml.nvmlDeviceGetComputeRunningProcesses_v2(gpu),
         nvml.nvmlDeviceGetRunningProcessDetailList(gpu, nvml.nvmlProcessDetailList_v1, 0),
         nvml.nvmlDeviceGetGraphicsRunningProcesses(gpu), nvml.nvmlDeviceGetMPSComputeRunningProcesses(gpu)]
print(json.dumps([[old.total, old.used, old.free], [new.total, new.used, new.free, new.reserved],
                  *([[each.pid, each.usedGpuMemory] for each in processes] for processes in lists)]))
"""


class Runtimes(Behaviour):
    def functions_held_by(self, runtime, *preload):
        """Starts the runtime on the real driver, and reads its table of functions out of its memory.

        It is halted in cuInit, which with no GPU would fail, and as root would make device files.
        """
        self.machine = {"LD_LIBRARY_PATH": DRIVER.parent}
        client = self.start(preload=[*preload, shared("libhalt.so", PROGRAMS / "halt_in_init.c")])
        path, = NVIDIA.glob(f"runtimes/libcudart.so.{runtime}.*")
        handle = client.dlopen(path)
        client.start(client.dlsym(handle, "cudaGetDeviceCount"), Buffer("i"))
        client = client.next_to_connect()
        mappings = [line.split() for line in client.proc("maps").read_text().splitlines()]
        own = [index for index, fields in enumerate(mappings) if fields[-1].endswith(path.name)]
        words = set()
        for fields in mappings[own[0]:own[-1] + 2]:
            start, end = (int(each, 16) for each in fields[0].split("-"))
            for page in range(start, end, 4096) if fields[1].startswith("rw") else ():
                words.update(struct.unpack("512Q", client.read(page, "4096s")))
        cuda = Cuda(client)
        return {symbol: client.file_at(cuda.address(symbol))
                for symbol in [*cuda_hooks(), "cuLaunchKernel"] if cuda.address(symbol) in words}

    @for_each(runtime=["12.1", "12.9", "13.2"])
    def test_the_runtime_holds_a_hook_for_each_function_that_it_would_have_had_from_the_driver(self, runtime):
        bare = self.functions_held_by(runtime)
        self.assertLessEqual({"cuMemAlloc_v2", "cuMemAllocAsync_ptsz", "cuDevicePrimaryCtxRetain"}, set(bare))
        expected = {**dict.fromkeys(bare, LIBRARY.name), "cuLaunchKernel": DRIVER.name}
        self.assertEqual(self.functions_held_by(runtime, LIBRARY), expected)


class NvmlClient(Behaviour):
    def test_nvidia_ml_py_reads_the_slice_and_only_its_processes(self):
        cuda = self.program()
        cuda.allocate(SIZE)
        self.outsider().allocate(3 * SIZE)
        environment = self.environment(PYTHONPATH=NVIDIA / "python", ASAN_OPTIONS="detect_leaks=0")
        memory, own = [LIMIT, SIZE, LIMIT - SIZE], [[cuda.client.pid, SIZE]]
        self.assertEqual(json.loads(output_of(sys.executable, "-B", "-c", READ_NVML, env=environment)),
                         [memory, [*memory, 0], own, own, own, [], []])


class ArrayFormats(Behaviour):
    def bits(self, name):
        """What one element takes, going by the format's name, and its channels. None for video formats."""
        if block := re.match(r"BC(\d)", name):
            return 4 if block[1] in "14" else 8, 4
        if plain := re.fullmatch(r"(?:(?:UN)?SIGNED|[US]NORM)_INT(\d+)(?:X(\d))?", name):
            return int(plain[1]) * int(plain[2] or 2), int(plain[2] or 2)
        return {"HALF": (32, 2), "FLOAT": (64, 2), "UNORM_INT_101010_2": (32, 4)}.get(name)

    def test_each_format_in_the_header_is_charged_by_its_size(self):
        self.use_tiny_driver()
        formats = re.findall(r"\n +CU_AD_FORMAT_(\w+) += (0x\w+)", (NVIDIA / "include/cuda.h").read_text())
        self.assertGreater(len(formats), 40)
        cuda = self.program()
        for name, value in formats:
            bits, channels = self.bits(name) or (None, 3)
            before = cuda.memory().free
            cuda.get("cuArrayCreate_v2", Buffer("2Q2I", 64, 64, int(value, 16), channels))
            charged = (before - cuda.memory().free) * 8 // (64 * 64)
            self.assertIn(charged, [bits] if bits else range(12, 129), name)


class OldGlibc(Behaviour):
    def old_client(self):
        """Linked against glibc 2.17 itself, with a start of its own: this machine's needs a newer one."""
        old = NVIDIA / "glibc-2.17"
        start = ("__asm__(\".globl _start; _start: mov (%rsp), %edi; lea 8(%rsp), %rsi; call main;"
                 " mov %eax, %edi; call exit@PLT\");")
        return compiled("old-client", PROGRAMS / "client.c", "-pie", "-rdynamic", "-nostdlib",
                        f"-Wl,--dynamic-linker={old}/ld-linux-x86-64.so.2",
                        *(old / name for name in ("libc.so.6", "libdl.so.2", "libpthread.so.0",
                                                  "ld-linux-x86-64.so.2")), source=start)

    def old_program(self, **options):
        self.use_tiny_driver()
        client = self.start(program=self.old_client(), **options,
                            LD_LIBRARY_PATH=f"{NVIDIA}/glibc-2.17:{tiny_driver().parent}")
        self.assertEqual(client.read(client.call("gnu_get_libc_version"), "5s"), b"2.17\0")
        return Cuda(client).initialize().use_device()

    @hami(13)
    def test_the_library_loads_and_enforces_on_glibc_2_17_beside_a_newer_one(self):
        old, new = self.old_program(), self.program()
        old.allocate(SIZE)
        new.allocate(SIZE)
        child = Cuda(old.client.fork())
        child.allocate(SIZE)
        self.assert_room(old.new_thread(), LIMIT - 3 * SIZE)
        old.client.kill()
        self.assert_room(child, LIMIT - 2 * SIZE)
        self.assertEqual(old.client.output(), "")

    @hami(12)
    def test_rtld_next_is_exact_on_glibc_2_17(self):
        bystander = shared("old/libbystander.so", PROGRAMS / "bystander.c", "-nostdlib")
        client = self.old_program(preload=[LIBRARY, bystander]).client
        self.assertLess(client.call_int("getppid"), 0)
