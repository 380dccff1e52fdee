# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guests' kernels: Debian's own builds, and the debug kernel that the lab builds once."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import paths
from .common import LabError, call, exclusive, read_or_empty, say

DEBUG = paths.CACHE / "debug-kernel"
DEBUG_CONFIG = paths.SOURCE / "kunit/debug.config"
DEBUG_TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")

# The DMA checks warn whenever two of a process's memory regions share a page, which RDMA allows and the
# RDMA core itself maps, for any driver. They then fall silent, so that false alarm would hide real ones.
OVERLAP_CHECK = "} else if (rc == -EEXIST && !(attrs"
OVERLAP_CHECK_BUT_FOR_REGIONS = (
    "} else if (rc == -EEXIST && !(entry->type == dma_debug_sg && entry->direction == DMA_BIDIRECTIONAL) && "
    "!(attrs")


@dataclass
class Kernel:
    release: str
    image: Path
    headers: Path
    modules: Path  # by a path that guests have too


def find(name: str) -> Kernel:
    if name == "debug":
        return debug_kernel()
    release = (paths.STATE / f"kernel-{name}").read_text().strip()
    modules = Path("/usr/lib/modules") / release
    return Kernel(release, Path(f"/boot/vmlinuz-{release}"), modules / "build",
                  paths.under(paths.TREE, modules))


def debug_kernel() -> Kernel:
    objects, built_from = DEBUG / "objects", DEBUG / "built-from"
    wanted = [line for line in DEBUG_CONFIG.read_text().splitlines() if line.startswith("CONFIG_")]
    recipe = "\n".join([*wanted, OVERLAP_CHECK_BUT_FOR_REGIONS])
    if read_or_empty(built_from) != recipe:
        with exclusive(DEBUG / "lock", "build the debug kernel"):
            if read_or_empty(built_from) != recipe:
                built_from.unlink(missing_ok=True)
                build_debug_kernel(wanted)
                built_from.write_text(recipe)
    release = (objects / "include/config/kernel.release").read_text().strip()
    return Kernel(release, objects / "arch/x86/boot/bzImage", objects, DEBUG / "lib/modules" / release)


def build_debug_kernel(wanted: list[str]) -> None:
    say("building the debug kernel, once: about 25 minutes of CPU time")
    source, unpacking, objects = DEBUG / "source", DEBUG / "unpacking", DEBUG / "objects"
    if not source.exists():
        shutil.rmtree(unpacking, ignore_errors=True)
        unpacking.mkdir()
        call(["tar", "-xf", DEBUG_TARBALL, "--strip-components=1", "-C", unpacking], "unpack Linux")
        unpacking.rename(source)
    checks = source / "kernel/dma/debug.c"
    edited = checks.with_suffix(".edited")
    edited.write_text(checks.read_text().replace(OVERLAP_CHECK, OVERLAP_CHECK_BUT_FOR_REGIONS))
    edited.replace(checks)

    make = ["make", "--no-print-directory", "-C", str(source), f"O={objects}", f"-j{os.cpu_count()}"]
    call([*make, "-s", f"KCONFIG_ALLCONFIG={DEBUG_CONFIG}", "allnoconfig"], "configure the debug kernel")
    if dropped := set(wanted) - set((objects / ".config").read_text().splitlines()):
        raise LabError(f"Kconfig dropped these lines of {DEBUG_CONFIG.name}: {' '.join(sorted(dropped))}")
    progress = "awk 'NR % 200 == 0 { print \"lab: debug kernel: \" NR \" steps done\"; fflush() }'"
    call(["bash", "-o", "pipefail", "-c", f'"$@" | {progress}', "bash", *make, "bzImage", "modules"],
         "build the debug kernel")
    call([*make, "-s", f"INSTALL_MOD_PATH={DEBUG}", "modules_install"], "install the debug kernel's modules")
