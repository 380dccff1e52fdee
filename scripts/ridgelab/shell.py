# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`lab shell`: guest 0's third serial port is the user's terminal."""

import contextlib
import os
import shutil
import sys
import termios
from collections.abc import Iterator
from pathlib import Path

from .common import LabError

# Ctrl-C goes to the guest, and not to QEMU.
TERMINAL_ARGUMENTS = ["-chardev", "stdio,id=terminal,signal=off", "-serial", "chardev:terminal"]
SCRIPT = """
    [ "$LAB_GUEST" = 0 ] || exit 0
    exec <>/dev/ttyS2 >&0 2>&0
    stty columns "$1" rows "$2"
    TERM=$3 exec bash"""


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise LabError("shell needs a terminal; `scripts/lab run -- COMMAND` runs without one")


def console_arguments(console: Path) -> list[str]:
    escaped = str(console).replace(",", ",,")
    return ["-chardev", f"file,id=console,append=on,path={escaped}", "-serial", "chardev:console"]


def command() -> list[str]:
    size = shutil.get_terminal_size()
    return ["sh", "-c", SCRIPT, "sh", str(size.columns), str(size.lines), os.environ.get("TERM", "dumb")]


@contextlib.contextmanager
def terminal_restored() -> Iterator[None]:
    """QEMU makes the terminal raw and non-blocking, and is killed before it can undo that."""
    settings = termios.tcgetattr(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)
        for stream in (sys.stdin, sys.stdout):
            os.set_blocking(stream.fileno(), True)
