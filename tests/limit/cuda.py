"""CUDA and NVML as a program sees them, through a door of the test's choice.

Written from NVIDIA's documentation, not from the library. tests/nvidia checks SINCE against the real driver.
"""

import platform
import re
import struct
import uuid
from collections import namedtuple

from client import RTLD_DEFAULT, Buffer

MIB, GIB = 2**20, 2**30
DOORS = ("linked", "dlsym", "cuGetProcAddress", "cuGetProcAddress_v2")
NVML_DOORS = DOORS[:2]

INVALID_VALUE, OUT_OF_MEMORY, INVALID_DEVICE, INVALID_CONTEXT, NOT_SUPPORTED = 1, 2, 101, 201, 801
NVML_INSUFFICIENT_SIZE, NVML_VERSION_MISMATCH = 7, 25
PER_THREAD_STREAM = 2
PINNED, MANAGED = 1, 2
ON_DEVICE, ON_HOST_NUMA = 1, 3
POOL_RELEASE_THRESHOLD, POOL_RESERVED = 4, 5
POOL_PROPERTIES = "4iQ64x"
EMPTY_KERNEL = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry nothing() { ret; }\n"

# The version with which cuGetProcAddress gives each symbol that has a bearing on memory.
SINCE = {symbol: version for version, symbols in {
    2000: "cuMemAlloc cuMemAllocPitch cuMemFree cuMemGetInfo cuDeviceTotalMem cuArrayCreate cuArray3DCreate "
          "cuArrayDestroy cuCtxCreate cuCtxDestroy cuCtxDetach cuModuleLoad cuModuleLoadData "
          "cuModuleLoadFatBinary",
    2010: "cuModuleLoadDataEx",
    3010: "cuCtxSetLimit",
    3020: "cuMemAlloc_v2 cuMemAllocPitch_v2 cuMemFree_v2 cuMemGetInfo_v2 cuDeviceTotalMem_v2 "
          "cuArrayCreate_v2 cuArray3DCreate_v2 cuCtxCreate_v2",
    4000: "cuCtxDestroy_v2",
    5000: "cuMipmappedArrayCreate cuMipmappedArrayDestroy",
    6000: "cuMemAllocManaged",
    7000: "cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset",
    10000: "cuGraphLaunch cuGraphLaunch_ptsz",
    10020: "cuMemCreate cuMemRelease cuMemMap cuMemUnmap",
    11000: "cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset_v2 cuMemRetainAllocationHandle",
    11010: "cuGraphUpload cuGraphUpload_ptsz cuMemMapArrayAsync cuMemMapArrayAsync_ptsz",
    11020: "cuMemAllocAsync cuMemAllocAsync_ptsz cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz "
           "cuMemFreeAsync cuMemFreeAsync_ptsz cuMemPoolCreate cuMemPoolTrimTo cuMemPoolDestroy",
    11030: "cuGetProcAddress",
    11040: "cuCtxCreate_v3 cuGraphAddMemAllocNode cuDeviceGraphMemTrim",
    12000: "cuGetProcAddress_v2 cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz "
           "cuLibraryLoadData cuLibraryLoadFromFile",
    12020: "cuGraphAddNode",
    12030: "cuGraphAddNode_v2",
    12040: "cuGreenCtxCreate cuGreenCtxDestroy",
    12050: "cuCtxCreate_v4",
}.items() for symbol in symbols.split()}

PROCESS_LISTS = [f"nvmlDeviceGet{kind}RunningProcesses{suffix}"
                 for kind in ("Compute", "Graphics", "MPSCompute") for suffix in ("", "_v2", "_v3")]
NVML_QUERIES = ["nvmlDeviceGetMemoryInfo", "nvmlDeviceGetMemoryInfo_v2",
                "nvmlDeviceGetRunningProcessDetailList", *PROCESS_LISTS]

Memory = namedtuple("Memory", "free total")
NvmlMemory = namedtuple("NvmlMemory", "total reserved free used")


class Failure(Exception):
    def __init__(self, symbol, code):
        super().__init__(f"{symbol} returned {code}")
        self.symbol, self.code = symbol, code


class Absent(Exception):
    """The driver is too old to have the function."""


def query_for(symbol):
    """The name, version and flags to give cuGetProcAddress."""
    flags = PER_THREAD_STREAM if symbol.endswith("_ptsz") else 0
    return re.sub(r"(_v\d)?(_ptsz)?$", "", symbol), SINCE[symbol], flags


class Library:
    def __init__(self, client, door, name):
        self.client, self.door = client, door
        self.handle = client.dlopen(name)
        self._addresses = {}

    def _find(self, symbol):
        slot = self.door == "linked" and self.client.dlsym(RTLD_DEFAULT, f"linked_{symbol}")
        return self.client.read(slot, "Q") if slot else self.client.dlsym(self.handle, symbol)

    def address(self, symbol):
        if symbol not in self._addresses:
            self._addresses[symbol] = self.client.dlsym(self.handle, symbol) and self._find(symbol)
        if not self._addresses[symbol]:
            raise Absent(symbol)
        return self._addresses[symbol]

    def status(self, symbol, *arguments):
        return self.client.call_int(self.address(symbol), *arguments)

    def call(self, symbol, *arguments):
        code = self.status(symbol, *arguments)
        if code:
            raise Failure(symbol, code)

    def get(self, symbol, *arguments):
        """For the many calls whose first argument receives the result."""
        result = Buffer("Q")
        self.call(symbol, result, *arguments)
        return result.value


class Cuda(Library):
    def __init__(self, client, door="dlsym"):
        super().__init__(client, door, "libcuda.so.1")

    def _find(self, symbol):
        if not self.door.startswith("cuGetProcAddress") or symbol not in SINCE:
            return super()._find(symbol)
        # As the runtime does: first the look-up function itself, then everything else through that.
        return self.look_up(self.look_up(super()._find(self.door), *query_for(self.door)), *query_for(symbol))

    def look_up(self, resolver, name, version, flags):
        found = Buffer("Q")
        assert self.client.call_int(resolver, name, found, version, flags, 0) == 0
        return found.value

    def initialize(self):
        self.call("cuInit", 0)
        return self

    def use_device(self, device=0):
        self.context = self.get("cuDevicePrimaryCtxRetain", device)
        self.call("cuCtxSetCurrent", self.context)
        return self

    def new_thread(self):
        """It has no current context."""
        return Cuda(self.client.new_thread(), self.door)

    def uuid(self, device=0):
        found = Buffer("16s")
        self.call("cuDeviceGetUuid_v2", found, device)
        return f"GPU-{uuid.UUID(bytes=found.value)}"

    def memory(self):
        free, total = Buffer("Q"), Buffer("Q")
        self.call("cuMemGetInfo_v2", free, total)
        return Memory(free.value, total.value)

    def allocate(self, size):
        return self.get("cuMemAlloc_v2", size)

    def free(self, pointer):
        self.call("cuMemFree_v2", pointer)

    def new_stream(self):
        return self.get("cuStreamCreate", 1)

    def synchronize(self):
        self.call("cuCtxSynchronize")

    def new_pool(self, device=0, where=ON_DEVICE, kind=PINNED):
        return self.get("cuMemPoolCreate", Buffer(POOL_PROPERTIES, kind, 0, where, device, 0))

    def keep_freed_memory(self, pool):
        self.call("cuMemPoolSetAttribute", pool, POOL_RELEASE_THRESHOLD, Buffer("q", -1))

    def pool_reserved(self, pool):
        reserved = Buffer("Q")
        self.call("cuMemPoolGetAttribute", pool, POOL_RESERVED, reserved)
        return reserved.value

    def create(self, size, device=0, where=ON_DEVICE, handle_types=0, usage=0):
        properties = Buffer("4i10xH4x", PINNED, handle_types, where, device, usage)
        return self.get("cuMemCreate", size, properties, 0)

    def reserve_addresses(self, size):
        return self.get("cuMemAddressReserve", size, 0, 0, 0)

    def map(self, handle, size, address=None):
        address = address or self.reserve_addresses(size)
        self.call("cuMemMap", address, size, 0, handle, 0)
        return address

    def open_shared(self, handle):
        """The handle is passed by value: on the stack on x86-64, and as the address of a copy elsewhere."""
        lazy_peer_access = 1
        if platform.machine() == "x86_64":
            return self.get("cuIpcOpenMemHandle_v2", lazy_peer_access, 0, 0, 0, 0, *handle.values)
        return self.get("cuIpcOpenMemHandle_v2", handle, lazy_peer_access)


class Nvml(Library):
    def __init__(self, client, gpu, door="dlsym"):
        super().__init__(client, door, "libnvidia-ml.so.1")
        self.call("nvmlInit_v2")
        found = Buffer("Q")
        self.call("nvmlDeviceGetHandleByUUID", gpu, found)
        self.device = found.value

    def memory_v1(self):
        memory = Buffer("3Q")
        self.call("nvmlDeviceGetMemoryInfo", self.device, memory)
        total, free, used = memory.values
        return NvmlMemory(total, 0, free, used)

    def memory(self, version=0x02000028):
        memory = Buffer("I4Q", version, 0, 0, 0, 0)
        self.call("nvmlDeviceGetMemoryInfo_v2", self.device, memory)
        return NvmlMemory(*memory.values[1:])

    def processes(self, symbol="nvmlDeviceGetComputeRunningProcesses_v3", room=16):
        """The status, the count, and bytes by pid. Fails if anything is written beyond the room given."""
        detailed = symbol.endswith("DetailList")
        entry = struct.Struct("IQ16x" if detailed else "IQ8x" if symbol[-1].isdigit() else "IQ")
        guard = b"\xa5" * 64
        entries = Buffer(f"{room * entry.size}s64s", b"", guard)
        if detailed:
            header = Buffer("3IQ", 0x01000018, 0, room, entries)
            status, count = self.status(symbol, self.device, header), header.values[2]
        else:
            header = Buffer("I", room)
            status, count = self.status(symbol, self.device, header, entries), header.value
        assert entries.values[1] == guard
        return status, count, {} if status else dict(entry.iter_unpack(entries.value[:count * entry.size]))
