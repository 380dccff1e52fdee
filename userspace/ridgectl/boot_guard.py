# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""If a boot with Ridge does not finish, the next one is on the stock driver.

A mark is made before the module is loaded, and ridge-booted.service takes it away. It lies in /etc, since
/var may not be mounted that early. A read-only root goes unguarded.
"""

import contextlib
import os
from pathlib import Path

from .host import Host, replace

UNFINISHED = "the last boot with Ridge did not finish. The next boot tries Ridge again."


def mark_of(host: Host) -> Path:
    return host.root / "etc/ridge/unfinished-boot"


def arm(host: Host) -> None:
    with contextlib.suppress(OSError):
        replace(mark_of(host), ["A boot with Ridge has begun. See ridgectl(8)."])
        folder = os.open(mark_of(host).parent, os.O_RDONLY)
        os.fsync(folder)  # a panic may come before the next write-back
        os.close(folder)


def disarm(host: Host) -> None:
    if mark_of(host).exists():
        mark_of(host).unlink()
