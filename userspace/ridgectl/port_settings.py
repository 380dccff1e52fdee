# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the owner wrote to the ports' files in sysfs. A driver forgets it when it lets go of the card."""

import contextlib
import json
from pathlib import Path

from .cards import Card
from .host import Host, read


def memory_of(host: Host, card: Card) -> Path:
    return host.runtime / f"ports-{card.address}"


def current(card: Card) -> dict[str, str]:
    """The types come first, since only an InfiniBand port has an MTU here."""
    types = {file.name: read(file) for file in sorted(card.folder.glob("mlx4_port[12]"))}
    mtus = {f"{name}_mtu": read(card.folder / f"{name}_mtu") for name in types if "ib" in types[name]}
    return {name: text.split()[0] for name, text in (types | mtus).items() if text}  # as in "auto (ib)"


def named_types(card: Card) -> dict[str, str]:
    """Those that are not left to sensing."""
    return {file.name: text for file in sorted(card.folder.glob("mlx4_port[12]"))
            if (text := read(file)) in ("ib", "eth")}


def name_types(host: Host, card: Card, types: dict[str, str]) -> None:
    """Ridge restarts the card for each that changes."""
    for name, value in types.items():
        if read(card.folder / name) not in ("", value):
            host.control(card.folder / name, value)


def remember_types(host: Host, card: Card) -> None:
    """Those that were named under Ridge go back to the stock driver too."""
    settings = json.loads(read(memory_of(host, card)) or "{}") | named_types(card)
    settings = {name: value for name, value in settings.items()
                if not name.endswith("_mtu") or settings.get(name.removesuffix("_mtu")) != "eth"}
    if settings:
        memory_of(host, card).write_text(json.dumps(settings))


def remember(host: Host, card: Card) -> None:
    if settings := current(card):
        memory_of(host, card).write_text(json.dumps(settings))


def restore(host: Host, card: Card) -> list[str]:
    """Returns a line for each setting that mlx4_core did not take back."""
    if card.driver != card.stock_driver:
        return []
    wanted = json.loads(read(memory_of(host, card)) or "{}")
    memory_of(host, card).unlink(missing_ok=True)
    for name, value in wanted.items():
        if current(card).get(name) != value:
            # Where both ports must have one type, the first write fails and the second changes both.
            with contextlib.suppress(OSError):
                host.control(card.folder / name, value)
    return [f"{name} of {card.address} was '{value}', and mlx4_core does not take that back."
            for name, value in wanted.items() if current(card).get(name) != value]
