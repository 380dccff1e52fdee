# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Records the module's tracepoints, in a buffer of its own so that other tracing is not disturbed."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .cards import RIDGE, Card
from .host import Host, read

BUFFER_KIB = 2048  # for each CPU
SUCCESS = "ok"
MESSAGE = re.compile(
    r"ridge_(?P<kind>command|answer|event): (?P<card>\S+) "
    r"(?:(?P<command>[^.]+)\.(?P<modifier>\d+) subject=(?P<subject>\w+) immediate=\w+|type=\w+ object=\w+)"
    r"(?: \((?P<status>.*)\))? ?(?P<bytes>[0-9a-f]*)")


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


def answers(trace: str, card: Card) -> list[dict[str, Any]]:
    """The mailboxes that the card filled."""
    return [{"command": found["command"], "modifier": int(found["modifier"]),
             "subject": int(found["subject"], 0), "mailbox": found["bytes"]}
            for found in MESSAGE.finditer(trace)
            if found["card"] == card.address and found["status"] == SUCCESS and found["bytes"]]
