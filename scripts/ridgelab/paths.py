# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where things are, as seen from inside the tree. Guests see the same paths."""

import os
import re
from pathlib import Path

SOURCE = Path("/ridge")
BUILD = SOURCE / "build/lab"
GUEST_FILES = SOURCE / "scripts/ridgelab/guest"
SHARE = Path("/share")
RDMA_CORE = Path("/usr/src/rdma-core")
PROVIDER = BUILD / "provider/libridge"

TREE = Path("/lab/tree")  # the tree again, with nothing mounted on it: the guests' root
CACHE = Path("/lab/cache")  # writable, and kept between runs
HOST = Path("/host")  # the folders that the user named, under their own paths
STATE = Path("/var/lib/ridge-lab")  # one file for each set-up step that has finished

MOUNT_POINTS = (SOURCE, SHARE, TREE, CACHE, HOST)


def inside_tree() -> bool:
    return "LAB_INSIDE" in os.environ


def environment(programs: Path = BUILD) -> dict[str, str]:
    """What a command starts with, in the tree and in a guest."""
    return {
        "PATH": f"{programs}/bin:/usr/sbin:/usr/bin",
        "LANG": "C.UTF-8",
        "LAB_PROVIDER": str(programs / PROVIDER.relative_to(BUILD)),
        "LAB_RDMA_CORE": str(RDMA_CORE),
    }


def under(root: Path, absolute: Path) -> Path:
    return root / absolute.relative_to("/")


def as_user_sees(text: str) -> str:
    return re.sub(rf"(?<!\S){HOST}/", "/", text)
