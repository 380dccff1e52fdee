# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Copies the private headers that a provider needs out of rdma-core's source, and makes them valid C++.

usage: stage_headers.py RDMA_CORE_SRC OUTPUT
"""
import re
import shutil
import subprocess
import sys
from pathlib import Path

PRIVATE_ABI = "34"

# Folder in the output: folder in the source, and the headers to take from it.
HEADERS = {
    "infiniband": ("libibverbs", "driver cmd_ioctl kern-abi"),
    "ccan": ("ccan", "list container_of check_type str str_debug build_assert"),
    "util": ("util", "compiler"),
    "rdma": ("kernel-headers/rdma",
             "ib_user_verbs ib_user_ioctl_cmds ib_user_ioctl_verbs rdma_user_ioctl_cmds mlx4-abi mthca-abi"),
}

FLEXIBLE_ARRAY = (r"\[\];", "[0];")
# No edit changes a layout.
EDITS = {
    # An empty structure has size 0 in C, but 1 in C++.
    "infiniband/kern-abi.h": (r"(struct empty|_STRUCT_empty struct) \{\}", r"\1 { char none[0]; }"),
    # C++ allows a flexible array only at the very end of the outermost structure.
    "rdma/ib_user_verbs.h": FLEXIBLE_ARRAY,
    "rdma/rdma_user_ioctl_cmds.h": FLEXIBLE_ARRAY,
    "kernel-abi/ib_user_verbs.h": FLEXIBLE_ARRAY,
    # Only pointers to ioctl command buffers are used, and the code that builds one is not C++.
    "infiniband/cmd_ioctl.h": (r"(?s)\A.*\Z", "#include <rdma/ib_user_ioctl_verbs.h>\n"
                               "struct ibv_command_buffer;\n"),
}


def check_source(source: Path) -> None:
    project = source / "CMakeLists.txt"
    found = project.is_file() and re.search(r'IBVERBS_PABI_VERSION "(\d+)"', project.read_text())
    if not found:
        sys.exit(f"RDMA_CORE_SRC={source} is not the top folder of rdma-core's source.")
    if found[1] != PRIVATE_ABI:
        sys.exit(f"The provider needs rdma-core's private ABI {PRIVATE_ABI} (releases 34 to 56), "
                 f"but {source} has ABI {found[1]}.")


def stage(source: Path, output: Path) -> None:
    for folder, (origin, names) in HEADERS.items():
        (output / folder).mkdir(parents=True)
        for name in names.split():
            header = source / origin / f"{name}.h"
            if header.exists():
                shutil.copyfile(header, output / folder / header.name)

    (output / "kernel-abi").mkdir()
    subprocess.run([sys.executable, source / "buildlib/make_abi_structs.py", output / "rdma/ib_user_verbs.h",
                    output / "kernel-abi/ib_user_verbs.h"], check=True)
    release = re.findall(r'set\(PACKAGE_VERSION ("[\d.]+")', (source / "CMakeLists.txt").read_text())[0]
    (output / "config.h").write_text(f"#define IBVERBS_PABI_VERSION {PRIVATE_ABI}\n"
                                     f"#define RDMA_CORE_RELEASE {release}\n")

    for name, (pattern, replacement) in EDITS.items():
        header = output / name
        header.write_text(re.sub(pattern, replacement, header.read_text()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    check_source(Path(sys.argv[1]))
    stage(Path(sys.argv[1]), Path(sys.argv[2]))
