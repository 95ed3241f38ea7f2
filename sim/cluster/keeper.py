"""Outlives a workspace's owner by a moment, to end its processes and remove its folder.

Prints the folder's name, then reads "+PID" and "-PID" lines. Its input ends when the owner closes it or
dies, however it dies.
"""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
import time


def kill_groups(leaders: set[int]) -> None:
    for leader in leaders:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)


def remove(folder: str) -> None:
    # A process that is still dying can add a file.
    for _ in range(50):
        shutil.rmtree(folder, ignore_errors=True)
        time.sleep(0.02)
        if not os.path.exists(folder):
            return


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    folder = tempfile.mkdtemp(prefix="tessera-")
    leaders: set[int] = set()
    try:
        print(folder, flush=True)
        for line in sys.stdin:
            if line.startswith("+"):
                leaders.add(int(line[1:]))
            else:
                leaders.discard(int(line[1:]))
    finally:
        kill_groups(leaders)
        remove(folder)


if __name__ == "__main__":
    main()
