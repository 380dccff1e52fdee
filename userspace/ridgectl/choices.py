# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Which cards go to Ridge at boot."""

import contextlib

from .host import Host, read, replace

FILE = "etc/ridge/cards"
HEADING = "# The cards that go to Ridge at boot, by PCI address. See ridgectl(8)."
KERNEL_SWITCH = "ridge.disable"


def load(host: Host) -> set[str]:
    return {word for line in read(host.root / FILE).splitlines() for word in line.partition("#")[0].split()}


def save(host: Host, addresses: set[str]) -> None:
    file = host.root / FILE
    if not addresses:
        file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            file.parent.rmdir()
    elif addresses != load(host):
        replace(file, [HEADING, *sorted(addresses)])


def are_overruled(host: Host) -> bool:
    return bool({KERNEL_SWITCH, f"{KERNEL_SWITCH}=1"} & set(read(host.root / "proc/cmdline").split()))
