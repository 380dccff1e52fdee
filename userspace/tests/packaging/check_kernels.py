# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""DKMS on the oldest, the usual and the newest kernel. `make test-kernels` runs it."""

import re
import shutil
import subprocess

import pytest

from harness import Session
from ridgelab import kernels, paths


def build(*command):
    """Warnings count: objtool and modpost do not fail a build."""
    made = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert made.returncode == 0 and "warning" not in made.stdout.lower(), made.stdout


@pytest.mark.parametrize("name, compiler", [("6.1", 12), ("6.12", 14), ("latest", 14)])
def test_dkms_builds_a_module_that_passes_traffic(name, compiler):
    kernel, root = kernels.find(name), paths.BUILD / "dkms" / name
    shutil.rmtree(root, ignore_errors=True)
    build("make", "-s", "install-dkms", f"DESTDIR={root}")
    (source,) = (root / "usr/src").iterdir()
    build("dkms", "build", source.name.replace("-", "/"), "-k", kernel.release,
          "--sourcetree", source.parent, "--dkmstree", root)
    (built,) = root.glob(f"ridge/*/{kernel.release}/*")
    (log,), (module,) = built.glob("log/*"), built.glob("module/*.ko*")
    assert "warning" not in log.read_text().lower()
    assert f"CONFIG_GCC_VERSION={compiler}" in (kernel.headers / ".config").read_text()

    session = Session(f"kernel-{name}", f"--kernel {name} --card connectx3 --card sinai --driver none", {
        "traffic": f"""
            modprobe -a ib_uverbs ib_umad; insmod {module}
            opensm --once --timeout 2000 --log_file /tmp/opensm.log
            ridge-datacheck --device mlx4_0 --peer-device mthca0"""})
    assert re.search(r"^ok +UD", session.output("traffic"), re.M)
    session.assert_clean()
