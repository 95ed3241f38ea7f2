"""`tessera run` stands in for its command: status, streams, signals, job control, and cleaning up."""

import os
import pty
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from run_helpers import LIMITED, limited, state_of, with_variables

from sim.cluster import wait_for

# Real-time signals queue, so a second delivery cannot hide by merging with the first. They also come after
# the ordinary ones, so MARK shows that all those sent before it have arrived.
COUNTED, MARK = signal.SIGRTMIN, signal.SIGRTMIN + 1
LISTENER = """
import os, signal, sys
if sys.argv[1:]:
    os.setpgid(0, 0)
wanted = signal.valid_signals() - {signal.SIGTSTP, signal.SIGTTIN, signal.SIGCONT}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("pid", os.getpid(), flush=True)
while True:
    got = signal.sigwaitinfo(wanted)
    print("got", got.si_signo, flush=True)
"""
LISTEN = [*LIMITED, sys.executable, "-ISc", LISTENER]


def heed_signals():
    """Whatever started the tests may have been ignoring these."""
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def place(tmp_path, monkeypatch):
    """Where the private folder goes. It must be empty in the end."""
    folder = tmp_path / "runtime"
    folder.mkdir()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    yield folder
    wait_for(lambda: not any(folder.iterdir()), "the folder to go")


@pytest.fixture
def start(place):
    """Starts a job in a process group of its own, as a shell would."""
    jobs = []

    def start_job(command):
        jobs.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                                     preexec_fn=lambda: (os.setpgrp(), heed_signals())))
        return jobs[-1]

    yield start_job
    for job in jobs:
        with job:
            job.kill()


def next_number(job):
    assert select.select([job.stdout], [], [], 30)[0], "the command is silent"
    return int(job.stdout.readline().split()[-1])


def signals_so_far(job):
    job.send_signal(MARK)
    return list(iter(lambda: next_number(job), MARK))


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 2", 2), ("exit 255", 255), ("kill -INT $$", -signal.SIGINT),
    ("kill -KILL $$", -signal.SIGKILL), ("ulimit -c 0; kill -SEGV $$", -signal.SIGSEGV),
])
def test_it_ends_as_the_command_ends(place, script, status):
    done = limited("sh", "-c", script, preexec_fn=heed_signals)
    assert (done.returncode, done.stderr) == (status, "")
    assert not any(place.iterdir())


@pytest.mark.parametrize("command, status, why", [("no-such-program", 127, "command not found"),
                                                  ("./no-such-program", 127, "No such file"),
                                                  ("/etc/passwd", 126, "Permission denied"),
                                                  ("/", 126, "Permission denied")])
def test_a_command_that_cannot_run_gets_the_shells_status(place, command, status, why):
    done = limited(command, env=with_variables(PATH="/usr/bin:/bin"))
    assert done.returncode == status and f"{command}: {why}" in done.stderr


def test_the_streams_pass_through():
    done = limited("sh", "-c", "cat; echo trouble >&2", input="text\n")
    assert (done.stdout, done.stderr) == ("text\n", "trouble\n")


@pytest.mark.parametrize("redirections", ["", "7</dev/null", "<&- 2>&-"])
def test_the_command_inherits_what_it_would_without_us(redirections):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

    def seen(*prefix):
        descriptors = ["sh", "-c", f'exec "$@" {redirections}', "sh", *prefix, "ls", "/proc/self/fd"]
        signals = [*prefix, "grep", "-E", "^(SigBlk|SigIgn|Umask|NSpgid|NSsid)", "/proc/self/status"]
        return (subprocess.check_output(descriptors, timeout=30),
                subprocess.check_output(signals, preexec_fn=prepare, timeout=30))

    assert seen(*LIMITED) == seen()


def test_a_reader_sees_the_end_when_the_command_closes_its_output(start):
    job = start([*LIMITED, "sh", "-c", "exec >&-; read line"])
    assert select.select([job.stdout], [], [], 30)[0] and job.stdout.read() == b""
    assert job.poll() is None


@pytest.mark.parametrize("own_group", [[], ["own group"]])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(start, send, own_group):
    job = start([*LISTEN, *own_group])
    next_number(job)
    for number in [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, *[COUNTED] * 20]:
        send(job.pid, number)
        assert signals_so_far(job) == [number]


def test_signals_to_the_group_and_to_the_front_are_told_apart_in_a_burst(start):
    job = start(LISTEN)
    next_number(job)
    for send in [os.killpg, os.killpg, os.kill] * 20:
        send(job.pid, COUNTED)
    assert signals_so_far(job) == [COUNTED] * 60


@pytest.mark.parametrize("stopped, continued", [("front", "front"), ("group", "group"), ("group", "front"),
                                                ("command", "command"), ("command", "front")])
def test_it_stops_and_goes_on_with_the_command(start, stopped, continued):
    job = start(LISTEN)
    pids = {"command": next_number(job), "front": job.pid, "group": -job.pid}
    os.kill(pids[stopped], signal.SIGTSTP if stopped == "front" else signal.SIGSTOP)
    wait_for(lambda: state_of(job.pid) == state_of(pids["command"]) == "T", "both to stop")
    os.kill(pids[continued], signal.SIGCONT)
    assert signals_so_far(job) == []


def test_quick_stops_never_leave_it_stopped(start):
    job = start(LISTEN)
    next_number(job)
    for number in [signal.SIGSTOP, signal.SIGTSTP] * 100:
        os.killpg(job.pid, number)
        os.killpg(job.pid, signal.SIGCONT)
        assert signals_so_far(job) == []


def test_it_ends_when_a_stopped_command_is_killed(start):
    job = start(LISTEN)
    command = next_number(job)
    os.kill(command, signal.SIGSTOP)
    wait_for(lambda: state_of(job.pid) == "T", "the front to stop")
    os.kill(command, signal.SIGKILL)
    assert job.wait(30) == -signal.SIGKILL


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_kill_9_ends_the_command_and_leaves_nothing(start, place, send):
    job = start(LISTEN)
    command = next_number(job)
    helpers = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    assert len(helpers) == 2 and any(place.iterdir())
    assert not any(b"tessera" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in helpers)
    send(job.pid, signal.SIGKILL)
    wait_for(lambda: not any(map(state_of, [command, *helpers])), "every process to end")
    assert not any(place.iterdir())


@pytest.mark.parametrize("ending, status", [("exit 3", 3), ("kill -KILL 0", -signal.SIGKILL)])
def test_the_folder_outlives_a_daemon_but_the_caller_does_not_wait(place, tmp_path, ending, status):
    for name in ("detached", "go"):
        os.mkfifo(tmp_path / name)
    daemon = 'echo >detached; read line <go; cp "$TESSERA_LIMIT_FILE" seen'
    script = f"setsid -f sh -c '{daemon}' >/dev/null 2>&1; read line <detached; {ending}"
    done = limited("sh", "-c", script, cwd=tmp_path, start_new_session=True)
    kept = any(place.iterdir())
    (tmp_path / "go").write_text("\n")
    assert done.returncode == status and kept
    wait_for(lambda: not any(place.iterdir()), "the folder to go")
    assert (tmp_path / "seen").read_text().endswith("end\n")


class Terminal:
    """An interactive shell on a pseudo-terminal."""

    def __init__(self):
        self.fd, other_end = pty.openpty()
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"], stdin=other_end, stdout=other_end,
            stderr=other_end, preexec_fn=heed_signals,
            env=with_variables(PS1="ready>", LC_ALL="C", HISTFILE=""))
        os.close(other_end)
        self.unread = ""
        self.type("stty -echo\n", "stty -echo")

    def type(self, keys, expected):
        """Returns what was shown before the expected text."""
        os.write(self.fd, keys.encode())
        while expected not in self.unread:
            assert select.select([self.fd], [], [], 30)[0], f"no {expected!r} in {self.unread!r}"
            self.unread += os.read(self.fd, 4096).decode()
        before, _, self.unread = self.unread.partition(expected)
        return before


@pytest.fixture
def terminal(place):
    opened = Terminal()
    yield opened
    os.close(opened.fd)
    opened.shell.wait(30)


def test_ctrl_z_bg_fg_and_ctrl_c_behave_at_a_terminal(terminal):
    terminal.type(shlex.join([*LIMITED, "tr", "a-z", "A-Z"]) + "\none\n", "ONE")
    terminal.type("\x1a", "Stopped")
    terminal.type("echo status $?\n", "status 148")
    terminal.type("bg; wait %1; jobs -l\n", "Stopped (tty input)")
    terminal.type("fg; echo status $?\ntwo\n", "TWO")
    terminal.type("\x04", "status 0")
    terminal.type(f"while :; do {shlex.join([*LIMITED, 'tr', 'a-z', 'A-Z'])}; done\nthree\n", "THREE")
    terminal.type("\x03", "ready>")
    terminal.type("echo status $?\n", "status 130")


def test_ctrl_c_reaches_the_command_once(terminal, tmp_path):
    (tmp_path / "listen.py").write_text(LISTENER)
    terminal.type(shlex.join([*LIMITED, sys.executable, str(tmp_path / "listen.py")]) + "\n", "pid ")
    front = os.getpgid(int(terminal.type("", "\r\n")))
    try:
        for _ in range(10):
            terminal.type("\x03", f"got {signal.SIGINT:d}\r\n")
            os.kill(front, MARK)
            assert terminal.type("", f"got {MARK:d}\r\n") == ""
    finally:
        os.kill(front, signal.SIGKILL)


def test_a_shell_under_the_limit_takes_the_terminal_and_gives_it_back(terminal):
    terminal.type(f"PS1=inner$((1+1)) {shlex.join([*LIMITED, 'bash', '--norc', '--noediting'])}\n", "inner2")
    terminal.type("tr a-z A-Z\none\n", "ONE")
    terminal.type("\x03", "inner2")
    terminal.type("exit 5\n", "ready>")
    terminal.type("echo status $?\n", "status 5")
