# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Records the module's tracepoints, in a buffer of its own so that other tracing is not disturbed."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .cards import RIDGE, Card
from .host import Host, read

BUFFER_KIB = 2048  # for each CPU


def of_probe(host: Host, card: Card) -> Path:
    return host.runtime / f"probe-{card.address}.trace"


def start(host: Host, instance: Path) -> None:
    tracefs = instance.parents[1]
    if not instance.parent.exists():
        host.run("mount", "-t", "tracefs", "tracefs", str(tracefs))
    instance.mkdir(exist_ok=True)
    host.control(instance / "buffer_size_kb", str(BUFFER_KIB))
    host.control(instance / "events" / RIDGE / "enable", "1")


@contextlib.contextmanager
def recorded(host: Host, into: Path) -> Iterator[None]:
    """The work goes ahead even where the kernel cannot trace."""
    instance = host.root / f"sys/kernel/tracing/instances/ridgectl-{os.getpid()}"
    trouble = ""
    try:
        start(host, instance)
    except OSError as error:
        trouble = f"not recorded: {error}"
    try:
        yield
    finally:
        text = trouble or read(instance / "trace")
        with contextlib.suppress(OSError):
            instance.rmdir()
        into.touch(0o600)  # it holds bus addresses and memory keys
        into.write_text(text + "\n")
