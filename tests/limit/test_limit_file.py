"""The limit is in a file, which the environment cannot override in a container and damage cannot lift."""

import os
import random
import struct
import subprocess

from cuda import GIB, MIB, Cuda
from harness import LIMIT, Behaviour, Limit, for_each, hami

GOOD_GPU = f"gpu * limit={LIMIT}".encode()


def changed(old, new):
    return lambda good: good.replace(old, new)


def added(line):
    return changed(b"end\n", line + b"\nend\n")


def limit_of(text):
    return changed(GOOD_GPU, b"gpu * " + text)


DAMAGE = {
    "empty": lambda good: b"",
    "noise": lambda good: bytes(random.Random(1).choices(range(256), k=4000)),
    "zeros": lambda good: bytes(len(good)),
    "utf16": lambda good: good.decode().encode("utf-16"),
    "cut_before_the_end": changed(b"end\n", b""),
    "cut_in_a_number": lambda good: good[:-8],
    "text_after_the_end": lambda good: good + b"gpu * limit=none\n",
    "too_long": added(b"#" * 16384),
    "no_first_line": changed(b"tessera-limit 1\n", b""),
    "later_version": changed(b"tessera-limit 1", b"tessera-limit 2"),
    "version_10": changed(b"tessera-limit 1", b"tessera-limit 10"),
    "no_ledger": changed(b"ledger /", b"# /"),
    "relative_ledger": changed(b"ledger /", b"ledger "),
    "unknown_key": added(b"colour red"),
    "terminal_codes": added(b"\x1b[2J%s%n red"),
    "key_twice": added(b"wait-ms 1\nwait-ms 2"),
    "gpu_twice": added(b"gpu * limit=none"),
    "long_wait": added(b"wait-ms 600001"),
    "unknown_policy": added(b"managed maybe"),
    "unknown_answer": added(b"agent perhaps"),
    "short_uuid": added(b"gpu GPU-1234 limit=1"),
    "too_many_gpus": added(b"\n".join(b"gpu GPU-%08x-0000-0000-0000-000000000000 limit=1" % each
                                      for each in range(64))),
    "no_limit": limit_of(b"request=1"),
    "empty_limit": limit_of(b"limit="),
    "negative": limit_of(b"limit=-1"),
    "with_a_unit": limit_of(b"limit=1Gi"),
    "hexadecimal": limit_of(b"limit=0x40000000"),
    "overflowing": limit_of(b"limit=%d" % (2**64 + GIB)),
    "nul_in_a_number": limit_of(b"limit=1073741824\0000"),
    "limit_twice": limit_of(b"limit=1 limit=none"),
    "request_above_limit": limit_of(b"request=2147483648 limit=1073741824"),
    "allowed_above_limit": limit_of(b"request=1 allowed=2147483648 limit=1073741824"),
    "allowed_below_request": limit_of(b"request=1073741824 allowed=1 limit=1073741824"),
}

NOT_A_FILE = {
    "missing": lambda path: None,
    "folder": os.mkdir,
    "pipe": os.mkfifo,
    "endless": lambda path: path.symlink_to("/dev/zero"),
    "loop": lambda path: path.symlink_to(path),
}

LEDGER_DAMAGE = {
    "empty": lambda good: b"",
    "cut_short": lambda good: good[:5000],
    "other_magic": changed(b"TESSLEDG", b"TESSLEDH"),
    "later_version": lambda good: good[:8] + struct.pack("I", 2) + good[12:],
    "room_for_none": lambda good: good[:12] + struct.pack("I", 0) + good[16:],
    "more_room_than_bytes": lambda good: good[:12] + struct.pack("I", 64) + good[16:],
    "absurd_room": lambda good: good[:12] + struct.pack("I", 2**32 - 1) + good[16:],
}


class LimitFile(Behaviour):
    def assert_refuses_and_says_why_once(self, cuda, cause):
        for _ in range(2):
            with self.refused():
                cuda.create(2 * MIB)
            with self.refused():
                cuda.use_device()
        said = cuda.client.output()
        self.assertRegex(said, r"\A[ -~]*tessera[ -~]+\n\Z")
        self.assertIn(str(cause), said)


class Damage(LimitFile):
    @for_each(damage=DAMAGE)
    def test_a_damaged_file_refuses_everything_until_it_is_put_right(self, damage):
        self.limit.replace(damage(self.limit.path.read_bytes()))
        cuda = self.driver()
        self.assert_refuses_and_says_why_once(cuda, self.limit.path)
        self.limit.set()
        self.assert_room(cuda.use_device(), LIMIT)

    @for_each(make=NOT_A_FILE)
    def test_something_else_in_place_of_the_file_refuses_everything(self, make):
        self.limit.path.unlink()
        make(self.limit.path)
        self.assert_refuses_and_says_why_once(self.driver(), self.limit.path)

    @for_each(value={"unset": None, "empty": "", "relative": "limit"})
    def test_a_preload_with_no_file_to_read_refuses_everything(self, value):
        self.assert_refuses_and_says_why_once(self.driver(TESSERA_LIMIT_FILE=value), "TESSERA_LIMIT_FILE")

    @for_each(damage=LEDGER_DAMAGE)
    def test_a_damaged_ledger_refuses_everything_until_it_is_put_right(self, damage):
        good = self.limit.ledger.read_bytes()
        self.limit.ledger.write_bytes(damage(good))
        cuda = self.driver()
        self.assert_refuses_and_says_why_once(cuda, self.limit.ledger)
        self.limit.ledger.write_bytes(good)
        self.assert_room(cuda.use_device(), LIMIT)

    @hami(15)
    @for_each(make=NOT_A_FILE)
    def test_something_else_in_place_of_the_ledger_is_an_error_not_a_stall(self, make):
        self.limit.ledger.unlink()
        make(self.limit.ledger)
        self.assert_refuses_and_says_why_once(self.driver(), self.limit.ledger)

    def test_a_file_cut_at_any_byte_never_gives_more_than_the_whole_one(self):
        self.limit.set(gpus={"*": f"request={MIB} limit={LIMIT}"})
        cuda, good = self.program(), self.limit.path.read_bytes()
        for length in range(len(good) - 1):
            self.limit.replace(good[:length])
            self.assertEqual(cuda.memory().free, 0)
            self.assert_room(cuda, 0)

    def test_damage_under_a_running_process_stops_allocations_but_not_frees_or_the_count(self):
        cuda = self.program()
        nvml = self.nvml(cuda.uuid())
        cuda.allocate(100 * MIB)
        pointer = cuda.allocate(200 * MIB)
        self.limit.replace(b"nonsense")
        self.assertEqual((cuda.memory().free, nvml.memory().free, nvml.memory_v1().free), (0, 0, 0))
        self.assert_room(cuda, 0)
        cuda.free(pointer)
        self.limit.set()
        self.assert_room(cuda, LIMIT - 100 * MIB)
        self.assertEqual(cuda.client.output().count("\n"), 1)

    def test_the_same_damage_after_a_recovery_is_said_again(self):
        cuda = self.program()
        for times in 1, 2:
            self.limit.replace(b"nonsense")
            self.assertEqual((cuda.memory().free, cuda.client.output().count("\n")), (0, times))
            self.limit.set()
            self.assert_room(cuda, LIMIT)

    def test_comments_and_blank_lines_are_not_damage(self):
        self.limit.replace(added(b"\n# gpu * limit=none\n")(self.limit.path.read_bytes()))
        cuda = self.program()
        self.assert_room(cuda, LIMIT)
        self.assertEqual(cuda.client.output(), "")

    def test_a_process_keeps_the_ledger_that_it_first_used(self):
        cuda = self.program()
        cuda.allocate(100 * MIB)
        self.limit.replace(Limit(self.folder / "other").path.read_bytes())
        self.assert_room(cuda, LIMIT - 100 * MIB)

    @hami(18)
    def test_a_first_process_without_the_variable_spoils_nothing_for_the_others(self):
        with self.refused():
            self.driver(TESSERA_LIMIT_FILE=None).use_device()
        self.assert_room(self.program(), LIMIT)

    def test_a_program_that_clears_its_environment_after_its_first_use_keeps_its_limit(self):
        cuda = self.program()
        cuda.client.call("clearenv")
        self.limit.set(2 * LIMIT)
        self.assert_room(cuda, 2 * LIMIT)


# In a mount namespace of its own, an /etc that has only what is needed, as a container's would.
CONTAINER = """
etc=$1 limit=$2
shift 2
mkdir -p "$etc/tessera-limit"
cp /etc/ld.so.cache "$etc" 2>/dev/null
mount --bind "$etc" /etc && mount --bind "$limit" /etc/tessera-limit && exec "$@"
"""


class FixedPath(LimitFile):
    def setUp(self):
        super().setUp()
        self.etc = self.folder / "etc"
        self.etc.mkdir()
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        self.container = [*unshare, "sh", "-c", CONTAINER, "sh", self.etc, self.limit.path.parent]
        trial = subprocess.run(["env", *self.container, "true"], capture_output=True, text=True)
        if trial.returncode:
            self.skipTest(f"no private mount namespace here: {trial.stderr.strip()}")

    def test_the_environment_cannot_name_another_file(self):
        generous = Limit(self.folder / "generous")
        generous.set("none")
        cuda = self.program(through=self.container, TESSERA_LIMIT_FILE=generous.path)
        self.assert_room(cuda, LIMIT)
        self.limit.set(2 * LIMIT)
        self.assert_room(cuda, 2 * LIMIT)

    def test_a_missing_file_does_not_hand_over_to_the_environment(self):
        self.limit.path.unlink()
        cuda = self.driver(through=self.container, TESSERA_LIMIT_FILE=Limit(self.folder / "other").path)
        self.assert_refuses_and_says_why_once(cuda, "/etc/tessera-limit/limit")

    @hami(18)
    def test_the_limit_holds_in_a_cleared_environment(self):
        environment = self.environment()
        (self.etc / "ld.so.preload").write_text(environment["LD_PRELOAD"])
        for_the_driver = [f"{name}={environment[name]}" for name in ("LD_LIBRARY_PATH", "TESSERA_SIM_GPU")
                          if name in environment]
        client = self.start(through=[*self.container, "env", "-i", *for_the_driver], preload=())
        self.assert_room(Cuda(client).initialize().use_device(), LIMIT)
