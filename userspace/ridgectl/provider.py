# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Offers Ridge's provider to libibverbs. Offered so, it serves only the cards that ib_ridge holds."""

import re
from pathlib import Path

from .host import Host, replace

# libibverbs reads its folder in no fixed order, but tries a file's last line before its first.
STOCK_FILES = ("mlx4.driver", "mthca.driver")
OWN_FILE = "ridge.driver"
OUR_LINE = re.compile(r"driver \S+/libridge # added by ridgectl")


def rdma_core_release(host: Host) -> str | None:
    found = re.search(r"\.so\.\d+\.\d+\.([\d.]+)$", host.libibverbs() or "")
    return found[1] if found else None


def built_for(host: Host) -> list[str]:
    libraries = host.home.glob("rdma-core-*/libridge-*.so")
    return sorted(library.parent.name.removeprefix("rdma-core-") for library in libraries)


def can_be_named(host: Host) -> bool:
    """libibverbs' configuration has no quoting."""
    return not re.search(r"\s", str(host.home))


def matching(host: Host) -> Path | None:
    release = rdma_core_release(host)
    is_usable = release in built_for(host) and can_be_named(host)
    return host.home / f"rdma-core-{release}/libridge" if is_usable else None


def offer(host: Host, wanted: bool) -> None:
    folder = host.root / "etc/libibverbs.d"
    # dpkg is about to compare these files with the packaged ones, and would ask about any difference.
    is_upgrading = any((folder / f"{name}.dpkg-new").exists() for name in STOCK_FILES)
    library = matching(host) if wanted and not is_upgrading else None
    ours = [f"driver {library} # added by ridgectl"] if library else []
    stock = [folder / name for name in STOCK_FILES if (folder / name).exists()]
    for file in stock:
        lines = file.read_text().splitlines()
        edited = [line for line in lines if not OUR_LINE.fullmatch(line)] + ours
        if edited != lines:
            replace(file, edited)
    if ours and not stock:
        replace(folder / OWN_FILE, ours)
    else:
        (folder / OWN_FILE).unlink(missing_ok=True)


def name_of(library: str) -> str:
    return "ridge" if Path(library).name.startswith("libridge") else "stock"
