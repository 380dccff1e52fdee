# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How a command ends."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    NO_CARD = 3
    IN_USE = 4
    NOT_READY = 5
    NOT_ROOT = 6


class Failure(Exception):
    def __init__(self, code: Exit, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Outcome:
    """The same facts twice: as data for --json, and as lines for people."""

    data: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    code: Exit = Exit.OK

    def fail(self, failure: Failure) -> None:
        self.errors.append(str(failure))
        self.code = self.code or failure.code
