# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The usual troubles, each with its cure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from . import cards, choices, module, provider, roce, switch, users, veto
from .cards import RIDGE, Card
from .health import Health
from .host import Host, read

MIB = 1 << 20
ENOUGH_LOCKED_MEMORY = 256 * MIB


@dataclass
class Trouble:
    kind: str
    problem: str
    cure: str
    card: str | None = None


def of_list(host: Host) -> Iterator[Trouble]:
    for mistake in choices.mistakes(host):
        yield Trouble("bad-list", mistake, "Mend the line, or put # before it.")
    listed = choices.load(host)
    unlisted = [card.address for card in cards.find_all(host) if card.is_known and card.address not in listed]
    for address in choices.vacant(host):
        moved = f" If it has moved to {' or '.join(unlisted)}, enable it there." if unlisted else ""
        yield Trouble("card-moved", f"/{choices.FILE} lists {address}, and no card is in that slot.",
                      f"`ridgectl disable {address}` strikes it off.{moved}")


def of_host(host: Host, is_built: bool) -> Iterator[Trouble]:
    yield from of_list(host)
    for kernel, cause in module.failed_builds(host).items():
        if kernel != host.kernel_release():
            yield Trouble("build-failed", f"Ridge's build for Linux {kernel} failed: {cause}",
                          f"Mend that or upgrade Ridge, then run {module.build_command(kernel)}.")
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
    elif built_for and not provider.can_be_named(host):
        yield Trouble("provider-path", f"libibverbs cannot load a provider from '{host.home}'.",
                      "Install Ridge under a PREFIX that has no spaces.")

    limit = re.search(r"^Max locked memory +(\d+)", read(host.root / "proc/self/limits"), re.M)
    if limit and int(limit[1]) < ENOUGH_LOCKED_MEMORY:
        yield Trouble("memlock", f"An ordinary user's process may register only {int(limit[1]) // 1024} KiB.",
                      "Put `* - memlock unlimited` in /etc/security/limits.d/rdma.conf and log in again. "
                      "For a service, set LimitMEMLOCK=infinity.")


def of_ports(card: Card) -> Iterator[Trouble]:
    ports = [port for port in card.ports if port.link_layer != "Ethernet"]
    for port in ports:
        if port.state == "INIT":
            yield Trouble("no-subnet-manager", f"Port {port.number} has a link, but no subnet manager.",
                          "Run opensm on one host of the fabric: `apt install opensm`, or "
                          "`systemctl restart opensm`.")
    if not card.ports or any(port.state != "DOWN" for port in card.ports):
        return
    closed = [link.name for link in card.interfaces if not users.is_up(card.folder / "net" / link.name)]
    if closed and len(closed) == len(card.interfaces):
        yield Trouble("interface-down",
                      f"{' and '.join(closed)} {'are' if closed[1:] else 'is'} down, and RoCE works only on "
                      "an interface that is up.", f"Run `ip link set {closed[0]} up`.")
    if ports or len(closed) < len(card.interfaces):
        yield Trouble("no-link", "No port has a link.",
                      "Check the cable, and that the other end is on and has its driver loaded.")


def of_roce(host: Host, card: Card) -> Iterator[Trouble]:
    names = {link.port: link.name for link in card.interfaces}
    active = {port.number for port in card.ports if port.state == "ACTIVE"}
    for port in (port for port in roce.of(host, card) if port.port in active):
        name = names[port.port]
        if not port.addresses:
            yield Trouble("no-address", f"{name} has no IP address, and RoCE finds its peers by those.",
                          f"Give it one, as in `ip address add 192.0.2.1/24 dev {name}`.")
        elif port.has_flow_control is False:
            yield Trouble("no-flow-control",
                          f"{name} has no flow control, and RoCE is slow to recover from a lost frame.",
                          f"Run `ethtool -A {name} rx on tx on`, or set up PFC with `dcb`. The switch and "
                          "the other end need the same.")
        if port.unanswered:
            yield Trouble("unanswered",
                          f"On {name}, {port.unanswered} RoCE requests got no answer. Unless the peer was "
                          "away, the two ends may differ in version or MTU. This one has "
                          f"{roce.in_words(port)}.",
                          "To compare them, run `ridgectl selftest --listen` here, and `--peer` there.")


def of_health(card: Card, health: Health) -> Iterator[Trouble]:
    if health.is_failed:
        yield Trouble("card-failed", "The card has failed, and has not been restarted.",
                      f"Run `devlink health recover pci/{card.address} reporter fw_fatal`.")
    if health.overheated_celsius is not None:
        yield Trouble("overheated", f"The card overheated, at {health.overheated_celsius} degrees Celsius.",
                      "These cards need a server's airflow. Point a fan at the heat sink.")
    for port, fault in health.cable_faults.items():
        yield Trouble("bad-cable", f"The card reports that {fault}{f', on port {port}' if port else ''}.",
                      "Plug the cable in again, or try another.")


def of_slot(card: Card) -> Iterator[Trouble]:
    width, widest = card.pcie_figure("current_link_width"), card.pcie_figure("max_link_width")
    if 0 < width < widest:
        yield Trouble("narrow-pcie", f"The slot gives {width:g} of the card's {widest:g} PCIe lanes.",
                      "For full bandwidth, move the card to a wider slot.")
    speed, fastest = card.pcie_figure("current_link_speed"), card.pcie_figure("max_link_speed")
    if 0 < speed < fastest:
        yield Trouble("slow-pcie", f"The PCIe link runs at {speed:g} GT/s, and the card can do {fastest:g}.",
                      "For full bandwidth, use a faster slot, or raise this one's speed in the BIOS.")


def of_card(host: Host, card: Card, health: Health | None) -> Iterator[Trouble]:
    if card.in_flash_recovery:
        yield Trouble("flash-recovery", "The card is in flash-recovery mode, so no driver can use it.",
                      "Take off its recovery jumper, if any. Otherwise burn its firmware with mstflint: "
                      f"`mstflint -d {card.address} -i IMAGE burn`, and switch the machine off and on.")
    if not card.is_known:
        return
    yield from of_ports(card)
    yield from of_roce(host, card)
    yield from of_slot(card)
    if health:
        yield from of_health(card, health)

    if card.driver != RIDGE and card.address in choices.load(host):
        if reason := read(switch.boot_failure_file(host, card)):
            yield Trouble("fell-back", f"The card fell back to the stock driver at boot: {reason}",
                          "Mend that, then run `ridgectl enable`.")
        elif vetoed := veto.reason(host):
            yield Trouble("switched-off", vetoed, "Boot without that, or run `ridgectl enable`.")
