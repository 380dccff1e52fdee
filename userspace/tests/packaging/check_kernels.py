# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The oldest and the newest kernel, and arm64. `make test-kernels` runs it."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import Session
from ridgelab import arm64, kernels, paths

STEPS = {"datacheck": "ridge-datacheck --device mlx4_0 --peer-device mthca0"}


def build_module(headers):
    """Warnings count: objtool and modpost do not fail a build."""
    made = subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "module", f"KDIR={headers}"],
                          capture_output=True, text=True)
    assert made.returncode == 0 and "warning" not in made.stderr.lower(), made.stderr


@pytest.mark.parametrize("kernel", ["6.1", "latest"])
def test_the_module_builds_and_passes_traffic(kernel):
    build_module(kernels.find(kernel).headers)
    options = f"--kernel {kernel} --card connectx3 --card sinai"
    session = Session(f"kernel-{kernel}", options, STEPS)
    for step in STEPS:
        session.outputs(step)
    session.assert_clean()


def test_the_module_cross_compiles_for_arm64_with_16_kib_pages():
    headers = Path((paths.STATE / arm64.STEP).read_text().strip())
    assert "CONFIG_ARM64_16K_PAGES=y" in (headers / ".config").read_text()
    build_module(headers)
    module = paths.BUILD / "module" / headers.name.removeprefix("linux-headers-") / "ib_ridge.ko"
    assert "AArch64" in subprocess.check_output(["readelf", "--file-header", module], text=True)
