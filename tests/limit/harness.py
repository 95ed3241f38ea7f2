"""The base of the library's behaviour tests.

They use only the standard library, because `make gpu-check` runs them on machines that have nothing else.
"""

import functools
import itertools
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
import unittest
from contextlib import ExitStack, contextmanager
from pathlib import Path

from built import LIBRARY, REAL_CARD, SIMULATED_DRIVER, client_program, sanitizer_of, tiny_driver
from client import PATIENCE, Client
from cuda import GIB, MIB, NOT_SUPPORTED, OUT_OF_MEMORY, Absent, Cuda, Failure, Nvml

LIMIT = GIB
CARD = 8 * GIB
CARDS = [f"GPU-{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "1234"]
# A real driver reserves memory for pools and graphs in steps of its own choosing.
ROUNDING = 64 * MIB if REAL_CARD else 0

simulated_only = unittest.skipIf(REAL_CARD, "needs a simulated card, to fill or to configure")


def for_each(**choices):
    """Makes one test of each combination of the choices. A dictionary gives its values, named by its keys."""
    def mark(test):
        test.choices = {name: values if isinstance(values, dict) else {str(each): each for each in values}
                        for name, values in choices.items()}
        return test
    return mark


def hami(*numbers):
    """Marks a behaviour in which HAMi-core, another limiter, has failed. `-k hami03` selects the third."""
    def mark(test):
        test.hami = numbers
        return test
    return mark


def variant(test, arguments):
    def run(self):
        try:
            test(self, **arguments)
        except Absent as absent:
            if not REAL_CARD:
                raise
            self.skipTest(f"this driver has no {absent}")
        except Failure as failure:
            if not REAL_CARD or failure.code != NOT_SUPPORTED:
                raise
            self.skipTest(f"this card does not support {failure.symbol} as the test uses it")
    return run


class Limit:
    """A limit file and its ledger, made as docs/limit-files.md describes."""

    def __init__(self, folder, gpu_capacity=8):
        folder.mkdir()
        self.path, self.ledger = folder / "limit", folder / "ledger"
        header = struct.pack("8s2I", b"TESSLEDG", 1, gpu_capacity)
        self.ledger.write_bytes(header.ljust(4160 + 24640 * gpu_capacity, b"\0"))
        self.set()

    def text(self, limit=LIMIT, request=None, allowed=None, correction=None, lent_out=None, gpus=None,
             **settings):
        sizes = {"request": request, "allowed": allowed, "limit": limit, "correction": correction,
                 "lent-out": lent_out}
        every_gpu = " ".join(f"{name}={size}" for name, size in sizes.items() if size is not None)
        return "".join([f"tessera-limit 1\nledger {self.ledger}\n",
                        *(f"{key.replace('_', '-')} {value}\n" for key, value in settings.items()),
                        *(f"gpu {name} {line}\n" for name, line in (gpus or {"*": every_gpu}).items()),
                        "end\n"])

    def set(self, limit=LIMIT, **settings):
        self.replace(self.text(limit, **settings).encode())

    def replace(self, content):
        new = self.path.with_name("new")
        new.write_bytes(content)
        new.chmod(0o444)
        new.rename(self.path)

    def wanted(self):
        """Bytes that processes are waiting for, on the first GPU that was used."""
        return sum(struct.unpack_from("1024Q", self.ledger.read_bytes(), 4160 + 64 + 2 * 8192))


class Behaviour(unittest.TestCase):
    """Each test has a machine of its own unless the card is real, and `self.limit`, at first of 1 GiB."""

    def __init_subclass__(cls):
        for name, test in list(vars(cls).items()):
            if not name.startswith("test_"):
                continue
            delattr(cls, name)
            name += "".join(f"_hami{number:02}" for number in getattr(test, "hami", ()))
            choices = getattr(test, "choices", {})
            for labels in itertools.product(*choices.values()):
                arguments = {key: choices[key][label] for key, label in zip(choices, labels)}
                setattr(cls, name + (f"[{'-'.join(labels)}]" if labels else ""),
                        functools.wraps(test)(variant(test, arguments)))

    def setUp(self):
        self.cleanup = ExitStack()
        self.addCleanup(self.cleanup.close)
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tessera-")))
        self.limit = Limit(self.folder / "limit")
        self._serial = itertools.count()
        self.machine = {}
        if not REAL_CARD:
            self.simulate()

    def simulate(self, **settings):
        from sim.gpu import Card, Machine  # needs a newer Python than the tests on a real card do
        cards = [Card(CARD // MIB, uuid=each) for each in CARDS]
        self.machine = Machine(self.folder / "gpu", cards, **settings).environment(base={})

    def use_tiny_driver(self):
        self.machine = {"LD_LIBRARY_PATH": tiny_driver().parent}

    def environment(self, preload=(LIBRARY,), **variables):
        """A variable given as None is removed."""
        simulated = "TESSERA_SIM_GPU" in self.machine
        sanitizer = sanitizer_of(SIMULATED_DRIVER / "libcuda.so.1") if simulated else []
        merged = {**os.environ, **({} if REAL_CARD else {"CUDA_VISIBLE_DEVICES": None}), **self.machine,
                  "LD_PRELOAD": " ".join(map(str, [*sanitizer, *preload])),
                  "TESSERA_LIMIT_FILE": self.limit.path, **variables}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def start(self, linked=False, through=(), stderr=None, program=None, **environment):
        """A new process that has done nothing yet. `through` is a command that runs it."""
        address = self.folder / f"socket-{next(self._serial)}"
        listener = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(address))
        listener.listen()
        listener.settimeout(PATIENCE)
        log = address.with_suffix(".log")
        with log.open("w") as output:
            process = subprocess.Popen([*through, program or client_program(linked), address],
                                       env=self.environment(**environment), stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=stderr or output, start_new_session=True)
        self.cleanup.callback(self._end, process, log)
        while not select.select([listener], [], [], 0.1)[0]:
            self.assertIsNone(process.poll(), f"it ended at once: {log.read_text()}")
        client = Client(listener, self.cleanup)
        client.output = log.read_text
        return client

    def _end(self, process, log):
        if process.returncode is None:  # its pid is still ours, and names the group of all its children
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        output = log.read_text(errors="replace")
        print(output, end="")
        self.assertNotRegex(output, "Sanitizer|runtime error")

    def driver(self, door="dlsym", **options):
        """A new process with CUDA initialised, and no context."""
        return Cuda(self.start(linked=door == "linked", **options), door).initialize()

    def program(self, door="dlsym", **options):
        """A new process with a context on its first GPU."""
        return self.driver(door, **options).use_device()

    def outsider(self):
        """A program on the same card, without the library."""
        return self.program(preload=())

    def nvml(self, gpu, door="dlsym", **options):
        """A new process that uses NVML alone, as nvidia-smi does."""
        return Nvml(self.start(linked=door == "linked", **options), gpu, door)

    @contextmanager
    def refused(self):
        with self.assertRaises(Failure) as raised:
            yield
        self.assertEqual(raised.exception.code, OUT_OF_MEMORY, raised.exception)

    def assert_room(self, cuda, size, rounding=0):
        """The process can take that much more and not a byte beyond, and is told so."""
        with self.refused():
            cuda.allocate(size + 1)
        if size > rounding:
            cuda.free(cuda.allocate(size - rounding))
        self.assertAlmostEqual(cuda.memory().free, size, delta=rounding)
