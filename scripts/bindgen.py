# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Turns the DWARF of a C object into a C++ header, so that C++ can use the kernel's own types.

The object says what it wants by the names of its symbols (see runtime/bindings.c):

    bind_type_N       define this variable's type; a type reached only by pointer stays opaque
    bind_function_F   declare F, with the type that this variable points to
    bind_constant_C   define C, with this variable's type and the value of bind_value_C's enumerator
    wrap_F            declare this function under the name F

Several objects give a header each. A header includes the one before it, and adds only what is new.

Sizes and offsets are asserted in the header, so a layout that came out wrong does not compile.
"""

import argparse
import math
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

CXX_KEYWORDS = frozenset(
    "and bitand bitor catch class compl concept delete explicit export friend mutable namespace new not "
    "operator or private protected public requires template this throw try typename using virtual xor".split()
)
LANGUAGE_TYPEDEF = re.compile(r"bool|wchar_t|u?int(\d+|ptr)_t")
ENDIAN_TYPEDEF = re.compile(r"__[bl]e(16|32|64)")
AGGREGATES = {"structure_type": "struct", "union_type": "union"}
QUALIFIERS = {"const_type": "const", "volatile_type": "volatile", "restrict_type": ""}
SUFFIX_DECLARATORS = ("array_type", "subroutine_type")


@dataclass(eq=False)
class Entry:
    """One DWARF debugging information entry. An entry with the tag `void` stands for no type."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)
    target: "Entry | None" = None

    @property
    def type(self) -> "Entry":
        return self.target or VOID

    @property
    def name(self) -> str:
        name = self.attributes.get("name", "").rsplit(": ", 1)[-1]
        return f"{name}_" if name in CXX_KEYWORDS else name

    @property
    def bare(self) -> "Entry":
        """The type behind any typedefs and qualifiers."""
        return self.type.bare if self.tag == "typedef" or self.tag in QUALIFIERS else self

    @property
    def members(self) -> list["Entry"]:
        return [child for child in self.children if child.tag == "member"]

    @property
    def bit_offset(self) -> int:
        return self.number("data_bit_offset", 8 * self.number("data_member_location"))

    @property
    def bit_width(self) -> int:
        """Zero unless this member is a bitfield."""
        return self.number("bit_size")

    @property
    def dimensions(self) -> list[int]:
        return [child.number("count", child.number("upper_bound", -1) + 1) for child in self.children]

    def number(self, attribute: str, default: int = 0) -> int:
        text = self.attributes.get(attribute)
        return default if text is None else int(text.split()[0], 0)


VOID = Entry("void")


def parse_dwarf(lines: Iterable[str]) -> list[Entry]:
    """Returns the top-level entries in the output of `readelf --debug-dump=info`."""
    by_offset: dict[int, Entry] = {}
    path: list[Entry] = []
    for line in lines:
        if header := re.match(r" <(\d+)><(\w+)>: .*DW_TAG_(\w+)", line):
            entry = by_offset[int(header[2], 16)] = Entry(header[3])
            del path[int(header[1]):]
            if path:
                path[-1].children.append(entry)
            path.append(entry)
        elif attribute := re.match(r" +<\w+> +DW_AT_(\w+) *: (.*)", line):
            path[-1].attributes[attribute[1]] = attribute[2].strip()
    if not path:
        raise SystemExit("bindgen: the object has no debugging information")
    for entry in by_offset.values():
        if reference := re.search(r"<(0x\w+)>", entry.attributes.get("type", "")):
            entry.target = by_offset[int(reference[1], 16)]
    return path[0].children


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def size_of(entry: Entry) -> int:
    bare = entry.bare
    if bare.tag == "array_type":
        return size_of(bare.type) * math.prod(bare.dimensions)
    return bare.number("byte_size")


def is_packed(aggregate: Entry) -> bool:
    """DWARF does not record packing, but a size or a member off its alignment gives it away."""
    for member in aggregate.members:
        offset = 0 if member.bit_width else member.bit_offset // 8
        if size_of(aggregate) % alignment_of(member.type) or offset % alignment_of(member.type):
            return True
    return False


@cache
def alignment_of(entry: Entry) -> int:
    bare = entry.bare
    if bare.tag == "array_type":
        return alignment_of(bare.type)
    if bare.tag not in AGGREGATES:
        return size_of(bare)
    natural = [] if is_packed(bare) else [alignment_of(member.type) for member in bare.members]
    return max(1, *natural, *(part.number("alignment") for part in [bare, *bare.members]))


def member_offsets(aggregate: Entry, base: int = 0, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Yields every member that offsetof can name, also inside anonymous types."""
    for member in aggregate.members:
        inner, offset = member.type.bare, base + member.bit_offset // 8
        if member.name and not member.bit_width:
            yield prefix + member.name, offset
        if inner.tag in AGGREGATES and not (member.name and inner.name):
            yield from member_offsets(inner, offset, f"{prefix}{member.name}." if member.name else prefix)


class Header:
    """Collects declarations, each once and after those that it needs."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.seen: set[tuple[str, str]] = set()
        self.paddings = 0

    def take_text(self, previous: Path | None) -> str:
        preamble = ["// Generated by bindgen.py for one kernel and configuration.", "#pragma once"]
        preamble += [f'#include "{previous.name}"'] if previous else []
        lines, self.lines = self.lines, []
        return "\n".join([*preamble, 'extern "C" {', *lines, "}", ""])

    def first_time(self, kind: str, name: str) -> bool:
        fresh = (kind, name) not in self.seen
        self.seen.add((kind, name))
        return fresh

    def add_function(self, name: str, symbol: str, function: Entry) -> None:
        if not self.first_time("function", name):
            return
        declaration = f'{self.declare(function, name)} __asm__("{symbol}")'
        fixed = [child for child in function.children if child.tag == "formal_parameter"]
        if any(child.tag == "unspecified_parameters" for child in function.children):
            if self.declare(fixed[-1].type, "").split() == ["char", "const", "*"]:
                declaration += f" __attribute__((format(printf, {len(fixed)}, {len(fixed) + 1})))"
        self.lines.append(f"{declaration};")

    def add_constant(self, name: str, type_: Entry, value: int) -> None:
        self.lines.append(f"inline constexpr auto {name} = ({self.declare(type_, '')}){value}ULL;")

    def declare(self, type_: Entry, declarator: str, complete: bool = True) -> str:
        """Spells `declarator` with its type. `complete` asks for an aggregate's definition too."""
        match type_.tag:
            case "void":
                return f"void {declarator}"
            case "base_type":
                return f"{'bool' if type_.name == '_Bool' else type_.name} {declarator}"
            case "pointer_type":
                pointer = "(*{})" if type_.type.bare.tag in SUFFIX_DECLARATORS else "*{}"
                return self.declare(type_.type, pointer.format(declarator), False)
            case "const_type" | "volatile_type" | "restrict_type":
                qualifier = "" if type_.bare.tag in SUFFIX_DECLARATORS else QUALIFIERS[type_.tag]
                return self.declare(type_.type, f"{qualifier} {declarator}", complete)
            case "array_type":
                return self.declare(type_.type, declarator + "".join(f"[{n}]" for n in type_.dimensions))
            case "subroutine_type" | "subprogram":
                return self.declare(type_.type, f"{declarator}({', '.join(self.parameters(type_))})", False)
            case "typedef":
                return self.declare_typedef(type_, declarator, complete)
            case "enumeration_type":
                return f"{self.enumeration(type_)} {declarator}"
            case _:
                return f"{self.aggregate(type_, type_.name, complete)} {declarator}"

    def parameters(self, function: Entry) -> Iterator[str]:
        for child in function.children:
            if child.tag == "formal_parameter":
                yield self.declare(child.type, "", False)
            elif child.tag == "unspecified_parameters":
                yield "..."

    def declare_typedef(self, typedef: Entry, declarator: str, complete: bool) -> str:
        name, target = typedef.name, typedef.type
        if ENDIAN_TYPEDEF.fullmatch(name):
            # A distinct type does for C++ what sparse does for C.
            if self.first_time("typedef", name):
                self.lines.append(f"enum class {name} : {self.declare(target.bare, '')} {{}};")
            return f"{name} {declarator}"
        if target.tag in AGGREGATES and not target.name:
            return f"{self.aggregate(target, name, True)} {declarator}"
        if not LANGUAGE_TYPEDEF.fullmatch(name) and self.first_time("typedef", name):
            self.lines.append(f"typedef {self.declare(target, name, False)};")
        return self.declare(target, declarator, complete)

    def enumeration(self, enum: Entry) -> str:
        integer = self.declare(enum.type.bare, "") if enum.target else "unsigned"
        if not enum.name or "declaration" in enum.attributes:
            return integer
        if self.first_time("enum", enum.name):
            values = [f"{item.name} = ({integer}){item.number('const_value')}ULL," for item in enum.children]
            self.lines += [f"enum {enum.name} : {integer} {{", *values, "};"]
        return f"enum {enum.name}"

    def aggregate(self, aggregate: Entry, name: str, complete: bool) -> str:
        if not name:
            return self.definition(aggregate, "")
        spelling = f"{AGGREGATES[aggregate.tag]} {name}"
        if self.first_time("declaration", name):
            self.lines.append(f"{spelling};")
        if complete and "declaration" not in aggregate.attributes and self.first_time("definition", name):
            self.lines.append(f"{self.definition(aggregate, name)};")
            self.lines.append(f"static_assert(sizeof({spelling}) == {size_of(aggregate)});")
            for member, offset in member_offsets(aggregate):
                self.lines.append(f"static_assert(__builtin_offsetof({spelling}, {member}) == {offset});")
        return spelling

    def definition(self, aggregate: Entry, name: str) -> str:
        packed, alignment = is_packed(aggregate), alignment_of(aggregate)
        rows: list[str] = []
        end_bit = 0
        for member in aggregate.members:
            rows += self.gap_before(member, end_bit, 1 if packed else alignment_of(member.type))
            rows.append(self.member(member))
            end_bit = max(end_bit, member.bit_offset + (member.bit_width or 8 * size_of(member.type)))
        used = round_up(end_bit, 8) // 8
        # An empty struct has size 0 in C and 1 in C++, unless it holds an empty array.
        if not rows or round_up(used, alignment) < size_of(aggregate):
            rows.append(self.padding(size_of(aggregate) - (0 if aggregate.tag == "union_type" else used)))
        attributes = f"__attribute__(({'packed, ' if packed else ''}aligned({alignment})))"
        return "\n".join([f"{AGGREGATES[aggregate.tag]} {attributes} {name} {{", *rows, "}"])

    def member(self, member: Entry) -> str:
        type_ = member.type
        while type_.tag == "const_type":  # A const member would make the struct hard to construct.
            type_ = type_.type
        if not member.name:
            return f"{self.definition(type_.bare, '')};"
        return self.declare(type_, member.name) + (f" : {member.bit_width};" if member.bit_width else ";")

    def gap_before(self, member: Entry, end_bit: int, alignment: int) -> list[str]:
        """Fills the space that C left for an unnamed bitfield or an explicit alignment."""
        if member.bit_width:
            return ["unsigned char : 1;"] * (member.bit_offset - end_bit)
        if member.bit_offset > round_up(end_bit, 8 * alignment):
            return [self.padding((member.bit_offset - round_up(end_bit, 8)) // 8)]
        return []

    def padding(self, size: int) -> str:
        self.paddings += 1
        return f"char padding_{self.paddings}[{size}];"


def bind(entries: list[Entry], header: Header) -> None:
    variables = {entry.name: entry for entry in entries if entry.tag == "variable"}
    for symbol, variable in variables.items():
        match symbol.split("_", 2):
            case ["bind", "type", _]:
                header.declare(variable.type, "")
            case ["bind", "function", name]:
                header.add_function(name, name, variable.type.type)
            case ["bind", "constant", name]:
                value = variables[f"bind_value_{name}"].type.children[0].number("const_value")
                header.add_constant(name, variable.type, value)
    for entry in entries:
        if entry.tag == "subprogram" and entry.name.startswith("wrap_"):
            header.add_function(entry.name.removeprefix("wrap_"), entry.name, entry)


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate a C++ header from a C object's DWARF.")
    parser.add_argument("--readelf", default="readelf")
    parser.add_argument("files", metavar="OBJECT HEADER", type=Path, nargs="+")
    arguments = parser.parse_args()
    header, previous = Header(), None
    for source, output in zip(arguments.files[::2], arguments.files[1::2], strict=True):
        command = [arguments.readelf, "--debug-dump=info", source]
        dump = subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})
        bind(parse_dwarf(dump.splitlines()), header)
        output.write_text(header.take_text(previous))
        previous = output


if __name__ == "__main__":
    main()
