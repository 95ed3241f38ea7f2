"""Asks a driver's cuGetProcAddress many questions. Run as a program, it answers them in its own process."""

import ctypes
import itertools
import json
import sys

# Every version in which a function has changed, its neighbours, and some that are too new.
VERSIONS = [0, 1000, 1999, 2000, 2010, 2020, 3000, 3010, 3019, 3020, 4000, 4010, 5000, 5050, 6000, 6050, 7000,
            8000, 9000, 9020, *range(10000, 10030, 10), *range(11000, 11090, 10), *range(12000, 12100, 10),
            *range(13000, 13040, 10), 14000]
FLAGS = [0, 1, 2, 3]
QUESTIONS = [*itertools.product(["cuGetProcAddress_v2"], VERSIONS, FLAGS),
             *itertools.product(["cuGetProcAddress"], [2000, 3020, 7000, 11030, 11080, 12000, 13020], FLAGS)]


class Location(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("base", ctypes.c_void_p), ("symbol", ctypes.c_char_p),
                ("address", ctypes.c_void_p)]


def place(address):
    """The file, and the symbol or else the offset."""
    found = Location()
    if not ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(found)):
        return "", hex(address) if address else ""
    symbol = found.symbol.decode() if found.address == address else hex(address - found.base)
    return found.file.decode().rpartition("/")[2], symbol


def answers(names):
    """The distinct answers, and for each name the index of its answer to each of QUESTIONS."""
    driver, distinct = ctypes.CDLL("libcuda.so.1"), {}
    address, status = ctypes.c_void_p(), ctypes.c_int()
    to_address, to_status = ctypes.byref(address), ctypes.byref(status)

    def ask(name, door, version, flags):
        address.value, status.value = None, -1
        result = getattr(driver, door)(name, to_address, version, ctypes.c_uint64(flags), to_status)
        return distinct.setdefault((result, status.value, address.value), len(distinct))

    indices = {name: [ask(name.encode(), *question) for question in QUESTIONS] for name in names}
    return [(result, status, *place(address)) for result, status, address in distinct], indices


if __name__ == "__main__":
    print(json.dumps(answers(sys.argv[1:])))
