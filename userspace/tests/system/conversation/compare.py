# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The differences between two records, and the manual's list of those that have a reason."""

import collections
import difflib
import re
from dataclasses import dataclass

from .record import UNORDERED, Message

ONLY_STOCK, ONLY_RIDGE, ORDER = "only stock", "only Ridge", "order"


@dataclass
class Difference:
    message: Message
    field: str | int
    stock: object = None
    ridge: object = None

    def __str__(self):
        message = self.message
        head = f"{message.step}: {message.name} {message.subject}"
        if isinstance(self.field, int):
            return f"{head}: {self.field:#04x} is {self.stock:08x} in stock, {self.ridge:08x} in Ridge"
        if self.field in (ONLY_STOCK, ONLY_RIDGE, ORDER):
            return f"{head}: {self.field}"
        return f"{head}: {self.field} is {self.stock} in stock, {self.ridge} in Ridge"


def label(message):
    return message.step, message.name, message.subject


def streams(record):
    grouped = collections.defaultdict(list)
    for message in record.messages:
        grouped[message.stream].append(message)
    distinct = {repr(message): message for message in grouped[UNORDERED]}
    grouped[UNORDERED] = [distinct[text] for text in sorted(distinct)]
    return grouped


def field_differences(stock, ridge):
    for key in stock.fields | ridge.fields:
        values = stock.fields.get(key, 0), ridge.fields.get(key, 0)
        if values[0] != values[1]:
            yield Difference(stock, key, *values)


def stream_differences(stock, ridge):
    matcher = difflib.SequenceMatcher(None, list(map(label, stock)), list(map(label, ridge)), autojunk=False)
    only_stock, only_ridge = [], []
    for verdict, stock_from, stock_to, ridge_from, ridge_to in matcher.get_opcodes():
        if verdict == "equal":
            for pair in zip(stock[stock_from:stock_to], ridge[ridge_from:ridge_to]):
                yield from field_differences(*pair)
        else:
            only_stock += stock[stock_from:stock_to]
            only_ridge += ridge[ridge_from:ridge_to]
    for message in only_stock:
        if moved := next((other for other in only_ridge if label(other) == label(message)), None):
            only_ridge.remove(moved)
            yield Difference(message, ORDER)
            yield from field_differences(message, moved)
        else:
            yield Difference(message, ONLY_STOCK)
    yield from (Difference(message, ONLY_RIDGE) for message in only_ridge)


def differences(stock_record, ridge_record):
    stock, ridge = streams(stock_record), streams(ridge_record)
    return [found for name in stock | ridge for found in stream_differences(stock[name], ridge[name])]


@dataclass(frozen=True)
class Allowance:
    """A row of the manual's table: chips, steps, messages, difference, reason."""

    families: tuple
    steps: tuple
    names: tuple
    field: str

    def covers(self, family, difference):
        message = difference.message
        title = f"{message.name} {message.subject}"
        is_named = any(re.match(rf"{re.escape(name)}(?!\w)", title) for name in self.names)
        if family not in self.families or not {"every", message.step} & set(self.steps) or not is_named:
            return False
        if bits := re.fullmatch(r"(0x\w+) bits (\d+):(\d+)", self.field):
            mask = (2 << int(bits[2])) - (1 << int(bits[3]))
            return difference.field == int(bits[1], 16) and not (difference.stock ^ difference.ridge) & ~mask
        return difference.field == self.field


def allowances(manual):
    families = {"ConnectX": ("connectx",), "Arbel": ("arbel",), "Tavor": ("tavor",),
                "InfiniHost": ("arbel", "tavor"), "All": ("connectx", "arbel", "tavor"),
                "Ethernet": ("ethernet",), "RoCE": ("roce",)}
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in manual.splitlines()]
    return [Allowance(families[chips], tuple(steps.split(", ")), tuple(re.findall("`(.+?)`", names)), field)
            for chips, steps, names, fields, reason in (row for row in rows if len(row) == 5)
            if chips in families and reason for field in fields.split(", ")]
