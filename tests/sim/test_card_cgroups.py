"""The memory limits of cgroups, from driver r615."""

import shutil

from client import Buffer
from cuda import MIB
from harness import CARDS, for_each
from sim_rig import NO_LIMIT, R615, Rig, after, remove_cgroup

from sim.gpu import CgroupLimit

INVALID_ARGUMENT, NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND, TERMINATED = 2, 3, 4, 6, 810


def get_limits(nvml, cgroup):
    limits = Buffer("4Q", str(cgroup), 0, 0, 0)
    nvml.call("nvmlDeviceGetMemoryLimits_v1", nvml.device, limits)
    return limits.values[1:]


class Limits(Rig):
    def setUp(self):
        super().setUp()
        self.simulate(driver_version=R615)

    def tenant(self, soft_mib, hard_mib, mib, **options):
        cgroup = self.new_cgroup()
        self.set_limits(cgroup, soft_mib, hard_mib)
        return self.holding(mib, through=self.inside(cgroup), **options)

    def test_an_older_driver_and_a_plain_folder_take_no_limit(self):
        with self.fails_with(NOT_FOUND):
            self.set_limits(self.folder, 1, 1)
        self.simulate()
        with self.fails_with(NOT_SUPPORTED):
            self.set_limits(self.folder, 1, 1)
        with self.fails_with(NOT_SUPPORTED):
            get_limits(self.nvml(CARDS[0]), self.folder)

    def test_a_refused_limit_changes_nothing(self):
        cgroup, nvml = self.new_cgroup(), self.nvml(CARDS[0])
        cgroup.chmod(0o755)
        with self.fails_with(INVALID_ARGUMENT):
            self.set_limits(cgroup, 2, 1, nvml)
        self.gpu.fail_set_limits(20)
        with self.fails_with(20):
            self.set_limits(cgroup, 1, 1, nvml)
        self.gpu.fail_set_limits(0)
        self.assertEqual(nvml.client.call_int("setuid", 54321), 0)
        with self.fails_with(NO_PERMISSION):
            self.set_limits(cgroup, 1, 1, nvml)
        self.assertEqual(get_limits(nvml, cgroup), (0, NO_LIMIT, 0))

    def test_a_hard_limit_binds_a_cgroups_processes_together_on_one_card(self):
        cgroup = self.new_cgroup()
        first = self.holding(100, through=self.inside(cgroup))
        self.set_limits(cgroup, 200, 300)
        second = self.holding(150, through=self.inside(cgroup))
        self.holding(500)
        self.assert_room(second, 50 * MIB)
        self.assertEqual(get_limits(self.nvml(CARDS[0]), cgroup), (200 * MIB, 300 * MIB, 250 * MIB))
        self.assertEqual(self.gpu.cgroup_limits(),
                         [CgroupLimit(str(cgroup), 0, 200 * MIB, 300 * MIB, 250 * MIB)])
        first.client.kill()
        self.assert_room(second, 150 * MIB)
        self.set_limits(cgroup, 0, None)
        self.assert_room(second, 350 * MIB)
        self.set_limits(cgroup, 0, 1)
        self.assert_room(second.use_device(1), 1000 * MIB)

    def test_on_an_older_kernel_a_process_finds_its_cgroup_by_the_mount(self):
        if not shutil.which("strace"):
            self.skipTest("needs strace")
        cgroup = self.new_cgroup()
        self.set_limits(cgroup, 0, 100)
        cuda = self.program(through=[*after(f"echo 0 >{cgroup}/cgroup.procs"), "strace", "--trace=pidfd_open",
                                     "--inject=pidfd_open:error=ENOSYS"])
        self.assert_room(cuda, 100 * MIB)
        self.assertIn("INJECTED", cuda.client.output())

    def test_managed_memory_is_not_charged(self):
        cuda = self.tenant(100, 100, 40)
        managed = cuda.get("cuMemAllocManaged", 500 * MIB, 1)
        self.assertEqual(self.gpu.used_bytes(), 540 * MIB)
        self.assert_room(cuda, 60 * MIB)
        cuda.free(managed)
        self.assert_room(cuda, 60 * MIB)

    def test_only_the_newer_queries_show_the_limit(self):
        cgroup = self.new_cgroup()
        self.set_limits(cgroup, 100, 300)
        cuda = self.holding(40, through=self.inside(cgroup))
        nvml = self.nvml(CARDS[0], through=self.inside(cgroup))
        self.assertEqual(cuda.memory(), (260 * MIB, 300 * MIB))
        self.assertEqual(nvml.memory(), (300 * MIB, 0, 260 * MIB, 40 * MIB))
        self.assertEqual(cuda.get("cuDeviceTotalMem_v2", 0), 1000 * MIB)
        self.assertEqual(nvml.memory_v1().total, 1100 * MIB)
        self.assertEqual(self.nvml(CARDS[0]).memory().total, 1100 * MIB)

    def test_a_soft_limit_outlives_its_cgroup_unless_it_was_cleared(self):
        careless, careful = self.new_cgroup(), self.new_cgroup()
        for cgroup, soft in (careless, 10), (careful, 10), (careful, 0):
            self.set_limits(cgroup, soft, 20)
        self.assertEqual(self.gpu.leaked_soft_limits(), [])
        remove_cgroup(careless)
        remove_cgroup(careful)
        with self.fails_with(NOT_FOUND):
            self.set_limits(careless, 0, None)
        self.assertEqual(self.gpu.leaked_soft_limits(),
                         [CgroupLimit(str(careless), 0, 10 * MIB, 20 * MIB, 0)])
        self.assertEqual(self.gpu.cgroup_limits(), [])

    def test_an_owner_gets_its_share_back_from_whoever_is_furthest_over(self):
        self.start_protocol_3()
        modest, greedy = self.tenant(400, 900, 450), self.tenant(100, 900, 400)
        owner = self.tenant(500, 900, 100)
        with self.refused():
            owner.allocate(401 * MIB)
        greedy.synchronize()
        owner.allocate(400 * MIB)
        for _ in range(2):
            with self.fails_with(TERMINATED):
                greedy.synchronize()
        modest.synchronize()
        self.assertEqual(self.gpu.used_bytes(), 950 * MIB)

    @for_each(daemon=["absent", "dead", "hung", "classic", "out_of_reach"])
    def test_nobody_is_evicted_without_mps(self, daemon):
        if daemon != "absent":
            process = self.start_daemon() if daemon == "classic" else self.start_protocol_3()
        elsewhere = {"CUDA_MPS_PIPE_DIRECTORY": self.folder} if daemon == "out_of_reach" else {}
        borrower, owner = self.tenant(100, 900, 900), self.tenant(500, 500, 1, **elsewhere)
        if daemon == "dead":
            process.kill()
            process.wait()
        self.gpu.hang_mps(daemon == "hung")
        with self.refused():
            owner.allocate(400 * MIB)
        borrower.synchronize()
