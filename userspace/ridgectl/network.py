# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The network that stands on a card, as iproute2 describes it.

A driver takes its interfaces with it. The kernel then deletes the VLANs and the like on them, with all their
addresses and routes. Bonds and bridges stay, but lose those members.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import managers
from .cards import Card
from .host import Host, read

Json = dict[str, Any]

ETHERNET, INFINIBAND = "ether", "infiniband"


def all_links(host: Host) -> dict[str, Json]:
    """By name, with their addresses."""
    return {link["ifname"]: link for link in host.listing("ip", "-j", "-d", "address", "show")}


def routes_of(host: Host, name: str) -> list[Json]:
    return [route | {"family": family} for family in ("-4", "-6")
            for route in host.listing("ip", "-j", family, "route", "show", "table", "all", "dev", name)]


def ports_of(card: Card) -> dict[tuple[str, str], str]:
    """The names of its own interfaces, by what outlasts a switch."""
    return {(read(link / "dev_port"), read(link / "type")): link.name for link in card.folder.glob("net/*")}


def details_of(link: Json, part: str = "info_data") -> Json:
    details: Json = link.get("linkinfo", {}).get(part, {})
    return details


def is_member_of(link: Json, kind: str) -> bool:
    return bool(link.get("linkinfo", {}).get("info_slave_kind") == kind)


def parent_of(link: Json) -> str | None:
    """A tunnel names its parent among its details."""
    parent: str | None = link.get("link") or details_of(link).get("link")
    return parent


def tunables_of(host: Host, name: str) -> dict[Path, str]:
    """Its files under /proc/sys."""
    folders = [host.root / "proc/sys/net" / family / "conf" / name for family in ("ipv4", "ipv6")]
    return {file: text for folder in folders for file in sorted(folder.glob("*")) if (text := read(file))}


def flow_control_of(host: Host, name: str) -> list[tuple[str, ...]]:
    """The commands that would set it as it is."""
    pause = re.findall(r"^([RT]X):\s+(on|off)$", host.run("ethtool", "-a", name).output, re.M)
    priorities = re.findall(r"\b\d:on\b", host.run("dcb", "pfc", "show", "dev", name, "prio-pfc").output)
    if priorities:
        return [("dcb", "pfc", "set", "dev", name, "prio-pfc", *priorities)]
    return [("ethtool", "-A", name, way.lower(), state) for way, state in pause]


def bridge_vlans_of(host: Host, name: str) -> list[Json]:
    ports = host.listing("bridge", "-j", "-compressvlans", "vlan", "show", "dev", name)
    return [vlan for port in ports for vlan in port.get("vlans", [])]


@dataclass
class Link:
    """One that goes with the driver."""

    name: str
    shown: Json
    routes: list[Json]
    tunables: dict[Path, str]
    flow_control: list[tuple[str, ...]]
    bridge_vlans: list[Json]
    manager: managers.Manager | None


@dataclass
class Network:
    ports: dict[tuple[str, str], str] = field(default_factory=dict)
    passing: list[Link] = field(default_factory=list)  # each after its parent
    staying: list[Json] = field(default_factory=list)  # what stands on those, and outlasts them


def describe(host: Host, shown: Json, is_port: bool) -> Link:
    name = shown["ifname"]
    has_pause = is_port and shown["link_type"] == ETHERNET
    has_lease = any(address["family"] == "inet" and "dynamic" in address for address in shown["addr_info"])
    return Link(name, shown, routes_of(host, name), tunables_of(host, name),
                flow_control_of(host, name) if has_pause else [],
                bridge_vlans_of(host, name) if is_member_of(shown, "bridge") else [],
                managers.of(host, name, shown["ifindex"], has_lease))


def of(host: Host, card: Card, with_ethernet: bool = True) -> Network:
    """Raises Unanswered if iproute2 does not say."""
    ports = ports_of(card)
    links = all_links(host) if ports else {}
    ports = {place: name for place, name in ports.items()
             if name in links and (with_ethernet or links[name]["link_type"] != ETHERNET)}

    # Each of these lists grows while it is walked.
    passing = sorted(ports.values())
    for name in passing:
        passing += [other for other, link in links.items()
                    if parent_of(link) == name and other not in passing]
    above = list(passing)
    for name in above:
        above += [other for other, link in links.items()
                  if (other == links[name].get("master") or parent_of(link) == name) and other not in above]
    return Network(ports, [describe(host, links[name], name in ports.values()) for name in passing],
                   [links[name] for name in above[len(passing):]])
