# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Which cards go to Ridge at boot. People edit the file, so a change touches only the card's own word."""

import contextlib
import re
from collections.abc import Iterator

from .cards import as_address, find_all
from .host import Host, replace

FILE = "etc/ridge/cards"
HEADING = "# The cards that go to Ridge at boot, by PCI address. See ridgectl(8)."


def lines_of(host: Host) -> list[str]:
    try:
        text = (host.root / FILE).read_text(encoding="utf-8-sig", errors="surrogateescape")
    except FileNotFoundError:
        return []
    return text.removesuffix("\n").split("\n") if text else []


def words(host: Host) -> Iterator[tuple[int, str]]:
    """Each with the number of its line."""
    for number, line in enumerate(lines_of(host), 1):
        yield from ((number, word) for word in line.partition("#")[0].split())


def load(host: Host) -> set[str]:
    return {address for _, word in words(host) if (address := as_address(word))}


def vacant(host: Host) -> list[str]:
    """The listed addresses that hold no card, as after a move to another slot."""
    return sorted(load(host) - {card.address for card in find_all(host)})


def mistakes(host: Host) -> list[str]:
    if is_wide_text(host):
        return [f"/{FILE}, line 1: the file is not plain text. Save it as UTF-8, not UTF-16."]
    first_of_line = dict(reversed([(number, word) for number, word in words(host) if not as_address(word)]))
    return [f"/{FILE}, line {number}: {word[:40]!a} is not a PCI address such as 0000:03:00.0."
            for number, word in sorted(first_of_line.items())]


def is_wide_text(host: Host) -> bool:
    return any("\0" in line for line in lines_of(host))


def without(line: str, struck: set[str]) -> str:
    listing, mark, comment = line.partition("#")
    return re.sub(r"(\S+)\s*", lambda found: "" if as_address(found[1]) in struck else found[0],
                  listing) + mark + comment


def save(host: Host, addresses: set[str]) -> None:
    listed = load(host)
    if addresses == listed:
        return
    edits = [(line, without(line, listed - addresses)) for line in lines_of(host) or [HEADING]]
    lines = [new for old, new in edits if new == old or new.strip()] + sorted(addresses - listed)
    if lines in ([], [HEADING]):
        delete(host)
    else:
        replace(host.root / FILE, lines)


def delete(host: Host) -> None:
    file = host.root / FILE
    file.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        file.parent.rmdir()
