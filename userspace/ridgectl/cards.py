# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The cards in this machine, as sysfs shows them."""

import re
from dataclasses import dataclass
from pathlib import Path

from .host import Host, link_target, names_in, read
from .outcome import Exit, Failure
from .products import PRODUCTS, VENDORS

RIDGE = "ib_ridge"
FLASH_RECOVERY = {"0191": "ConnectX", "01f6": "ConnectX-3", "01f8": "ConnectX-3 Pro", "5a45": "InfiniHost",
                  "6279": "InfiniHost III Ex", "5e8d": "InfiniHost III Lx"}
ETHERNET_INTERFACE = "1"
ADAPTER_CLASSES = ("0x02", "0x0c06")


@dataclass
class Port:
    number: int
    state: str
    physical_state: str
    link_layer: str
    rate: str
    lid: int


def read_port(folder: Path) -> Port:
    def name(file: str) -> str:
        return read(folder / file).partition(": ")[2]

    return Port(int(folder.name), name("state"), name("phys_state"), read(folder / "link_layer"),
                read(folder / "rate"), int(read(folder / "lid") or "0", 16))


@dataclass
class Interface:
    """An Ethernet port's."""

    port: int
    name: str
    state: str
    megabits: int | None


def read_interface(folder: Path) -> Interface:
    speed = read(folder / "speed")
    return Interface(int(read(folder / "dev_port") or "0") + 1, folder.name, read(folder / "operstate"),
                     int(speed) if speed.isdecimal() else None)


class Card:
    """Holds only what never changes, so that it stays true across a switch."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = folder.name
        self.vendor = read(folder / "vendor").removeprefix("0x")
        self.product = read(folder / "device").removeprefix("0x")
        known = PRODUCTS.get((self.vendor, self.product))
        is_connectx = known is not None and known.is_connectx
        self.is_known = known is not None
        self.in_flash_recovery = self.product in FLASH_RECOVERY
        self.chip = known.name if known else FLASH_RECOVERY.get(self.product, "another Mellanox adapter")
        self.stock_driver = "mlx4_core" if is_connectx else "ib_mthca"
        self.stock_module = "mlx4_ib" if is_connectx else "ib_mthca"

    @property
    def driver(self) -> str | None:
        return Path(link_target(self.folder / "driver")).name or None

    @property
    def override(self) -> str:
        return read(self.folder / "driver_override").replace("(null)", "")

    @property
    def device(self) -> str | None:
        return next(iter(names_in(self.folder / "infiniband")), None)

    def attribute(self, name: str) -> str | None:
        return read(self.folder / "infiniband" / (self.device or "") / name) or None

    @property
    def ports(self) -> list[Port]:
        return [read_port(folder) for folder in sorted(self.folder.glob("infiniband/*/ports/*"))]

    @property
    def interfaces(self) -> list[Interface]:
        folders = [link for link in self.folder.glob("net/*") if read(link / "type") == ETHERNET_INTERFACE]
        return sorted(map(read_interface, folders), key=lambda interface: interface.port)

    @property
    def ethernet_ports(self) -> list[int]:
        """Both drivers show them, even where there is no RDMA device."""
        by_core = {number for number in (1, 2) if "eth" in read(self.folder / f"mlx4_port{number}")}
        return sorted(by_core | {port.number for port in self.ports if port.link_layer == "Ethernet"})

    @property
    def hides_port_types(self) -> bool:
        """Only a driver can ask a ConnectX for them."""
        return self.stock_driver == "mlx4_core" and self.driver not in (self.stock_driver, RIDGE)

    def pcie_figure(self, name: str) -> float:
        """Lanes, or GT/s. Zero if unknown."""
        found = re.match(r"[\d.]+", read(self.folder / name))
        return float(found[0]) if found else 0

    def pcie_link(self, which: str) -> str | None:
        """`which` is current or max. A PCI-X card has neither."""
        width = read(self.folder / f"{which}_link_width")
        speed = read(self.folder / f"{which}_link_speed").removesuffix(" PCIe")
        return f"{speed} x{width}" if width not in ("", "0") else None


def find_all(host: Host) -> list[Card]:
    folders = sorted((host.root / "sys/bus/pci/devices").glob("*"))
    cards = [Card(folder) for folder in folders if read(folder / "vendor")[2:] in VENDORS.values()]
    return [card for card in cards if card.is_known or card.in_flash_recovery
            or read(card.folder / "class").startswith(ADAPTER_CLASSES)]


def select(host: Host, name: str | None) -> list[Card]:
    """The card with this PCI address or RDMA device name, or every card."""
    cards = find_all(host)
    if not cards:
        raise Failure(Exit.NO_CARD, "this machine has no Mellanox card")
    if name is None:
        return cards
    if chosen := [card for card in cards if as_address(name) == card.address or name == card.device]:
        return chosen
    known = ", ".join(card.address + (f" ({card.device})" if card.device else "") for card in cards)
    raise Failure(Exit.NO_CARD, f"there is no card '{name}'; this machine has {known}")


def as_address(name: str) -> str | None:
    """As sysfs spells it. lspci leaves out a domain of zero."""
    found = re.fullmatch(r"([0-9a-f]{4,8}:)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", name.lower())
    return f"{found[1] or '0000:'}{found[2]}" if found else None
