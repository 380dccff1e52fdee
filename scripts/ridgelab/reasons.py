# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Tells a program's author why a verb or a work request failed, from the model's log and the consoles."""

import re
from pathlib import Path

from .common import say

MOST_SHOWN = 20
MODEL_REASON = re.compile(r"WHY: \S+ card (\d+) \S+ (.*)")
MODULE_REASON = re.compile(r"ib_ridge.*?: refused: (.*)")


class GrowingLog:
    def __init__(self, path: Path) -> None:
        self.path, self.position = path, 0

    def new_lines(self) -> list[str]:
        with self.path.open("rb") as file:
            file.seek(self.position)
            whole, newline, _ = file.read().rpartition(b"\n")
        self.position += len(whole + newline)
        return whole.decode(errors="replace").splitlines()


class Reasons:
    """A run shows each reason once, and only the first few. A shell shows them all, as its user retries."""

    def __init__(self, model_log: Path, consoles: list[Path], cards_per_guest: int, shows_all: bool) -> None:
        self.model_log, self.consoles = GrowingLog(model_log), list(map(GrowingLog, consoles))
        self.cards_per_guest, self.shows_all = cards_per_guest, shows_all
        self.shown: set[str] = set()

    def pump(self) -> None:
        for match in filter(None, map(MODEL_REASON.match, self.model_log.new_lines())):
            self.show(int(match[1]) // self.cards_per_guest, match[2])
        for guest, console in enumerate(self.consoles):
            for match in filter(None, map(MODULE_REASON.search, console.new_lines())):
                self.show(guest, f"the driver refuses: {match[1]}")

    def show(self, guest: int, reason: str) -> None:
        line = f"guest {guest}: {reason}" if len(self.consoles) > 1 else reason
        if self.shows_all:
            say(line)
        elif line not in self.shown and len(self.shown) <= MOST_SHOWN:
            self.shown.add(line)
            say(line if len(self.shown) <= MOST_SHOWN else "more reasons are in the logs (see --artifacts)")
