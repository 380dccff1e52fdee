# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Rules about the tree itself: licence tags, the direction of includes, and how much is C++."""

import re
from pathlib import Path

from .files import C, CXX, ending_in

LICENCE_TAG = "SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause"
MODULE = Path("drivers/infiniband/hw/ridge")
LEAST_CXX_SHARE = 0.9

LAYERS_BELOW = {
    "runtime": set(),
    "core": {"runtime"},
    "chips": {"core", "runtime"},
    "net": {"core", "runtime"},
    "rdma": {"core", "runtime"},
    "device": {"net", "rdma", "chips", "core", "runtime"},
}
CHIP_HEADER = re.compile(r"(^|/)(connectx|infinihost|mlx4|mthca|arbel|tavor)\b")
BASE_ONLY = ("core", "chips")
UPPER_BINDINGS = re.compile(r"runtime/(rdma|net)|(rdma|net)_bindings")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.M)


def missing_licence_tags(files: list[Path]) -> list[str]:
    return [f"{file}: no licence tag in its first lines" for file in files
            if file.name not in ("LICENSE", "README.md", ".gitignore")
            and LICENCE_TAG not in "".join(file.read_text().splitlines()[:3])]


def objection_to(file: Path, included: str) -> str | None:
    top = included.split("/")[0]
    if top == "..":
        return "includes name a path from an include folder"
    if file.is_relative_to(MODULE) and (layer := file.relative_to(MODULE).parts[0]) in LAYERS_BELOW:
        is_ours = included.endswith(".hpp")  # The kernel has a net/ and an rdma/ too.
        if is_ours and top in LAYERS_BELOW and top != layer and top not in LAYERS_BELOW[layer]:
            return f"{layer}/ is not above {top}/"
        sees_only_base = layer in BASE_ONLY or (
            layer == "runtime" and not file.name.startswith(("rdma", "net")))
        if sees_only_base and UPPER_BINDINGS.match(included):
            return "it sees only the base bindings"
        if layer == "net" and "rdma" in included:
            return "net/ and the RDMA side are peers"
        knows_chips = layer in ("chips", "net") or file.is_relative_to(MODULE / "rdma/abi")
        if not knows_chips and file.suffix in CXX and CHIP_HEADER.search(included):
            return "only chips/, net/ and rdma/abi/ know which chip they run on"
    if file.is_relative_to("userspace/model") and included.startswith(("ridge/queue/", "drivers/")):
        return "the model checks the driver, so it shares only hw/ with it"
    if file.is_relative_to("include/ridge/hw") and included.startswith("ridge/queue/"):
        return "hw/ is below queue/"
    if file.is_relative_to("include") and "/" in included and top != "ridge":
        return "include/ serves all three programs, so it depends on none"
    return None


def wrong_includes(files: list[Path]) -> list[str]:
    return [f"{file}: includes {included}, but {objection}" for file in ending_in(files, *C, *CXX)
            for included in INCLUDE.findall(file.read_text()) if (objection := objection_to(file, included))]


def cxx_share(files: list[Path]) -> float:
    """Of the non-blank lines in the module's own folder; the shared headers would only raise it."""
    def lines(*suffixes: str) -> int:
        return sum(bool(line.strip()) for file in ending_in(files, *suffixes) if file.is_relative_to(MODULE)
                   for line in file.read_text().splitlines())

    return 1 - lines(*C) / max(1, lines(*CXX, *C))


def too_much_c(files: list[Path]) -> list[str]:
    share = cxx_share(files)
    return [] if share >= LEAST_CXX_SHARE else [f"only {share:.1%} of the module is C++"]
