"""The simulated card from inside containers."""

import os
import shutil

from built import SIMULATED_DRIVER, needed_by
from client import Buffer
from cuda import MIB, Cuda, Library
from harness import CARDS
from sim_rig import OWN_PIDS, Rig, in_own_mounts, text

NO_DEVICE, NVML_NOT_FOUND = 100, 6


class Containers(Rig):
    def test_the_driver_needs_only_glibc(self):
        allowed = ("libc.so", "libpthread.so", "ld-linux", "libasan", "libubsan", "libtsan")
        for name in "libcuda.so.1", "libnvidia-ml.so.1", "nvidia-cuda-mps-control":
            self.assertEqual([each for each in needed_by(SIMULATED_DRIVER / name)
                              if not each.startswith(allowed)], [])

    def test_the_folder_has_a_default(self):
        self.need_namespaces()
        mount = f"mount -t tmpfs none /run; mkdir /run/sim-gpu; mount --bind {self.gpu.folder} /run/sim-gpu"
        self.holding(7, through=in_own_mounts(mount), TESSERA_SIM_GPU=None)
        self.assertEqual(self.gpu.used_bytes(), 7 * MIB)

    def test_any_user_may_use_the_card_whatever_the_makers_umask(self):
        self.need_namespaces()
        shutil.rmtree(self.gpu.folder)
        self.addCleanup(os.umask, os.umask(0o077))
        self.simulate()
        self.folder.chmod(0o755)
        cuda = Cuda(self.start())
        self.assertEqual(cuda.client.call_int("setuid", 54321), 0)
        cuda.initialize().use_device().allocate(MIB)
        self.assertEqual(self.gpu.used_bytes(), MIB)

    def test_only_cards_with_a_device_node_are_visible(self):
        self.need_namespaces()
        self.simulate(device_nodes=True)
        second = in_own_mounts("mount -t tmpfs none /dev; touch /dev/nvidia1")
        cuda = self.driver(through=second, CUDA_VISIBLE_DEVICES="0")
        self.assertEqual((cuda.get("cuDeviceGetCount"), cuda.uuid(0)), (1, CARDS[1]))
        nvml = self.nvml(CARDS[1], through=second)
        index, minor, device = Buffer("I"), Buffer("I"), Buffer("Q")
        nvml.call("nvmlDeviceGetIndex", nvml.device, index)
        nvml.call("nvmlDeviceGetMinorNumber", nvml.device, minor)
        nvml.call("nvmlDeviceGetHandleByIndex_v2", 0, device)
        self.assertEqual((nvml.get("nvmlDeviceGetCount_v2"), index.value, minor.value), (1, 0, 1))
        self.assertEqual(text(nvml, "nvmlDeviceGetUUID", device.value), CARDS[1])
        self.assertEqual(nvml.status("nvmlDeviceGetHandleByUUID", CARDS[0], device), NVML_NOT_FOUND)

        none = in_own_mounts("mount -t tmpfs none /dev")
        self.assertEqual(Cuda(self.start(through=none)).status("cuInit", 0), NO_DEVICE)
        blind = Library(self.start(through=none), "dlsym", "libnvidia-ml.so.1")
        blind.call("nvmlInit_v2")
        self.assertEqual(blind.get("nvmlDeviceGetCount_v2"), 0)

    def test_pids_are_those_of_the_readers_namespace(self):
        self.need_namespaces()
        first, second = self.holding(1, through=OWN_PIDS), self.holding(2, through=OWN_PIDS)
        self.assertEqual((first.client.pid, second.client.pid), (1, 1))
        listed = self.nvml(CARDS[0]).processes()[2]
        self.assertEqual(sorted(listed.values()), [MIB, 2 * MIB])
        for pid in listed:
            with open(f"/proc/{pid}/status") as status:
                self.assertIn(f"NSpid:\t{pid}\t1\n", status.read())

        within = Library(second.client, "dlsym", "libnvidia-ml.so.1")
        device, count, entry = Buffer("Q"), Buffer("I", 1), Buffer("IQ8x")
        within.call("nvmlInit_v2")
        within.call("nvmlDeviceGetHandleByUUID", CARDS[0], device)
        within.call("nvmlDeviceGetComputeRunningProcesses_v3", device.value, count, entry)
        self.assertEqual(entry.values, (1, 2 * MIB))
