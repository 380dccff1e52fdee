# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Progress, failures and the small chores that every part of the lab shares."""

import contextlib
import fcntl
import itertools
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

LAB_FAILED = 125
LINES_AFTER_FAILURE = 20
SECONDS_BETWEEN_LOG_LINES = 60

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


def last_lines(log: Path, count: int) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 200 * count, 0))
        return [line for line in file.read().decode(errors="replace").splitlines() if line.strip()][-count:]


def show_progress(log: Path, seconds: int) -> None:
    """A terminal gets one line that keeps changing, and anything else a line each minute."""
    line = f"lab:   {seconds} s: {' '.join(''.join(last_lines(log, 1)).split())}"
    if sys.stderr.isatty():
        print(f"\r{line[:shutil.get_terminal_size().columns - 1]}\033[K", end="", file=sys.stderr, flush=True)
    elif seconds % SECONDS_BETWEEN_LOG_LINES == 0:
        print(line, file=sys.stderr, flush=True)


def call_quietly(command: Command, doing: str, log: Path) -> None:
    """Runs a long, talkative command with its output added to a log, whose end is shown if it fails."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output, subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output,
                                                    stderr=output) as process:
        try:
            for seconds in itertools.count(1):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                    break
                show_progress(log, seconds)
        finally:
            process.terminate()
            print("\r\033[K" * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
    if process.returncode:
        print(*last_lines(log, LINES_AFTER_FAILURE), sep="\n", file=sys.stderr)
        raise LabError(f"could not {doing}; the whole log is {log}")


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
