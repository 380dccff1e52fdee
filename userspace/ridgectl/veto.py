# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The ways to keep Ridge out of a boot without changing the list of cards."""

import re

from . import module
from .cards import RIDGE
from .host import Host, read

BLACKLISTS = ("modprobe.blacklist", "module_blacklist", "rd.driver.blacklist")
NO = re.compile("[0nf].*|off", re.I)


def on_command_line(host: Host) -> str | None:
    """The last ridge.disable counts, and anything but a plain no disables: this is the way back in."""
    disabling = None
    for word in read(host.root / "proc/cmdline").replace('"', "").split():
        name, _, value = word.replace("-", "_").partition("=")
        if name in BLACKLISTS and RIDGE in value.split(","):
            return word
        if name == "ridge.disable":
            disabling = None if NO.fullmatch(value) else word
    return disabling


def reason(host: Host) -> str | None:
    if word := on_command_line(host):
        return f"{word} is on the kernel's command line."
    return f"{RIDGE} is blacklisted in modprobe.d." if module.is_blacklisted(host) else None
