"""C declarations as the compiler laid them out, read from its debugging information."""

import re
import tempfile
from pathlib import Path

from built import cc, output_of

ENTRY = re.compile(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
ATTRIBUTE = re.compile(r" +<\w+> +DW_AT_(\w+) *: (?:\(.*\): )?(.*)")
TRANSPARENT = {"typedef", "const_type", "volatile_type", "restrict_type", "atomic_type"}


class Entry:
    def __init__(self, tag, entries):
        self.tag, self._entries, self.attributes, self.children = tag, entries, {}, []

    def number(self, attribute):
        return int(self.attributes[attribute].split()[0], 0) if attribute in self.attributes else None

    @property
    def name(self):
        return self.attributes.get("name", "")

    @property
    def type(self):
        """Without typedefs and qualifiers. None is void."""
        reference = self.attributes.get("type")
        found = reference and self._entries[int(reference.strip("<>"), 16)]
        return found.type if found and found.tag in TRANSPARENT else found

    @property
    def size(self):
        """None for what is only declared."""
        if self.tag == "array_type":
            bounds = self.children[0]
            return self.type.size * (bounds.number("count") or (bounds.number("upper_bound") or 0) + 1)
        return self.number("byte_size") or (8 if self.tag == "pointer_type" else None)

    def fields(self, base=0):
        """(offset, member) for each member, and for the members of those."""
        for member in self.children:
            if member.tag == "member":
                offset = base + (member.number("data_member_location") or 0)
                yield offset, member
                yield from member.type.fields(offset)


def compile_declarations(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder) / "declarations.o"
        cc("-g", "-fno-eliminate-unused-debug-types", "-w", *flags, "-c", "-x", "c", "-", "-o", compiled,
           input=source)
        dump = output_of("readelf", "--debug-dump=info", compiled)
    entries, parents = {}, []
    for line in dump.splitlines():
        if found := ENTRY.match(line):
            entry = entries[int(found[2], 16)] = Entry(found[3], entries)
            parents[int(found[1]):] = [entry]
            if len(parents) > 1:
                parents[-2].children.append(entry)
        elif found := ATTRIBUTE.match(line):
            entry.attributes[found[1]] = found[2].strip()
    return list(entries.values())
