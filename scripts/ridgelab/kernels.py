# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guests' kernels: Debian's own builds, and two that the lab builds once."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from . import arm64, paths
from .common import LabError, call, exclusive, read_or_empty, say

DEBUG = paths.CACHE / "debug-kernel"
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
    settings: dict[str, str] = field(default_factory=dict)  # for make

    @property
    def is_arm64(self) -> bool:
        return "-arm64" in self.release


@dataclass
class Recipe:
    title: str
    minutes: int  # of CPU time
    folder: Path
    config: Path
    image: str
    settings: dict[str, str]  # for every make, a module's too


RECIPES = {
    "debug": Recipe("debug kernel", 25, DEBUG, paths.SOURCE / "kunit/debug.config",
                    "arch/x86/boot/bzImage", {}),
    "arm64-64k": Recipe("64 KiB kernel", 25, paths.CACHE / "arm64-64k-kernel",
                        Path(__file__).with_name("arm64-64k.config"), "arch/arm64/boot/Image",
                        {"ARCH": "arm64", "CROSS_COMPILE": "aarch64-linux-gnu-"}),
}


def find(name: str) -> Kernel:
    if name in RECIPES:
        return built_once(RECIPES[name])
    release = (paths.STATE / f"kernel-{name}").read_text().strip()
    modules, image = Path("/usr/lib/modules") / release, Path(f"/boot/vmlinuz-{release}")
    if name in arm64.KERNELS:
        return Kernel(release, paths.under(arm64.ROOT, image), Path(f"/usr/src/linux-headers-{release}"),
                      paths.under(arm64.ROOT, modules))
    return Kernel(release, image, modules / "build", paths.under(paths.TREE, modules))


def built_once(recipe: Recipe) -> Kernel:
    objects, built_from = recipe.folder / "objects", recipe.folder / "built-from"
    wanted = [line for line in recipe.config.read_text().splitlines() if line.startswith("CONFIG_")]
    ingredients = "\n".join([*wanted, repr(DEBUG_EDITS)])
    if read_or_empty(built_from) != ingredients:
        with exclusive(DEBUG / "lock", "build a kernel"):  # they share their source
            if read_or_empty(built_from) != ingredients:
                built_from.unlink(missing_ok=True)
                build(recipe, wanted)
                built_from.write_text(ingredients)
    release = (objects / "include/config/kernel.release").read_text().strip()
    return Kernel(release, objects / recipe.image, objects, recipe.folder / "lib/modules" / release,
                  recipe.settings)


def edited_source() -> Path:
    source, unpacking = DEBUG / "source", DEBUG / "unpacking"
    if not source.exists():
        shutil.rmtree(unpacking, ignore_errors=True)
        unpacking.mkdir()
        call(["tar", "-xf", DEBUG_TARBALL, "--strip-components=1", "-C", unpacking], "unpack Linux")
        unpacking.rename(source)
    for name, old, new in DEBUG_EDITS:
        if old in (text := (source / name).read_text()):
            (source / "edited").write_text(text.replace(old, new))
            (source / "edited").replace(source / name)
    return source


def build(recipe: Recipe, wanted: list[str]) -> None:
    title, objects = recipe.title, recipe.folder / "objects"
    say(f"building the {title}, once: about {recipe.minutes} minutes of CPU time")
    make = ["make", "--no-print-directory", "-C", str(edited_source()), f"O={objects}", f"-j{os.cpu_count()}",
            *map("=".join, recipe.settings.items())]
    call([*make, "-s", f"KCONFIG_ALLCONFIG={recipe.config}", "allnoconfig"], f"configure the {title}")
    if dropped := set(wanted) - set((objects / ".config").read_text().splitlines()):
        raise LabError(f"Kconfig dropped these lines of {recipe.config.name}: {' '.join(sorted(dropped))}")
    progress = f"sed -un 0~200= | sed -u 's/.*/lab: {title}: & steps done/'"
    call(["bash", "-o", "pipefail", "-c", f'"$@" | {progress}', "bash", *make, Path(recipe.image).name,
          "modules"], f"build the {title}")
    call([*make, "-s", f"INSTALL_MOD_PATH={recipe.folder}", "modules_install"], "install its modules")
    (objects / recipe.image).touch()  # Boot kits go by its time, and hold copies of modules.
