"""The simulated nvidia-cuda-mps-control, and its clients."""

import os
import signal

from client import wait_until
from cuda import MIB, Cuda
from harness import CARDS, for_each
from sim_rig import ACCOUNTING, OWN_PIDS, R615, Rig, launch, text

CONNECTION_FAILED, RPC_FAILURE, MAX_CLIENTS, TERMINATED = 805, 806, 808, 810
MPS_LIST = "nvmlDeviceGetMPSComputeRunningProcesses_v3"
CSV = "--format=csv,noheader"


def sm_count(cuda):
    return cuda.get("cuDeviceGetAttribute", 16, 0)


class Classic(Rig):
    def ask(self, command):
        return self.control(commands=command + "\n")

    def server(self):
        return int(*self.ask("get_server_list"))

    def test_without_a_daemon_a_program_has_an_ordinary_context(self):
        done = self.try_control(commands="get_server_list\n")
        self.assertEqual((done.returncode, done.stderr), (1, "Cannot find MPS control daemon process\n"))
        cuda = self.holding(1, CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=10)
        self.assertEqual((self.nvml(CARDS[0]).processes()[2], sm_count(cuda)), ({cuda.client.pid: MIB}, 142))

    def test_a_daemon_in_the_background_runs_once_and_quits(self):
        self.control("-d")
        self.cleanup.callback(self.try_control, commands="quit -t 0\n")
        self.assertIn("already running", self.try_control("-d").stderr)
        self.assertEqual(self.ask("get_default_active_thread_percentage\nnonsense"),
                         ["100.0", "Invalid command"])
        self.ask("quit")
        self.assertEqual(list(self.pipes.iterdir()), [])
        wait_until(lambda: not self.gpu.driver_holders(), "it has ended")

    def test_the_pipe_directory_has_a_default(self):
        self.need_namespaces()
        self.start_daemon()
        cuda = Cuda(self.start(through=["unshare", "--mount", "--propagation", "private"],
                               CUDA_MPS_PIPE_DIRECTORY=None, TESSERA_SIM_GPU="gpu"))
        # Its own /tmp may hide the test's folder, so it goes there first.
        self.assertEqual(cuda.client.call_int("chdir", str(self.folder)), 0)
        self.assertEqual(cuda.client.call_int("mount", "none", "/tmp", "tmpfs", 0, 0), 0)
        self.assertEqual(cuda.client.call_int("symlink", "/proc/self/cwd/gpu/mps", "/tmp/nvidia-mps"), 0)
        cuda.initialize()
        self.assertEqual(self.ask(f"get_client_list {self.server()}"), [str(cuda.client.pid)])

    @for_each(booked=[False, True])
    def test_nvml_lists_the_server_and_its_clients_apart(self, booked):
        self.simulate(mps_server_bytes=60 * MIB, mps_books_to_server=booked)
        self.start_daemon()
        self.assertEqual(self.ask("get_server_list"), [])
        pid, nvml = self.holding(5).client.pid, self.nvml(CARDS[0])
        self.assertEqual(nvml.processes()[2], {self.server(): (65 if booked else 60) * MIB})
        self.assertEqual(nvml.processes(MPS_LIST)[2], {pid: 2**64 - 1 if booked else 5 * MIB})
        self.assertEqual(text(nvml, "nvmlSystemGetProcessName", self.server()), "nvidia-cuda-mps-server")
        self.assertEqual(self.ask("ps")[1].split()[:3], [str(pid), "0", str(self.server())])

    def test_a_client_in_a_container_is_known_by_its_pid_outside(self):
        self.need_namespaces()
        self.start_daemon()
        cuda = self.holding(1, through=OWN_PIDS)
        pid, = self.nvml(CARDS[0]).processes(MPS_LIST)[2]
        self.assertEqual(self.ask(f"terminate_client {self.server()} {cuda.client.pid}"), ["1"])
        self.assertEqual(self.ask(f"terminate_client {self.server()} {pid}"), ["0"])
        with self.fails_with(TERMINATED):
            cuda.allocate(1)
        self.assertEqual(self.gpu.used_bytes(), 0)

    def test_each_card_takes_only_so_many_clients(self):
        self.simulate(mps_max_clients=2)
        self.start_daemon()
        first, _, third = self.program(), self.program(), self.driver()
        with self.fails_with(MAX_CLIENTS):
            third.use_device(0)
        third.use_device(1)
        first.client.kill()
        third.use_device(0)

    def test_a_client_can_only_lower_the_servers_percentage(self):
        self.start_daemon()
        self.ask("set_default_active_thread_percentage 50")
        clients = [self.driver(CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=each) for each in (None, 25, 75)]
        self.ask(f"set_active_thread_percentage {self.server()} 10")
        self.assertEqual([sm_count(each) for each in (*clients, self.driver())], [71, 35, 71, 14])

    @for_each(multiuser=[False, True])
    def test_another_user_waits_unless_the_daemon_is_multiuser(self, multiuser):
        self.need_namespaces()
        self.folder.chmod(0o755)
        self.start_daemon(*["-m"] * multiuser)
        first, second = self.program(), Cuda(self.start())
        server = self.server()
        self.assertEqual(second.client.call_int("setuid", 54321), 0)
        second.client.start(second.address("cuInit"), 0)
        if not multiuser:
            self.assertEqual(self.ask(f"get_client_list {server}"), [str(first.client.pid)])
            first.client.kill()
        self.assertEqual(second.client.finish_int(), 0)
        self.assertEqual(self.server() == server, multiuser)

    @for_each(victim=["daemon", "server"])
    def test_clients_fail_when_mps_dies(self, victim):
        daemon = self.start_daemon()
        cuda = self.holding(5)
        if victim == "daemon":
            daemon.kill()
            daemon.wait()
            self.start_daemon()
        else:
            os.kill(self.server(), signal.SIGKILL)
            wait_until(lambda: not self.ask("get_server_list"), "the server is gone")
        with self.fails_with(RPC_FAILURE):
            cuda.synchronize()
        pid = self.holding(1).client.pid
        self.assertEqual(self.nvml(CARDS[0]).processes(MPS_LIST)[2], {pid: MIB})
        self.assertEqual(self.gpu.used_bytes(), MIB)

    def test_quit_waits_for_the_clients_and_takes_no_more(self):
        daemon, cuda = self.start_daemon(), self.program()
        quitter = self.start_control()
        quitter.stdin.write(b"quit\n")
        quitter.stdin.close()

        def is_refused():
            late = Cuda(self.start())
            status = late.status("cuInit", 0)
            late.client.kill()
            return status == CONNECTION_FAILED
        wait_until(is_refused, "it takes no more clients")
        cuda.synchronize()
        cuda.client.exit()
        self.assertEqual((quitter.wait(), daemon.wait()), (0, 0))

    def test_only_a_client_killed_with_work_in_flight_is_recorded(self):
        self.start_daemon()
        busy, idle, terminated, leaving = (launch(self.program()) for _ in range(4))
        idle.synchronize()
        self.ask(f"terminate_client {self.server()} {terminated.client.pid}")
        leaving.client.exit()
        for each in busy, idle, terminated, launch(self.program(CUDA_MPS_PIPE_DIRECTORY=self.folder)):
            each.client.kill()
        self.ask("quit")
        self.assertEqual(self.gpu.killed_mps_clients(), [busy.client.pid])

    def test_the_daemon_refuses_to_start_or_hangs(self):
        self.gpu.refuse_mps_start()
        self.assertEqual([self.try_control(each).returncode for each in ("-f", "-d")], [1, 1])
        self.gpu.refuse_mps_start(False)
        daemon, cuda = self.start_daemon(), Cuda(self.start())
        self.gpu.hang_mps()
        cuda.client.start(cuda.address("cuInit"), 0)
        wait_until(lambda: self.gpu.hung_pids() == [daemon.pid], "it hangs")
        self.gpu.hang_mps(False)
        self.assertEqual(cuda.client.finish_int(), 0)

    def test_an_older_driver_has_no_protocol_3(self):
        done = self.try_control("-p", "3", "-f")
        self.assertEqual(done.returncode, 1)
        self.assertIn("need driver 615", done.stderr)


class Protocol3(Rig):
    def setUp(self):
        super().setUp()
        self.simulate(driver_version=R615)

    def sharer(self, namespace="default", **variables):
        return self.holding(1, CUDA_MPS_PIPE_DIRECTORY=self.pipes / "shared" / namespace, **variables)

    def test_only_a_namespaces_clients_share_a_context_and_die_with_the_daemon(self):
        daemon = self.start_protocol_3()
        slicer, sharer, nvml = self.holding(2), self.sharer(), self.nvml(CARDS[0])
        server = int(self.control("server", "list", CSV)[0].split(",")[1])
        self.assertEqual(nvml.processes()[2], {slicer.client.pid: 2 * MIB, server: 0})
        self.assertEqual(nvml.processes(MPS_LIST)[2], {sharer.client.pid: MIB})
        self.assertEqual(self.control("client", "list", CSV),
                         [f"{sharer.client.pid},shared,{CARDS[0]},default"])
        self.assertEqual(len(self.control("-p", "3", "client", "list", "--all", "--format=csv")), 3)
        daemon.kill()
        daemon.wait()
        slicer.synchronize()
        with self.fails_with(RPC_FAILURE):
            sharer.synchronize()

    def test_a_namespaces_percentage_replaces_the_variable(self):
        self.start_protocol_3('[servers.shared.namespaces.half]\nactive_thread_percentage = "50"\n')
        self.control("namespace", "create", "tenth", "--server=shared")
        self.control("namespace", "set", "tenth", "--server=shared", "--active-thread-percentage=10")
        self.assertEqual(self.control("namespace", "get", "tenth", "shared", "pipe-directory"),
                         [str(self.pipes / "shared/tenth")])
        self.assertEqual([sm_count(self.sharer(each, CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25))
                          for each in ("default", "half", "tenth")], [35, 71, 14])

    def test_what_has_a_client_is_changed_only_by_force(self):
        daemon = self.start_protocol_3()
        first = self.sharer()
        for command in ("namespace set default --server=shared --active-thread-percentage=5",
                        "namespace delete default --server=shared", "server delete shared"):
            self.assertIn("has clients", self.try_control(*command.split()).stderr)
        self.control("client", "terminate", first.client.pid)
        with self.fails_with(TERMINATED):
            first.synchronize()
        self.control("namespace", "delete", "default", "--server=shared")
        self.control("namespace", "create", "other", "--server=shared")
        second = self.sharer("other")
        self.control("server", "delete", "shared", "--force")
        with self.fails_with(RPC_FAILURE):
            second.synchronize()
        self.control("-q")
        self.assertEqual((daemon.wait(), list(self.pipes.rglob("control"))), (0, []))

    def test_a_bad_command_names_its_fault(self):
        self.start_protocol_3()
        for command, fault in {
            "server create Shared": "a name has", "server create shared": "already exists",
            "namespace create a": "--server is needed", "namespace create a --server=b": "server b not found",
            "server set shared --active-thread-percentage=0": "from 1 to 100", "server": "no such module",
            "server set shared --pinned-memory-limit=1G": "not simulated", "client terminate 1": "not found",
            "client list --format=json": "expected --format", "client get a b c d e": "takes 2 operands",
        }.items():
            done = self.try_control(*command.split())
            self.assertEqual((done.returncode, fault in done.stderr), (1, True), command)
        self.assertIn("speaks protocol 3", self.try_control(commands="get_server_list\n").stderr)

    def test_a_bad_configuration_names_its_line_and_leaves_no_socket(self):
        for line, fault in {
            "[other]": "no such table", "[servers.a.b]": "no such table", "enabled": "expected KEY = VALUE",
            "active_thread_percentage = 50": "expected a string", "[servers.]": "a name has",
        }.items():
            done = self.try_control("-p", "3", "-f", "-a", self.configuration(ACCOUNTING + line))
            self.assertEqual(done.returncode, 1)
            self.assertIn(f"mps.toml:11: {fault}", done.stderr)
        self.assertEqual(list(self.pipes.rglob("control")), [])
