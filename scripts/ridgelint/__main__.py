# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs each check, and ends with a count of them."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from ridgelab import kernels

from . import structure, tidy
from .files import C, CXX, ending_in, is_shell, is_test, walk


def findings_of(*command: str | Path) -> list[str]:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return [result.stdout or f"{command[0]} failed"] if result.returncode else []


def run_on(files: list[Path], *command: str) -> list[str]:
    return findings_of(*command, *files) if files else []


def make(*arguments: str) -> list[str]:
    return findings_of("make", "-s", f"-j{os.cpu_count()}", *arguments)


def clang_tidy(files: list[Path]) -> list[str]:
    # The builds make the generated headers.
    sources, failures = ending_in(files, ".cpp"), []
    if any(source.is_relative_to("userspace/provider") for source in sources):
        failures += make("provider")
    if any(source.is_relative_to("userspace/tests/module") for source in sources):
        failures += make("module")
    for kernel in {tidy.kernel_of(source) for source in sources if tidy.is_kernel_code(source)}:
        failures += make("module", f"KDIR={kernels.find(kernel).headers}")
    return failures or tidy.check(sources)


def sparse(files: list[Path]) -> list[str]:
    return make("module", "C=2", "CF=-Wsparse-error") if ending_in(files, *C) else []


def main() -> int:
    everything = list(walk(Path(".")))
    files = [file for name in sys.argv[1:] for file in walk(Path(name))] or everything
    if absent := [str(file) for file in files if not file.exists()]:
        sys.exit(f"lint: not found, from the top of the repository: {' '.join(absent)}")
    python = ending_in(files, ".py")
    checks: dict[str, Callable[[], list[str]]] = {
        "licence tags": lambda: structure.missing_licence_tags(files),
        "direction of includes": lambda: structure.wrong_includes(files),
        "share of C++ in the module": lambda: structure.too_much_c(everything),
        "clang-format": lambda: run_on(ending_in(files, *C, *CXX), "clang-format", "--dry-run", "--Werror"),
        "shellcheck": lambda: run_on(list(filter(is_shell, files)), "shellcheck", "--external-sources"),
        "flake8": lambda: run_on(python, "flake8"),
        "mypy": lambda: run_on([file for file in python if not is_test(file)], "mypy"),
        "sparse": lambda: sparse(files),
        "clang-tidy": lambda: clang_tidy(files),
    }
    failed = 0
    for name, check in checks.items():
        findings = check()
        print(*findings, f"lint: {name}: {'FAILED' if findings else 'clean'}", sep="\n", flush=True)
        failed += bool(findings)
    print(f"{len(checks) - failed} passed, {failed} failed")
    return int(failed > 0)


sys.exit(main())
