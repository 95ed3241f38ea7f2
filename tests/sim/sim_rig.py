"""Programs, containers, cgroups and MPS daemons on a simulated machine, with no limiter."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from client import PATIENCE, Buffer, wait_until
from cuda import MIB, Failure
from harness import CARDS, Behaviour

from sim.gpu import Card, Machine

R615 = "615.20.01"
NO_LIMIT = 2**64 - 1
OWN_PIDS = ["unshare", "--pid", "--fork", "--kill-child"]
ACCOUNTING = """
[features.memacct]
enabled = true
audit_log = true

[features.context-share]
enabled = true
default_socket = "off"  # the top socket's clients keep their own contexts

[servers.shared]
"""


def after(script):
    """A command that runs its arguments once the script has succeeded."""
    return ["sh", "-ec", f'{script}; exec "$@"', "sh"]


def in_own_mounts(script):
    return ["unshare", "--mount", "--propagation", "private", *after(script)]


def launch(cuda):
    cuda.call("cuLaunchKernel", 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0)
    return cuda


def text(nvml, symbol, *arguments):
    answer = Buffer("96s")
    nvml.call(symbol, *arguments, answer, 96)
    return answer.value.partition(b"\0")[0].decode()


def remove_cgroup(folder):
    def gone():
        with suppress(OSError):
            folder.rmdir()
        return not folder.exists()
    wait_until(gone, "the cgroup is empty")


class Rig(Behaviour):
    """Two cards of 1000 MiB, on which contexts and servers cost nothing unless a test says otherwise."""

    def simulate(self, cards=None, **settings):
        cards = cards or [Card(1000, 100, uuid=each) for each in CARDS[:2]]
        settings = {"context_bytes": 0, "mps_server_bytes": 0, **settings}
        self.gpu = Machine(self.folder / "gpu", cards, **settings)
        self.machine = self.gpu.environment(base={})
        self.pipes = Path(self.machine["CUDA_MPS_PIPE_DIRECTORY"])

    def environment(self, **variables):
        inherited = {name: None for name in os.environ if name.startswith("CUDA_MPS_")}
        return super().environment(preload=(), **{**inherited, **self.machine, **variables})

    def holding(self, mib, **options):
        cuda = self.program(**options)
        cuda.allocate(mib * MIB)
        return cuda

    @contextmanager
    def fails_with(self, code):
        with self.assertRaises(Failure) as raised:
            yield
        self.assertEqual(raised.exception.code, code, raised.exception)

    def need_namespaces(self):
        if subprocess.run([*OWN_PIDS, "--mount", "--cgroup", "true"], capture_output=True).returncode:
            self.skipTest("needs root, to make namespaces")

    def new_cgroup(self):
        self.need_namespaces()
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
        tops = [mount[1] for mount in mounts if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)]
        if not tops:
            self.skipTest("needs a writable cgroup2")
        own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()
        folder = Path(tempfile.mkdtemp(prefix="tessera-card-", dir=tops[0] + own))
        self.cleanup.callback(remove_cgroup, folder)
        return folder

    def inside(self, cgroup):
        """As in a container: it can neither name its cgroup nor see a mount of it."""
        return [*after(f"echo 0 >{cgroup}/cgroup.procs"), "unshare", "--cgroup",
                *in_own_mounts("mount -t tmpfs none /sys/fs/cgroup")]

    def set_limits(self, cgroup, soft_mib, hard_mib, nvml=None):
        nvml = nvml or self.nvml(CARDS[0])
        limits = Buffer("3Q", str(cgroup), soft_mib * MIB, NO_LIMIT if hard_mib is None else hard_mib * MIB)
        nvml.call("nvmlDeviceSetMemoryLimits_v1", nvml.device, limits)

    def try_control(self, *arguments, commands="", **variables):
        return subprocess.run([self.gpu.libraries / "nvidia-cuda-mps-control", *map(str, arguments)],
                              env=self.environment(**variables), input=commands, capture_output=True,
                              text=True, timeout=PATIENCE)

    def control(self, *arguments, **options):
        done = self.try_control(*arguments, **options)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout.splitlines()

    def start_control(self, *arguments):
        process = subprocess.Popen([self.gpu.libraries / "nvidia-cuda-mps-control", *arguments],
                                   env=self.environment(), stdin=subprocess.PIPE)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def start_daemon(self, *arguments):
        (self.pipes / "control").unlink(missing_ok=True)
        daemon = self.start_control("-f", *arguments)
        wait_until(lambda: daemon.poll() is not None or self.try_control().returncode == 0, "it listens")
        self.assertIsNone(daemon.poll())
        return daemon

    def configuration(self, content):
        (self.folder / "mps.toml").write_text(content)
        return self.folder / "mps.toml"

    def start_protocol_3(self, more=""):
        return self.start_daemon("-p", "3", "-m", "-a", self.configuration(ACCOUNTING + more))
