# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Builds the module with a fault planted in it, to show that a test can fail."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from ridgelab import kernels, paths


def build_mutant(folder, file, pattern, replacement, kernel="6.12", modules=("ib_ridge",)):
    """Repeats Kbuild's own commands for the one object and the links, in a copy of its output."""
    chosen = kernels.find(kernel)
    built = paths.BUILD / "module" / chosen.release
    shutil.rmtree(folder, ignore_errors=True)
    copy = shutil.copytree(built, folder / "objects")
    source = Path("drivers/infiniband/hw/ridge", file)
    text, changes = re.subn(pattern, replacement, source.read_text())
    assert changes
    (copy / source).write_text(text)
    for listing in copy.glob("*.mod"):
        listing.write_text(listing.read_text().replace(str(built), str(copy)))
    links = [Path(module + suffix) for module in modules for suffix in (".o", ".ko")]
    for target in [source.with_suffix(".o"), *links]:
        saved = (copy / target.with_name(f".{target.name}.cmd")).read_text().splitlines()[0]
        command = saved.split(" := ", 1)[1].replace("$$", "$").replace(str(built), str(copy))
        subprocess.run(command.replace(str(source.resolve()), str(copy / source)), shell=True, check=True,
                       cwd=chosen.headers, env=os.environ | {"SRCARCH": "x86"})
    for module in modules:
        (copy / f"{module}.ko").rename(folder / f"{module}.ko")
    shutil.rmtree(copy)
