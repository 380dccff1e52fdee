# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The usual troubles, each with its cure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from . import choices, module, provider, switch
from .cards import RIDGE, Card
from .host import Host, read

MIB = 1 << 20
ENOUGH_LOCKED_MEMORY = 256 * MIB


@dataclass
class Trouble:
    kind: str
    problem: str
    cure: str
    card: str | None = None


def of_host(host: Host, is_built: bool) -> Iterator[Trouble]:
    if not module.is_loaded(host):
        if not is_built:
            yield Trouble("module-missing", f"Ridge's module is not built for Linux {host.kernel_release()}.",
                          module.how_to_build(host))
        elif module.lacks_trusted_signature(host):
            yield Trouble("secure-boot", "Secure Boot refuses Ridge's module: no trusted key has signed it.",
                          module.ENROL_A_KEY)

    built_for, release = provider.built_for(host), provider.rdma_core_release(host)
    if built_for and release not in built_for:
        yield Trouble("provider-mismatch",
                      f"Ridge's provider is built for rdma-core {', '.join(built_for)}, but this machine has "
                      f"{release or 'none'}. The stock provider serves meanwhile.",
                      "Rebuild it: `make deb` and install ridge-provider, or `make install`.")

    limit = re.search(r"^Max locked memory +(\d+)", read(host.root / "proc/self/limits"), re.M)
    if limit and int(limit[1]) < ENOUGH_LOCKED_MEMORY:
        yield Trouble("memlock", f"An ordinary user's process may register only {int(limit[1]) // 1024} KiB.",
                      "Put `* - memlock unlimited` in /etc/security/limits.d/rdma.conf and log in again. "
                      "For a service, set LimitMEMLOCK=infinity.")


def of_ports(card: Card) -> Iterator[Trouble]:
    for number in card.ethernet_ports:
        yield Trouble("ethernet-port", f"Port {number} is Ethernet, and Ridge drives only InfiniBand.",
                      f"Put `options {RIDGE} force_ib=1` in /etc/modprobe.d/ridge.conf. Or, on ConnectX-3, "
                      f"run `mstconfig -d {card.address} set LINK_TYPE_P{number}=IB` and reboot. "
                      "Neither helps a card that has only Ethernet.")
    ports = [port for port in card.ports if port.link_layer != "Ethernet"]
    for port in ports:
        if port.state == "INIT":
            yield Trouble("no-subnet-manager", f"Port {port.number} has a link, but no subnet manager.",
                          "Run opensm on one host of the fabric: `apt install opensm`, or "
                          "`systemctl restart opensm`.")
    if ports and all(port.state == "DOWN" for port in ports):
        yield Trouble("no-link", "No port has a link.",
                      "Check the cable, and that the other end is on and has its driver loaded.")


def of_card(host: Host, card: Card) -> Iterator[Trouble]:
    if card.in_flash_recovery:
        yield Trouble("flash-recovery", "The card is in flash-recovery mode, so no driver can use it.",
                      "Take off its recovery jumper, if any. Otherwise burn its firmware with mstflint: "
                      f"`mstflint -d {card.address} -i IMAGE burn`, and switch the machine off and on.")
    if not card.is_known:
        return
    yield from of_ports(card)

    width, widest = (read(card.folder / f"{which}_link_width") for which in ("current", "max"))
    if width.isdecimal() and widest.isdecimal() and 0 < int(width) < int(widest):
        yield Trouble("narrow-pcie", f"The slot gives {width} of the card's {widest} PCIe lanes.",
                      "For full bandwidth, move the card to a wider slot.")

    if card.driver != RIDGE and card.address in choices.load(host):
        if reason := read(switch.boot_failure_file(host, card)):
            yield Trouble("fell-back", f"The card fell back to the stock driver at boot: {reason}",
                          "Mend that, then run `ridgectl enable`.")
        elif choices.are_overruled(host):
            yield Trouble("switched-off", f"{choices.KERNEL_SWITCH} is on the kernel's command line.",
                          "Boot without it, or run `ridgectl enable`.")
