"""Compares our declarations with NVIDIA's, as the compiler sees both.

A function's signature leads to every structure that it takes, so no list of structures has to be kept.
"""

import re

from built import cc
from dwarf import compile_declarations
from nvidia_files import NVIDIA

# These macros make the headers declare every form of a function under its exported name.
HEADERS = """
#define __CUDA_API_VERSION_INTERNAL
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <cuda.h>
#include <nvml.h>
"""
INCLUDE = f"-I{NVIDIA}/include"
INTERCHANGEABLE = [{"base_type", "enumeration_type"}, {"array_type", "union_type"}]
AGGREGATES = {"structure_type", "union_type"}


def probes(types):
    """Source that keeps the debugging information of each function type, by symbol."""
    return "".join(f"__typeof__({of}) *probe_{symbol};\n" for symbol, of in types.items())


def signatures(entries):
    return {entry.name.removeprefix("probe_"): entry.type.type
            for entry in entries if entry.tag == "variable" and entry.name.startswith("probe_")}


def names_in_nvidias_headers():
    return set(re.findall(r"\w+", cc("-E", "-dD", INCLUDE, "-", input=HEADERS)))


def nvidia_signatures(symbols):
    return signatures(compile_declarations(HEADERS + probes({each: each for each in symbols}), INCLUDE))


def assert_constants(values, *flags):
    """Compiles only if each of NVIDIA's expressions has the value given."""
    checks = "".join(f'_Static_assert(({name}) == {value}, "{name} is not {value}");\n'
                     for name, value in values)
    cc("-fsyntax-only", "-w", INCLUDE, *flags, "-x", "c", "-", input=HEADERS + checks)


def plain(name):
    return name.replace("_", "").lower()


class Comparison:
    """`renamed` gives NVIDIA's names for our fields, where they differ by more than case and underscores.

    Padding, and a field renamed to "", is skipped. A structure in `beginnings` may be shorter than NVIDIA's.
    """

    def __init__(self, renamed, beginnings=()):
        self.renamed, self.beginnings = renamed, beginnings

    def functions(self, ours, theirs):
        return sorted({each for symbol in ours for each in self.types(ours[symbol], theirs[symbol], symbol)})

    def types(self, ours, theirs, where):
        tags = {ours.tag, theirs.tag}
        if tags == {"subroutine_type"}:
            yield from self.signature(ours, theirs, where)
        elif tags <= AGGREGATES:
            yield from self.structure(ours, theirs, where)
        elif ours.size != theirs.size or not (len(tags) == 1 or tags in INTERCHANGEABLE):
            yield f"{where}: a {ours.tag} of {ours.size} bytes, not a {theirs.tag} of {theirs.size}"
        elif tags == {"pointer_type"} and not any(map(self.is_opaque, (ours.type, theirs.type))):
            yield from self.types(ours.type, theirs.type, where)

    @staticmethod
    def is_opaque(pointee):
        return pointee is None or "declaration" in pointee.attributes

    def signature(self, ours, theirs, where):
        if len(ours.children) != len(theirs.children):
            yield f"{where}: {len(ours.children)} parameters, not {len(theirs.children)}"
            return
        for number, pair in enumerate(zip([ours, *ours.children], [theirs, *theirs.children])):
            if any(each.type for each in pair):
                yield from self.types(pair[0].type, pair[1].type, f"{where} parameter {number}")

    def structure(self, ours, theirs, where):
        if ours.size != theirs.size and not (ours.name in self.beginnings and ours.size < theirs.size):
            yield f"{where}: {ours.size} bytes, not {theirs.size}"
        yield from self.members(ours, theirs, where, 0)

    def members(self, ours, theirs, where, base):
        for member in ours.children:
            names = {plain(member.name), *map(plain, self.renamed.get(member.name, "-").split(" "))}
            if "padding" in member.name or (member.name and "" in names):
                continue
            offset = base + (member.number("data_member_location") or 0)
            if not member.name:
                yield from self.members(member.type, theirs, where, offset)
                continue
            there = [other for at, other in theirs.fields() if at == offset]
            same = [other for other in there if plain(other.name) in names]
            if same:  # several may have the name, as a union and its member do
                yield from min((list(self.types(member.type, other.type, f"{where}.{member.name}"))
                                for other in same), key=len)
            else:
                yield f"{where}.{member.name}: at {offset} NVIDIA has {[other.name for other in there]}"
