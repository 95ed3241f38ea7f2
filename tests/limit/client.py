"""The test's end of programs/client.c: calls functions in another process."""

import os
import signal
import struct
import time
from pathlib import Path

ARGUMENTS = 14
PATIENCE = 30  # seconds after which a call counts as hung
RTLD_DEFAULT, RTLD_NEXT = 0, -1


class Buffer:
    """An argument that is passed by address, and read back. Its fields may be other Buffers."""

    def __init__(self, layout, *values):
        self.layout = struct.Struct(layout)
        self.values = values or self.layout.unpack(bytes(self.layout.size))

    @property
    def value(self):
        return self.values[0]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.001)


class Client:
    """One thread of one process."""

    def __init__(self, listener, cleanup):
        self._listener, self._cleanup = listener, cleanup
        self._connect()

    def _connect(self):
        self._socket = self._cleanup.enter_context(self._listener.accept()[0])
        self._socket.settimeout(PATIENCE)
        self.pid, self._arena, self._dlsym = struct.unpack("3Q", self._receive(24))

    def _receive(self, size):
        data = b""
        while len(data) < size:
            more = self._socket.recv(size - len(data))
            assert more, "the process died"
            data += more
        return data

    def start(self, function, *arguments):
        """Begins a call to an address or a global name. `finish` waits for its result."""
        address = self.dlsym(RTLD_DEFAULT, function) if isinstance(function, str) else function
        assert address, f"no such function: {function}"
        arena, self._buffers = bytearray(), []

        def place(argument):
            if isinstance(argument, str):
                argument = Buffer(f"{len(argument.encode()) + 1}s", argument.encode())
            if not isinstance(argument, Buffer):
                return argument
            data = argument.layout.pack(*map(place, argument.values))
            offset = len(arena)
            arena.extend(data + bytes(-len(data) % 16))
            self._buffers.append((argument, offset))
            return self._arena + offset

        words = [place(each) % 2**64 for each in arguments] + [0] * (ARGUMENTS - len(arguments))
        self._arena_bytes = len(arena)
        self._socket.sendall(struct.pack(f"{ARGUMENTS + 2}Q", address, len(arena), *words) + arena)

    def finish(self):
        reply = self._receive(8 + self._arena_bytes)
        for buffer, offset in self._buffers:
            buffer.values = buffer.layout.unpack_from(reply, 8 + offset)
        return struct.unpack_from("Q", reply)[0]

    def finish_int(self):
        return (self.finish() + 2**31) % 2**32 - 2**31

    def call(self, function, *arguments):
        self.start(function, *arguments)
        return self.finish()

    def call_int(self, function, *arguments):
        self.start(function, *arguments)
        return self.finish_int()

    def dlsym(self, handle, name):
        return self.call(self._dlsym, handle, name)

    def dlopen(self, path):
        handle = self.call("dlopen", str(path), os.RTLD_NOW)
        assert handle, f"cannot load {path}"
        return handle

    def read(self, address, layout):
        into = Buffer(layout)
        self.call("memcpy", into, address, into.layout.size)
        return into.value

    def file_at(self, address):
        """The name of the file that is mapped there."""
        for line in self.proc("maps").read_text().splitlines():
            fields = line.split(maxsplit=5)
            start, end = (int(each, 16) for each in fields[0].split("-"))
            if start <= address < end:
                return Path(fields[-1]).name
        return None

    def next_to_connect(self):
        return Client(self._listener, self._cleanup)

    def fork(self):
        assert self.call_int("client_fork") > 0
        return self.next_to_connect()

    def new_thread(self):
        assert self.call_int("client_start_thread") == 0
        return self.next_to_connect()

    def _reconnect_after(self, function, *arguments):
        self.start(function, *arguments)
        with self._socket:
            self._connect()

    def exec(self):
        program, address = self.proc("cmdline").read_text().split("\0")[:2]
        self._reconnect_after("execv", program, Buffer("3Q", program, address, 0))

    def close_descriptors(self):
        self._reconnect_after("client_close_descriptors")

    def proc(self, name):
        return Path(f"/proc/{self.pid}/{name}")

    def _state(self):
        try:
            state = self.proc("stat").read_text().rpartition(")")[2].split()[0]
            return "ending" if state == "Z" and len(os.listdir(self.proc("task"))) > 1 else state
        except (FileNotFoundError, ProcessLookupError):
            return "Z"

    def stop(self):
        os.kill(self.pid, signal.SIGSTOP)
        wait_until(lambda: self._state() == "T", "the process stops")

    def resume(self):
        os.kill(self.pid, signal.SIGCONT)

    def kill(self):
        """Leaves a zombie, whose pid is still taken."""
        os.kill(self.pid, signal.SIGKILL)
        wait_until(lambda: self._state() == "Z", "the process dies")

    def end_thread(self):
        threads = len(os.listdir(self.proc("task")))
        self._socket.close()
        wait_until(lambda: len(os.listdir(self.proc("task"))) < threads, "the thread ends")

    def exit(self):
        self._socket.close()
        wait_until(lambda: self._state() == "Z", "the process exits")
