# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How an Ethernet port stands for RoCE."""

import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path

from .cards import Card
from .host import Host, read

MTUS = (4096, 2048, 1024, 512, 256)
HEADERS = 96


@dataclass
class Roce:
    port: int
    versions: list[int]
    addresses: list[str]  # all but the link-local ones
    mtu: int
    has_flow_control: bool | None  # None if neither ethtool nor dcb says
    unanswered: int  # requests that ran out of retries


def gids_of(port: Path) -> list[tuple[int, ipaddress.IPv6Address]]:
    """Each with its version. An entry that is free has no type."""
    types = {file.name: read(file) for file in port.glob("gid_attrs/types/*")}
    return [(2 if kind.endswith("v2") else 1, ipaddress.IPv6Address(read(port / "gids" / index) or "::"))
            for index, kind in types.items() if kind]


def has_flow_control(host: Host, interface: str) -> bool | None:
    pause = host.run("ethtool", "--show-pause", interface).output
    priorities = host.run("dcb", "pfc", "show", "dev", interface).output
    states = [re.findall(r"^RX:\s+(on|off)", pause, re.M), re.findall(r"\b\d:(on|off)", priorities)]
    if any("on" in found for found in states):
        return True
    return False if all(states) else None


def of(host: Host, card: Card) -> list[Roce]:
    """A card without RoCE has none, and neither has the second port of a bond."""
    found = []
    for interface in card.interfaces:
        port = card.folder / "infiniband" / (card.device or "") / "ports" / str(interface.port)
        if not (gids := gids_of(port)):
            continue
        room = int(read(card.folder / "net" / interface.name / "mtu") or "0") - HEADERS
        addresses = {str(gid.ipv4_mapped or gid) for _, gid in gids if not gid.is_link_local}
        found.append(Roce(interface.port, sorted({version for version, _ in gids}), sorted(addresses),
                          next((mtu for mtu in MTUS if mtu <= room), MTUS[-1]),
                          has_flow_control(host, interface.name),
                          int(read(port / "hw_counters/sq_num_tree") or "0")))
    return found


def in_words(roce: Roce) -> str:
    return f"RoCE {' and '.join(f'v{version}' for version in roce.versions)}, MTU {roce.mtu}"
