# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Who would lose the card if its driver were unbound."""

import json
from pathlib import Path

from .cards import Card
from .host import Host, link_target, names_in, read

INTERFACE_IS_UP = 0x1


def of(host: Host, card: Card) -> list[str]:
    functions = ["its virtual functions"] if (card.folder / "virtfn0").exists() else []
    return [*processes(host, card), *interfaces(card), *kernel_connections(host, card), *functions]


def processes(host: Host, card: Card) -> list[str]:
    nodes = {f"/dev/infiniband/{name}" for kind in ("infiniband_verbs", "infiniband_mad")
             for name in names_in(card.folder / kind)}

    def holds_card(process: Path) -> bool:
        return any(link_target(process / "fd" / number) in nodes for number in names_in(process / "fd"))

    everyone = sorted((host.root / "proc").glob("[0-9]*")) if nodes else []
    return [f"{read(process / 'comm')} (process {process.name})" for process in filter(holds_card, everyone)]


def interfaces(card: Card) -> list[str]:
    return [f"{name} (an interface that is up)" for name in names_in(card.folder / "net")
            if int(read(card.folder / "net" / name / "flags") or "0", 16) & INTERFACE_IS_UP]


def kernel_connections(host: Host, card: Card) -> list[str]:
    """Storage protocols hold the card by nothing but their QPs."""
    if not card.device:
        return []
    try:
        qps = json.loads(host.run("rdma", "-j", "resource", "show", "qp", "link", card.device).output)
    except ValueError:
        return []
    owners = {qp.get("comm", "the kernel") for qp in qps if qp.get("type") == "RC" and "pid" not in qp}
    return [f"{owner} (a connection in the kernel)" for owner in sorted(owners - {"ib_ipoib"})]
