# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The machine: its files, its programs and its libibverbs. Tests put a fake in its place."""

import ctypes
import json
import os
import shutil
import stat
import struct
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import verbs

NOT_FOUND, TIMED_OUT = 127, 124
PATIENCE = 60  # seconds, for a program that only asks the kernel

LIBC = ctypes.CDLL(None)
AT_FDCWD, AT_STATX_DONT_SYNC, STATX_TYPE = -100, 0x4000, 0x1
STATX = struct.Struct("=28xH98xII120x")  # stx_mode, stx_rdev_major and stx_rdev_minor


class Unanswered(Exception):
    """The machine would not say."""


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
    file = file.resolve()
    if not file.parent.exists():
        file.parent.mkdir()
        file.parent.chmod(0o755)
    draft = file.with_name(f".{file.name}.new")
    with draft.open("w", encoding="utf-8", errors="surrogateescape") as stream:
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

    def character_device(self, file: Path) -> int | None:
        """Its number, if it is one. os.stat would wait for ever on a file whose NFS server has gone."""
        found = ctypes.create_string_buffer(STATX.size)
        if LIBC.statx(AT_FDCWD, bytes(file), AT_STATX_DONT_SYNC, STATX_TYPE, found):
            return None
        mode, major, minor = STATX.unpack(found.raw)
        return os.makedev(major, minor) if stat.S_ISCHR(mode) else None

    def hides_entries(self, folder: Path) -> bool:
        """sysfs lists the devices of one network namespace, but a folder's link count has those of all."""
        return folder.exists() and folder.stat().st_nlink - 2 > len(names_in(folder))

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
        except OSError as error:
            return Ran(NOT_FOUND, f"{command[0]} cannot be run: {error.strerror}")
        except subprocess.TimeoutExpired as late:
            so_far = (late.stdout or b"").decode(errors="replace")
            return Ran(TIMED_OUT, f"{so_far}{command[0]} did not finish in {timeout} s")
        return Ran(done.returncode, done.stdout.decode(errors="replace").strip())

    def parse(self, command: tuple[str, ...], **options: Any) -> Any:
        ran = self.run(*command, timeout=PATIENCE)
        if ran.status:
            raise Unanswered(ran.output or f"{command[0]} ended with status {ran.status}")
        try:
            return json.loads(ran.output, **options)
        except ValueError:
            raise Unanswered(f"{command[0]} answered {ran.output[:80]!r}") from None

    def ask(self, *command: str) -> list[dict[str, Any]]:
        """Each JSON object in a program's output, at any depth: iproute2's releases nest them differently."""
        objects: list[dict[str, Any]] = []
        self.parse(command, object_hook=objects.append)
        return objects

    def listing(self, *command: str) -> list[dict[str, Any]]:
        return list(filter(None, self.parse(command)))

    def wait_until(self, is_so: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not is_so():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.5)
        return True

    def wait_for_udev(self) -> None:
        """It renames the devices, and loads IPoIB."""
        if (self.root / "run/udev/control").exists():
            self.run("udevadm", "settle", "--timeout=60")

    def libibverbs(self) -> str | None:
        return verbs.library_file()

    def providers(self) -> dict[str, str]:
        return verbs.providers()

    def limits(self, device: str) -> tuple[verbs.Limits, dict[int, verbs.Limits]]:
        return verbs.limits(device)
