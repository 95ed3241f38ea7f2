"""The library is in every process of a container, and must change nothing but the limit."""

import os
import re
import shutil
import subprocess
import unittest

from built import BUILD, LIBRARY, SIMULATED_DRIVER, exported_by, needed_by, output_of, shared
from client import RTLD_DEFAULT, Buffer
from cuda import MIB, Cuda, Nvml
from harness import LIMIT, Behaviour, hami, simulated_only

SIZE = 256 * MIB


def installed(program):
    return unittest.skipUnless(shutil.which(program), f"{program} is not installed")


class Footprint(Behaviour):
    def test_it_exports_only_hooks(self):
        exported = exported_by(LIBRARY)
        self.assertEqual({each for each in exported if not re.match("(cu|nvml)[A-Z]", each)}, {"dlsym"})
        self.assertFalse([each for each in exported if re.match("cuLaunch|cuMemcpy|cuMemset", each)])

    @hami(13)
    def test_it_needs_only_glibc_and_nothing_newer_than_2_17(self):
        for name in needed_by(LIBRARY):
            self.assertRegex(name, r"^(libc|libdl|libpthread|ld-linux[-\w]*)\.so\.\d$")
        versions = re.findall(r"Name: GLIBC_(\S+)", output_of("readelf", "--version-info", LIBRARY))
        self.assertTrue(versions)
        for version in versions:
            self.assertRegex(version, r"^2\.(\d|1[0-7])(\.\d+)?$")

    def test_it_imports_nothing_that_exits_signals_or_starts_a_thread(self):
        imported = set(re.findall(r" [Uw] (\w+)", output_of("nm", "-D", LIBRARY)))
        self.assertIn("dlvsym", imported)
        self.assertFalse(imported & {"exit", "_exit", "abort", "__assert_fail", "raise", "kill", "signal",
                                     "sigaction", "alarm", "pthread_create", "clone", "fork", "atexit"})

    @installed("strace")
    def test_a_program_that_uses_no_gpu_makes_no_call_for_it_beyond_loading_it(self):
        trace, empty = self.folder / "trace", shared("libempty.so", *self.same_needs(), source="int nothing;")

        def calls(library):
            output_of("strace", "-o", trace, "-E", f"LD_PRELOAD={library}", "sh", "-c", ":",
                      env=self.environment(preload=()))
            names = re.findall(r"^\w+", trace.read_text(), re.MULTILINE)
            return [each for each in names if each not in ("mmap", "mprotect", "munmap")]
        self.assertEqual(calls(LIBRARY), calls(empty))

    def same_needs(self):
        return ["-Wl,--no-as-needed", *(f"-l:{name}" for name in needed_by(LIBRARY))]

    def test_looking_functions_up_is_not_yet_use(self):
        self.limit.replace(b"nonsense")
        cuda = Cuda(self.start(), "cuGetProcAddress_v2")
        cuda.address("cuMemAlloc_v2")
        self.assertEqual(cuda.client.output(), "")
        self.assertNotIn(str(self.limit.ledger), cuda.client.proc("maps").read_text())

    def test_it_does_not_load_the_driver_into_a_program_that_has_none(self):
        client = self.start()
        client.dlsym(RTLD_DEFAULT, "cuMemAlloc_v2")
        self.assertNotRegex(client.proc("maps").read_text(), "libcuda|libnvidia")

    @hami(21)
    def test_in_use_it_has_no_thread_signal_handler_descriptor_or_output(self):
        def traces(cuda):
            cuda.allocate(SIZE)
            cuda.status("cuMemAlloc_v2", Buffer("Q"), 2**50)
            Nvml(cuda.client, cuda.uuid()).processes()
            status = cuda.client.proc("status").read_text()
            return (re.findall(r"^(?:Threads|Sig(?:Blk|Ign|Cgt)|Umask).*", status, re.MULTILINE),
                    len(os.listdir(cuda.client.proc("fd"))), cuda.client.output())
        self.assertEqual(traces(self.program()), traces(self.outsider()))

    @hami(21)
    def test_a_managed_pointer_is_still_known_as_managed(self):
        cuda, is_managed, answer = self.program(), 8, Buffer("I")
        cuda.call("cuPointerGetAttribute", answer, is_managed, cuda.get("cuMemAllocManaged", MIB, 1))
        self.assertEqual(answer.value, 1)

    def test_a_program_that_closes_every_descriptor_keeps_its_charge_and_its_limit(self):
        self.use_tiny_driver()
        cuda = self.program()
        cuda.allocate(SIZE)
        cuda.client.close_descriptors()
        self.assert_room(self.program(), LIMIT - SIZE)
        self.assert_room(cuda, LIMIT - SIZE)

    def test_a_program_that_opens_and_closes_the_ledger_keeps_its_charge(self):
        cuda = self.program()
        cuda.allocate(SIZE)
        cuda.client.call("close", cuda.client.call_int("open", str(self.limit.ledger), os.O_RDWR))
        self.assert_room(self.program(), LIMIT - SIZE)

    def test_a_program_that_has_run_out_of_descriptors_is_never_unlimited_and_recovers(self):
        self.use_tiny_driver()
        cuda, open_files, before = self.program(), 7, Buffer("2Q")
        cuda.allocate(SIZE)
        cuda.client.call("getrlimit", open_files, before)
        cuda.client.call("setrlimit", open_files, Buffer("2Q", 0, before.values[1]))
        with self.refused():
            cuda.allocate(LIMIT)
        cuda.client.call("setrlimit", open_files, before)
        self.assert_room(cuda, LIMIT - SIZE)

    def test_a_program_without_standard_error_does_not_have_its_complaint_written_into_the_ledger(self):
        self.use_tiny_driver()
        later_version = b"TESSLEDG\2" + self.limit.ledger.read_bytes()[9:]
        self.limit.ledger.write_bytes(later_version)
        cuda = self.driver()
        cuda.client.call("close", 2)
        with self.refused():
            cuda.use_device()
        self.assertEqual(self.limit.ledger.read_bytes()[:200], later_version[:200])

    def test_saying_why_to_a_closed_pipe_does_not_kill_the_program(self):
        self.limit.replace(b"nonsense")
        reader, writer = os.pipe()
        os.close(reader)
        cuda = self.driver(stderr=writer)
        os.close(writer)
        with self.refused():
            cuda.use_device()
        self.assertRegex(cuda.client.proc("status").read_text(), r"SigPnd:\s0+\nShdPnd:\s0+\n")

    @hami(22)
    @installed("valgrind")
    def test_the_work_of_an_allocation_does_not_grow_with_the_number_that_are_live(self):
        self.use_tiny_driver()

        def instructions(live):
            report = self.folder / f"callgrind-{live}"
            cuda = self.program(through=["valgrind", "-q", "--tool=callgrind",
                                         f"--callgrind-out-file={report}",
                                         "--toggle-collect=client_take_and_free"])
            allocate, free = cuda.address("cuMemAlloc_v2"), cuda.address("cuMemFree_v2")
            self.assertEqual(cuda.client.call("client_take", allocate, 8, live), live)
            self.assertEqual(cuda.client.call("client_take_and_free", allocate, free, 8, 5000), 5000)
            cuda.client.exit()
            return int(re.search(r"^totals: (\d+)", report.read_text(), re.MULTILINE)[1])
        self.assertLess(instructions(50_000), 2 * instructions(10))

    @simulated_only
    @hami(19)
    def test_tessera_run_does_not_start_a_command_when_the_library_is_missing(self):
        alone, mark = self.folder / "tessera", self.folder / "ran"
        shutil.copy(BUILD / "tessera", alone)
        folders = [SIMULATED_DRIVER, *re.findall(r"=> (.*)/", output_of("ldd", BUILD / "tessera"))]
        environment = self.environment(preload=(), TESSERA_LIMIT_FILE=None,
                                       LD_LIBRARY_PATH=":".join(map(str, folders)))
        done = subprocess.run([alone, "run", "--memory", "1Gi", "--", "touch", mark], capture_output=True,
                              text=True, env=environment)
        self.assertEqual((done.returncode, mark.exists()), (1, False))
        self.assertIn("libtessera-limit.so", done.stderr)
