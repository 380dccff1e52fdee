# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Copies the headers that a provider needs out of rdma-core's source, and makes them valid C++.

usage: stage_headers.py RDMA_CORE_SRC OUTPUT
"""
import re
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST_RELEASE = 34

# The folder in the output, the folder in the source, and the headers to take from it. The public ones are
# taken too, so that nothing depends on which release is installed.
HEADERS = [
    ("infiniband", "libibverbs", "driver cmd_ioctl kern-abi verbs verbs_api"),
    ("infiniband", "kernel-headers/rdma", "ib_user_ioctl_verbs"),
    ("ccan", "ccan", "list container_of check_type str str_debug build_assert"),
    ("util", "util", "compiler"),
    ("rdma", "kernel-headers/rdma",
     "ib_user_verbs ib_user_ioctl_cmds ib_user_ioctl_verbs rdma_user_ioctl_cmds mlx4-abi mthca-abi"),
]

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
    "infiniband/driver.h": (r"(?ms)^static inline void\nfill_attr_\w+\(.*?^\}\n", ""),
}


def configuration(source: Path) -> str:
    """The config.h that rdma-core's own build would write, as far as a provider needs it."""
    project = source / "CMakeLists.txt"
    text = project.read_text() if project.is_file() else ""
    settings = dict(re.findall(r'^set\((\w+) "([\d.]+)"', text, re.M))
    if not {"IBVERBS_PABI_VERSION", "PACKAGE_VERSION"} <= settings.keys():
        sys.exit(f"RDMA_CORE_SRC={source} is not the top folder of rdma-core's source.")
    release = settings["PACKAGE_VERSION"]
    major = int(release.partition(".")[0])
    if major < OLDEST_RELEASE:
        sys.exit(f"The provider needs rdma-core {OLDEST_RELEASE} or later, but {source} is {release}.")
    return (f"#define IBVERBS_PABI_VERSION {settings['IBVERBS_PABI_VERSION']}\n"
            f'#define RDMA_CORE_RELEASE "{release}"\n'
            f"#define RDMA_CORE_MAJOR {major}\n")


def stage(source: Path, output: Path) -> None:
    config = configuration(source)
    for folder, origin, names in HEADERS:
        (output / folder).mkdir(parents=True, exist_ok=True)
        for name in names.split():
            header = source / origin / f"{name}.h"
            if header.exists():
                shutil.copyfile(header, output / folder / header.name)

    (output / "kernel-abi").mkdir()
    subprocess.run([sys.executable, source / "buildlib/make_abi_structs.py", output / "rdma/ib_user_verbs.h",
                    output / "kernel-abi/ib_user_verbs.h"], check=True)
    (output / "config.h").write_text(config)

    for name, (pattern, replacement) in EDITS.items():
        header = output / name
        header.write_text(re.sub(pattern, replacement, header.read_text()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    stage(Path(sys.argv[1]), Path(sys.argv[2]))
