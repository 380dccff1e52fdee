# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The PCI functions that Ridge drives, from the list that the module and the provider are built with."""

import re
from dataclasses import dataclass
from pathlib import Path

VENDORS = {"mellanox": "15b3", "topspin": "1867"}
ROW = re.compile(r'^\t\{(\w+), 0x(\w{4}), ChipKind::(\w+), "(.*)"\},$', re.M)


@dataclass(frozen=True)
class Product:
    name: str
    is_connectx: bool


def list_file() -> Path:
    """An installed ridgectl has a copy beside it."""
    folder = Path(__file__).resolve().parent
    copy = folder / "products.hpp"
    return copy if copy.exists() else folder.parents[1] / "include/ridge/hw/products.hpp"


# By vendor and device ID, as lspci prints them.
PRODUCTS = {(VENDORS[vendor], device): Product(name, kind.startswith("connectx"))
            for vendor, device, kind, name in ROW.findall(list_file().read_text())}
