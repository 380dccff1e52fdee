# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The program that has configured an interface. It should configure the next one, and renew its lease."""

import re
from dataclasses import dataclass

from .host import Host, read


@dataclass
class Manager:
    calls: list[tuple[str, ...]]  # none if it notices a new interface by itself


def of(host: Host, name: str, index: int, has_lease: bool) -> Manager | None:
    """Ask while the old interface is there."""
    if re.search("^ADMIN_STATE=configur", read(host.root / f"run/systemd/netif/links/{index}"), re.M):
        return Manager([])
    device = read(host.root / f"run/NetworkManager/devices/{index}")
    if "managed=true" in device and (profile := re.search(r"^connection-uuid=(\S+)", device, re.M)):
        return Manager([("nmcli", "--wait", "0", "connection", "up", "uuid", profile[1])])
    # ifupdown's DHCP client is tied to the old interface. All else that it did is in the kernel's state.
    if has_lease and host.run("ifquery", name).status == 0:
        return Manager([("ifdown", "--force", name), ("ifup", name)])
    return None
