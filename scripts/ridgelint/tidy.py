# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""clang-tidy, with each file's own build flags. A clean result is remembered by its inputs."""

import hashlib
import os
import shlex
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ridgelab import kernels, paths

CLEAN = paths.CACHE / "tidy-clean"
USERSPACE_TARGETS = ("model", "provider", "unit-tests", "guest-programs", "lab-programs")
FLAGS_WITH_A_VALUE = ("-isystem", "-include", "-iquote")
LANGUAGE_FLAGS = ("-I", "-D", "-std=", "-ffreestanding", "-fno-exceptions", "-fno-rtti")
LIBRARY_HEADERS = ("algorithm", "chrono", "deque", "format", "fstream", "functional", "map", "memory", "set",
                   "span", "unordered_map", "variant", "vector", "gmock/gmock.h")
WORTH_PRECOMPILING = 5


def compilations(commands: str) -> dict[Path, list[str]]:
    """The flags that decide what a file means; the rest are for g++'s code generator."""
    found = {}
    for line in commands.replace("\\\n", " ").splitlines():
        if "g++" not in line:
            continue
        words = shlex.split(line)
        flags = [word for before, word in zip(["", *words], words)
                 if word.startswith(LANGUAGE_FLAGS + FLAGS_WITH_A_VALUE) or before in FLAGS_WITH_A_VALUE]
        for word in words:
            if word.endswith(".cpp") and Path(word).exists():
                found[Path(word).resolve().relative_to(Path.cwd())] = flags
    return found


def userspace_compilations() -> dict[Path, list[str]]:
    planned = subprocess.run(["make", "--dry-run", "--always-make", "--keep-going", "--old-file=module",
                              "PRECOMPILED=", *USERSPACE_TARGETS], stdout=subprocess.PIPE, text=True).stdout
    return compilations(planned)


def is_kernel_code(source: Path) -> bool:
    return source.parts[0] in ("drivers", "kunit")


def kernel_of(source: Path) -> str:
    """Only the debug kernel's bindings cover KUnit."""
    return "debug" if source.parts[0] == "kunit" else "6.12"


def kernel_flags(source: Path) -> list[str]:
    listed = paths.BUILD / "module" / kernels.find(kernel_of(source)).release / "compile_flags.txt"
    # That flag makes clang-tidy suspect every constexpr member. Kbuild rejects real static constructors.
    return [flag for flag in listed.read_text().split() if flag != "-fno-threadsafe-statics"]


def fingerprint(source: Path, flags: list[str]) -> str:
    rule = subprocess.run(["/usr/bin/g++", "-M", *flags, source], capture_output=True, text=True).stdout
    inputs = [source, *(Path(word) for word in rule.split()[1:] if word != "\\")]
    inputs += [config for folder in source.parents if (config := folder / ".clang-tidy").exists()]
    digest = hashlib.sha256(shlex.join(flags).encode())
    for file in inputs:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def precompile(flags: list[str], folder: Path) -> list[str]:
    """The options that spare clang-tidy half of its work: parsing the libraries' headers again."""
    header, compiled = folder / "libraries.hpp", folder / "libraries.pch"
    header.write_text("".join(f"#include <{name}>\n" for name in LIBRARY_HEADERS))
    subprocess.run(["clang++-22", *flags, "-w", "-fpch-instantiate-templates", header, "-o", compiled],
                   check=True)
    return ["-include-pch", str(compiled)]


def check_one(source: Path, mark: Path, flags: list[str]) -> str:
    result = subprocess.run(["clang-tidy-22", "--quiet", source, "--", *flags, "-w"],
                            capture_output=True, text=True)
    if result.returncode:
        return result.stdout or result.stderr
    mark.touch()
    return ""


def sees_bindings(flags: list[str]) -> bool:
    """Those must come before any header of the C library."""
    return any("drivers/infiniband/hw/ridge" in flag for flag in flags)


def check_alike(sources: list[Path], flags: list[str], pool: ThreadPoolExecutor) -> list[str]:
    marks = pool.map(lambda source: CLEAN / fingerprint(source, flags), sources)
    unchecked = {source: mark for source, mark in zip(sources, marks) if not mark.exists()}
    with tempfile.TemporaryDirectory() as folder:
        if len(unchecked) >= WORTH_PRECOMPILING and not sees_bindings(flags):
            flags = flags + precompile(flags, Path(folder))
        findings = pool.map(lambda source: check_one(source, unchecked[source], flags), unchecked)
        return list(filter(None, findings))


def check(sources: list[Path]) -> list[str]:
    if not sources:
        return []
    CLEAN.mkdir(exist_ok=True)
    flags = userspace_compilations()
    flags |= {source: kernel_flags(source) for source in filter(is_kernel_code, sources)}
    findings = [f"{source}: no build compiles this file" for source in sources if source not in flags]
    alike = defaultdict(list)
    for source in filter(flags.__contains__, sources):
        alike[tuple(flags[source])].append(source)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for common_flags, group in alike.items():
            findings += check_alike(group, list(common_flags), pool)
    return findings
