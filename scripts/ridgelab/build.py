# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Brings Ridge's programs up to date, inside the tree."""

import os
import threading

from . import paths
from .common import call, exclusive, say
from .kernels import Kernel

QUIET_SECONDS = 5


def use_toolchain(kernel: Kernel) -> None:
    """Makes a plain `make` build for the lab, through a compiler cache that all checkouts share."""
    os.environ.update(
        PATH=f"/usr/lib/ccache:{paths.environment()['PATH']}",
        CCACHE_DIR=str(paths.CACHE / "ccache"),
        CCACHE_SLOPPINESS="pch_defines,time_macros",  # or it ignores precompiled headers
        BUILD=str(paths.BUILD.relative_to(paths.SOURCE)),
        KDIR=str(kernel.headers),
        RIDGE_TEST_MODULES="y",
        RIDGE_WERROR="-Werror",
        RDMA_CORE_SRC=str(paths.RDMA_CORE),
        **kernel.settings,
    )


def make(targets: list[str]) -> None:
    if not targets:
        return
    with exclusive(paths.BUILD / "lock", "finish its build"):
        names = ", ".join(targets)
        progress = threading.Timer(QUIET_SECONDS, say, [f"building {names}; a first build takes minutes"])
        progress.start()
        try:
            call(["make", "-s", "-C", paths.SOURCE, f"-j{os.cpu_count()}", *targets], f"build {names}")
        finally:
            progress.cancel()
