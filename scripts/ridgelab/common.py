# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Progress, failures and the small chores that every part of the lab shares."""

import contextlib
import fcntl
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

LAB_FAILED = 125

Command = Sequence[str | Path]


class LabError(Exception):
    """The lab could not do its work, or saw something that fails the run."""


def say(message: str) -> None:
    """Standard output belongs to the user's command, so the lab speaks on standard error."""
    print(f"lab: {message}", file=sys.stderr, flush=True)


def call(command: Command, doing: str) -> None:
    """Runs a command with its output shown as progress."""
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        raise LabError(f"could not {doing}")


def output_of(command: Command) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise LabError(f"failed: {shlex.join(map(str, command))}")
    return result.stdout


def read_or_empty(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""


@contextlib.contextmanager
def exclusive(lock: Path, doing: str) -> Iterator[None]:
    """Keeps other labs out. The kernel drops the lock when its holder dies, so none goes stale."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another lab to {doing}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
