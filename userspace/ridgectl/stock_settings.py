# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the owner set up for the stock driver, and that has no effect under Ridge."""

import re
from pathlib import Path

from .cards import RIDGE, Card
from .host import Host, read

RULES = ("etc/udev/rules.d/*.rules", "etc/systemd/network/*.link", "etc/systemd/network/*.network")


def options(host: Host, card: Card) -> list[str]:
    """modprobe has them from modprobe.d and from the kernel's command line."""
    plan = host.run("modprobe", "--show-depends", "--all", card.stock_module, RIDGE).output
    given = {Path(file).name.partition(".")[0]: words.split()
             for file, words in re.findall(r"^insmod (\S+)(.*)", plan, re.M)}
    return [f"{module} {option}" for module in dict.fromkeys((card.stock_driver, card.stock_module))
            for option in given.get(module, []) if option not in given.get(RIDGE, [])]


def rules(host: Host, card: Card) -> list[str]:
    match = re.compile(rf"^[^#\n]*\bDrivers?==?[^,\n]*{card.stock_driver.removesuffix('_core')}", re.I | re.M)
    return [f"/{file.relative_to(host.root)}" for pattern in RULES for file in sorted(host.root.glob(pattern))
            if match.search(read(file))]


def without_effect(host: Host, card: Card) -> list[str]:
    if not card.is_known:
        return []
    return [*(f"the option {option}" for option in options(host, card)),
            *(f"the driver's name in {file}" for file in rules(host, card))]
