# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The project's files, by language."""

import os
from collections.abc import Iterator
from pathlib import Path

CXX = (".cpp", ".hpp")
C = (".c", ".h")


def walk(start: Path) -> Iterator[Path]:
    if not start.is_dir():
        yield start
    for folder, subfolders, names in os.walk(start):
        subfolders[:] = sorted(name for name in subfolders if is_source_folder(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names) if name != ".git")


def is_source_folder(folder: Path) -> bool:
    hidden = folder.name.startswith((".", "__")) and folder.name != ".ci"
    return not hidden and folder != Path("build")


def ending_in(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def is_shell(file: Path) -> bool:
    with file.open("rb") as stream:
        first_line = stream.readline().strip()
    return file.suffix in (".sh", ".bash") or (first_line.startswith(b"#!") and first_line.endswith(b"sh"))


def is_test(file: Path) -> bool:
    return file.is_relative_to("userspace/tests")
