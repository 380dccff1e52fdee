# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a card's network could reach before a switch, and must reach after it."""

from dataclasses import dataclass

from . import network
from .cards import Card
from .host import Host, read
from .network import INFINIBAND, Network

# A bridge that runs the spanning tree protocol forwards only after 30 s.
SECONDS_TO_COME_BACK = 90
MOST_GATEWAYS = 8
IS_SUBNET_MANAGER = 0x2


@dataclass
class Reach:
    links: list[str]
    gateways: list[tuple[str, str]]  # each with its link


def answers(host: Host, gateway: str, link: str) -> bool:
    return host.run("ping", "-n", "-c", "1", "-w", "2", "-I", link, gateway).status == 0


def is_up(host: Host, link: str) -> bool:
    return read(host.root / "sys/class/net" / link / "operstate") == "up"


def of(host: Host, card: Card, before: Network) -> Reach:
    """A subnet manager on this card ends with the switch, so IPoIB then waits for its owner."""
    masks = [read(file) for file in card.folder.glob("infiniband/*/ports/*/cap_mask")]
    manages_subnet = any(int(mask or "0", 16) & IS_SUBNET_MANAGER for mask in masks)
    links = [shown["ifname"] for shown in [link.shown for link in before.passing] + before.staying
             if is_up(host, shown["ifname"]) and not (manages_subnet and shown["link_type"] == INFINIBAND)]
    gateways = dict.fromkeys((route["gateway"], link) for link in links
                             for route in network.routes_of(host, link) if "gateway" in route)
    return Reach(links, [gateway for gateway in list(gateways)[:MOST_GATEWAYS] if answers(host, *gateway)])


def loss(host: Host, before: Reach) -> str | None:
    """Waits for it to pass."""
    def first_loss() -> str | None:
        for link in before.links:
            if not is_up(host, link):
                return f"{link} has no link"
        return next((f"the gateway {gateway} does not answer" for gateway, link in before.gateways
                     if not answers(host, gateway, link)), None)

    return None if host.wait_until(lambda: not first_loss(), SECONDS_TO_COME_BACK) else first_loss()
