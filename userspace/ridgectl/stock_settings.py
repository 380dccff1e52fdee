# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the owner set up for the stock driver, and what becomes of it under Ridge."""

import re
from pathlib import Path

from .cards import RIDGE, Card, find_all
from .host import Host, read

# The stock drivers' options that Ridge has too, and the values that it takes.
TABLES = ("num_qp", "num_cq", "num_mpt", "num_mtt", "num_mcg", "num_udav", "rdb_per_qp")
SHARED = {"mlx4_core": {"port_type_array": "[012](,[012])?",
                        "log_num_mgm_entry_size": "-[1-7]|[0789]|1[012]"},
          "ib_mthca": dict.fromkeys(TABLES, "[1-9][0-9]*|0x[0-9a-fA-F]+")}
RULES = ("etc/udev/rules.d/*.rules", "etc/systemd/network/*.link", "etc/systemd/network/*.network")


def given_options(host: Host, *modules: str) -> dict[str, list[str]]:
    """By module, also for those that these need. They come from modprobe.d and the kernel's command line."""
    plan = host.run("modprobe", "--show-depends", "--all", *modules, RIDGE).output
    return {Path(file).name.partition(".")[0]: words.split()
            for file, words in re.findall(r"^insmod (\S+)(.*)", plan, re.M)}


def value_of(options: list[str], name: str) -> str:
    values = [option.partition("=")[2] for option in options
              if option.replace("-", "_").startswith(f"{name}=")]
    return values[-1].strip('"') if values else ""


def asks_for_virtual_functions(host: Host, card: Card) -> bool:
    if card.stock_driver != "mlx4_core":
        return False
    counts = [value_of(given_options(host, "mlx4_core").get("mlx4_core", []), "num_vfs"),
              read(host.root / "sys/module/mlx4_core/parameters/num_vfs")]
    return (card.folder / "virtfn0").exists() or any(re.search("[1-9]", count) for count in counts)


def inherited(host: Host) -> dict[str, str]:
    """Those that Ridge has no value for. A table's size would be a ConnectX's too, so one bars that."""
    has_connectx = any(card.stock_driver == "mlx4_core" for card in find_all(host))
    driver = "mlx4_core" if has_connectx else "ib_mthca"
    given = given_options(host, driver)
    values = {name: value_of(given.get(driver, []), name) for name in SHARED[driver]}
    return {name: value for name, value in values.items()
            if re.fullmatch(SHARED[driver][name], value) and not value_of(given.get(RIDGE, []), name)}


def options(host: Host, card: Card) -> list[str]:
    modules = [card.stock_module, *["mlx4_en"] * bool(card.ethernet_ports)]
    given = given_options(host, *modules)
    kept = [*given.get(RIDGE, []), *map("=".join, inherited(host).items())]
    return [f"{module} {option}" for module in dict.fromkeys((card.stock_driver, *modules))
            for option in given.get(module, []) if option not in kept]


def rules(host: Host, card: Card) -> list[str]:
    match = re.compile(rf"^[^#\n]*\bDrivers?==?[^,\n]*{card.stock_driver.removesuffix('_core')}", re.I | re.M)
    return [f"/{file.relative_to(host.root)}" for pattern in RULES for file in sorted(host.root.glob(pattern))
            if match.search(read(file))]


def without_effect(host: Host, card: Card) -> list[str]:
    if not card.is_known:
        return []
    return [*(f"the option {option}" for option in options(host, card)),
            *(f"the driver's name in {file}" for file in rules(host, card))]
