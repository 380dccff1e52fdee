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

# Each is a file, some of its text, and what replaces that.
DEBUG_EDITS = [
    # The DMA checks warn whenever two of a process's memory regions share a page, which RDMA allows and the
    # RDMA core itself maps, for any driver. They then fall silent, so that false alarm would hide real ones.
    ("kernel/dma/debug.c", "} else if (rc == -EEXIST && !(attrs",
     "} else if (rc == -EEXIST && !(entry->type == dma_debug_sg && entry->direction == DMA_BIDIRECTIONAL) && "
     "!(attrs"),
    # They also turn themselves off if an injected failure strikes their own bookkeeping.
    ("kernel/dma/debug.c", "dma_active_cacheline, GFP_ATOMIC | __GFP_NOWARN",
     "dma_active_cacheline, GFP_ATOMIC | __GFP_NOFAIL"),
    # The core leaks an XRC domain, with any driver, if it runs out of memory for a target QP's handle.
    ("drivers/infiniband/core/verbs.c", "ib_destroy_qp(qp);\n\t\treturn xrc_qp;",
     "ib_destroy_qp(qp);\n\t\tatomic_dec(&attr->xrcd->usecnt);\n\t\treturn xrc_qp;"),
    # IPoIB hears port events before its link's lock is initialised, and lockdep would turn itself off.
    ("drivers/infiniband/ulp/ipoib/ipoib_ib.c", "if (rdma_query_gid(priv->ca, priv->port, 0, &gid0))",
     "if (priv->dev->reg_state == NETREG_UNINITIALIZED || rdma_query_gid(priv->ca, priv->port, 0, &gid0))"),
]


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
    recipe = "\n".join([*wanted, repr(DEBUG_EDITS)])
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
    for name, old, new in DEBUG_EDITS:
        if old in (text := (source / name).read_text()):
            (source / "edited").write_text(text.replace(old, new))
            (source / "edited").replace(source / name)

    make = ["make", "--no-print-directory", "-C", str(source), f"O={objects}", f"-j{os.cpu_count()}"]
    call([*make, "-s", f"KCONFIG_ALLCONFIG={DEBUG_CONFIG}", "allnoconfig"], "configure the debug kernel")
    if dropped := set(wanted) - set((objects / ".config").read_text().splitlines()):
        raise LabError(f"Kconfig dropped these lines of {DEBUG_CONFIG.name}: {' '.join(sorted(dropped))}")
    progress = "sed -un 0~200= | sed -u 's/.*/lab: debug kernel: & steps done/'"
    call(["bash", "-o", "pipefail", "-c", f'"$@" | {progress}', "bash", *make, "bzImage", "modules"],
         "build the debug kernel")
    call([*make, "-s", f"INSTALL_MOD_PATH={DEBUG}", "modules_install"], "install the debug kernel's modules")
    (objects / "arch/x86/boot/bzImage").touch()  # Boot kits go by its time, and hold copies of modules.
