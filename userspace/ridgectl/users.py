# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Who would lose the card if its driver were unbound.

No one place lists them. /proc has the open device nodes, sysfs has the interfaces of one network namespace,
and the RDMA core has the QPs and contexts of all namespaces. A source that cannot be read counts as a user.
"""

import os
import re
from pathlib import Path
from typing import Any

from .cards import Card
from .host import Host, Unanswered, names_in, read

INTERFACE_IS_UP = 0x1
INFINIBAND_INTERFACE = "32"
MANAGEMENT_QPS = ("SMI", "GSI")
IPOIB = "ib_ipoib"

Resources = list[dict[str, Any]]


def of(host: Host, card: Card) -> list[str]:
    """Raises Unanswered if there may be users that cannot be seen, and none that can."""
    found = of_interfaces(host, card)
    pids = set()
    try:
        pids = holders_of_nodes(host, card)
        qps = resources(host, card, "qp", "link")
        pids |= {entry["pid"] for entry in qps + resources(host, card, "ctx", "dev") if "pid" in entry}
        found += kernel_connections(qps) + other_namespaces(host, card, qps)
    except Unanswered:
        if not found and not pids:
            raise
    return [f"{read(host.root / f'proc/{pid}/comm')} (process {pid})" for pid in sorted(pids)] + found


def of_interfaces(host: Host, card: Card) -> list[str]:
    folders = interfaces(host, card)
    return [*(f"{folder.name} (an interface that is up)" for folder in folders if is_up(folder)),
            *(f"{upper} (which stands on {folder.name})"
              for folder in folders for upper in uppers_of(folder))]


def resources(host: Host, card: Card, kind: str, selector: str) -> Resources:
    return host.ask("rdma", "-j", "resource", "show", kind, selector, card.device) if card.device else []


def holders_of_nodes(host: Host, card: Card) -> set[int]:
    """By device number, since a chroot or a container has the nodes under other names."""
    numbers = [re.fullmatch(r"(\d+):(\d+)", read(file)) for file in card.folder.glob("infiniband_*/*/dev")]
    nodes = {os.makedev(int(number[1]), int(number[2])) for number in numbers if number}
    if not nodes:
        return set()
    if not (pids := [int(name) for name in names_in(host.root / "proc") if name.isdecimal()]):
        raise Unanswered("/proc lists no processes")
    return {pid for pid in pids if nodes & open_devices(host, pid)}


def open_devices(host: Host, pid: int) -> set[int | None]:
    """A process whose first thread has ended shows its files only under the other threads."""
    threads = host.root / f"proc/{pid}/task"
    for thread in names_in(threads):
        try:
            if files := list((threads / thread / "fd").iterdir()):
                return {host.character_device(file) for file in files}
        except (FileNotFoundError, ProcessLookupError):
            continue
        except OSError as error:
            raise Unanswered(f"the files of process {pid} cannot be listed: {error.strerror}") from error
    return set()


def interfaces(host: Host, card: Card) -> list[Path]:
    """Those of this namespace. An IPoIB child is not under the card, and can be up without its parent."""
    own = sorted(card.folder.glob("net/*"))
    parents = {read(folder / "ifindex") for folder in own if is_infiniband(folder)}
    return own + [folder for folder in sorted(host.root.glob("sys/devices/virtual/net/*"))
                  if is_infiniband(folder) and read(folder / "iflink") in parents]


def uppers_of(interface: Path) -> list[str]:
    """Its bridge, bond, VLANs and the like. Up or down, they would lose it."""
    return sorted(link.name.removeprefix("upper_") for link in interface.glob("upper_*"))


def is_infiniband(interface: Path) -> bool:
    return read(interface / "type") == INFINIBAND_INTERFACE


def is_up(interface: Path) -> bool:
    return bool(int(read(interface / "flags") or "0", 16) & INTERFACE_IS_UP)


def other_namespaces(host: Host, card: Card, qps: Resources) -> list[str]:
    """Up or down, what was handed to a container would not return to it. Each IPoIB link has one UD QP."""
    links = sum(qp.get("comm") == IPOIB and qp.get("type") == "UD" for qp in qps)
    links_here = sum(map(is_infiniband, interfaces(host, card)))
    is_away = {"an interface": links > links_here or host.hides_entries(card.folder / "net"),
               "its RDMA device": host.hides_entries(card.folder / "infiniband")}
    return [f"another network namespace (it has {what})" for what, away in is_away.items() if away]


def kernel_connections(qps: Resources) -> list[str]:
    """Storage protocols hold the card by nothing but their QPs."""
    owners = {qp.get("comm", "the kernel") for qp in qps
              if "type" in qp and qp["type"] not in MANAGEMENT_QPS and "pid" not in qp}
    return [f"{owner} (a connection in the kernel)" for owner in sorted(owners - {IPOIB})]
