"""The test's end of remote.c, and the base of the tests that use it."""

import json
import os
import queue
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from built import BUILD
from client import PATIENCE
from harness import CARDS, Behaviour

from sim.gpu import Card, Machine

OLD_DRIVER, R615 = "550.90.07", "615.20.01"


def eventually(outcome, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := outcome()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return found


def lives(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Remote:
    def __init__(self, environment, **options):
        self.process = subprocess.Popen([BUILD / "tests/driver/remote"], env=environment, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.unread = []
        self._lines = queue.Queue()
        threading.Thread(target=lambda: [self._lines.put(line) for line in self.process.stdout]).start()

    def send(self, *call):
        print(json.dumps(call, default=str), file=self.process.stdin, flush=True)

    def next(self, kind):
        """The oldest callback of that kind that the test has not seen."""
        while not (found := [each for each in self.unread if each.kind == kind]):
            self.unread.append(SimpleNamespace(**json.loads(self._lines.get(timeout=PATIENCE))))
        self.unread.remove(found[0])
        return found[0]

    def ask(self, kind, *arguments):
        self.send(kind, *arguments)
        return self.next(kind)

    def sample(self):
        self.send("sample", 1)
        return self.next("sampled").cards

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        was_killed = self.process.returncode is not None
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0 or was_killed


class DriverTest(Behaviour):
    """`self.gpu` is the simulated machine, and `self.cuda()` a program on it with no limiter."""

    def simulate(self, cards=None, **settings):
        cards = cards or [Card(uuid=each) for each in CARDS[:2]]
        self.gpu = Machine(self.folder / f"gpu-{next(self._serial)}", cards, **settings)
        self.machine = self.gpu.environment(base={})

    def surroundings(self):
        """For Tessera's own programs, which bring their sanitizer with them."""
        return {**os.environ, **self.machine}

    def remote(self, **options):
        started = Remote(options.pop("environment", self.surroundings()), **options)
        self.cleanup.callback(started.close)
        return started

    def cuda(self, device=0, **variables):
        return self.driver(preload=(), **variables).use_device(device)

    def holders(self, kind):
        return [each.pid for each in self.gpu.driver_holders() if each.kind == kind]
