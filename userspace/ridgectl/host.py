# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The machine: its files, its programs and its libibverbs. Tests put a fake in its place."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import verbs

NOT_FOUND, TIMED_OUT = 127, 124


@dataclass
class Ran:
    status: int
    output: str


def read(file: Path) -> str:
    """Empty if it cannot be read: sysfs files come and go, and some refuse ordinary users."""
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def link_target(link: Path) -> str:
    try:
        return os.readlink(link)
    except OSError:
        return ""


def replace(file: Path, lines: list[str]) -> None:
    """A crash leaves the old text or the new."""
    if not file.parent.exists():
        file.parent.mkdir()
        file.parent.chmod(0o755)
    draft = file.with_name(f".{file.name}.new")
    with draft.open("w") as stream:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()
        os.fsync(stream.fileno())
    draft.chmod(file.stat().st_mode if file.exists() else 0o644)
    draft.replace(file)


class Host:
    def __init__(self, root: Path = Path("/"), home: Path = Path(__file__).resolve().parents[1]) -> None:
        self.root = root
        self.home = home  # holds ridgectl, its helpers and the provider
        self.runtime = root / "run/ridge"

    def is_root(self) -> bool:
        return os.geteuid() == 0

    def kernel_release(self) -> str:
        return read(self.root / "proc/sys/kernel/osrelease")

    def control(self, file: Path, text: str) -> None:
        """Writes to one of the kernel's files, which answers with an errno."""
        descriptor = os.open(file, os.O_WRONLY)
        try:
            os.write(descriptor, f"{text}\n".encode())
        finally:
            os.close(descriptor)

    def helper(self, name: str) -> str | None:
        """One of Ridge's own programs, installed or in a checkout."""
        folders = [self.home, self.home.parent / "packaging", self.home.parent / "build/bin"]
        return shutil.which(name, path=os.pathsep.join([*map(str, folders), *os.get_exec_path()]))

    def run(self, *command: str, timeout: float | None = None) -> Ran:
        path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=timeout,
                                  stderr=subprocess.STDOUT, env={**os.environ, "PATH": path, "LC_ALL": "C"})
        except FileNotFoundError:
            return Ran(NOT_FOUND, f"{command[0]} is not installed")
        except subprocess.TimeoutExpired as late:
            so_far = (late.stdout or b"").decode(errors="replace")
            return Ran(TIMED_OUT, f"{so_far}{command[0]} did not finish in {timeout} s")
        return Ran(done.returncode, done.stdout.decode(errors="replace").strip())

    def libibverbs(self) -> str | None:
        return verbs.library_file()

    def providers(self) -> dict[str, str]:
        return verbs.providers()
