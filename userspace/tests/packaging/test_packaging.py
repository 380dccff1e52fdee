# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The check before a build, and `make install`. `make test-install` and `make test-kernels` go further."""

import os
import subprocess
from pathlib import Path

import pytest

GOOD = {"MODULES": "y", "64BIT": "y", "PCI": "y", "INFINIBAND": "m", "INFINIBAND_USER_ACCESS": "m",
        "NET_DEVLINK": "y", "CC_IS_GCC": "y", "GCC_VERSION": "140200",
        "CC_VERSION_TEXT": "gcc (Debian 14.2.0-19) 14.2.0"}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def headers(folder, release="6.12.0", **changes):
    settings = [f"CONFIG_{key}={value}\n" for key, value in {**GOOD, **changes}.items() if value]
    for name, text in (("config/auto.conf", "".join(settings)),
                       ("generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n')):
        (folder / "include" / name).parent.mkdir(parents=True)
        (folder / "include" / name).write_text(text)
    return folder


@pytest.mark.parametrize("release", ["6.1.0-50-amd64", "6.12.117+deb13-amd64", "7.3.4", "10.0"])
def test_a_good_kernel_passes_in_silence(tmp_path, release):
    checked = run("packaging/check-kernel", headers(tmp_path, release))
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("message, changes", [
    ("no kernel headers", None),
    ("older than 6.1", {"release": "5.15.0"}),
    ("(CONFIG_INFINIBAND)", {"INFINIBAND": ""}),
    ("(CONFIG_64BIT)", {"64BIT": ""}),
    ("not built with GCC", {"CC_IS_GCC": ""}),
    ("GCC older than 12", {"GCC_VERSION": "110400"}),
    ("Install g++-99", {"CC_VERSION_TEXT": '"x86_64-linux-gnu-gcc-99 (Debian 99.1) 99.1"'})])
def test_a_build_that_cannot_work_gets_one_message(tmp_path, message, changes):
    if changes:
        headers(tmp_path, **changes)
    built = run("make", "-s", "module", f"KDIR={tmp_path}")
    said = [line for line in built.stderr.splitlines() if not line.startswith("make")]
    assert built.returncode and len(said) == 1 and message in said[0]


def test_install_and_uninstall(tmp_path):
    def make(*targets):
        made = run("make", "-s", "-o", "module", *targets, f"DESTDIR={tmp_path}", "PREFIX=/opt/ridge")
        assert made.returncode == 0, made.stderr

    make("install", "install-dkms")
    prefix, release = tmp_path / "opt/ridge", Path(os.environ["KDIR"]).parent.name
    assert (tmp_path / "lib/modules" / release / "updates/ib_ridge.ko").exists()
    assert "/opt/ridge/bin/ridgectl boot" in (
        prefix / "lib/systemd/system/sysinit.target.wants/ridge.service").read_text()
    assert run(prefix / "bin/ridge-model", "--help").returncode == 0
    status = run(prefix / "bin/ridgectl", "status").stdout
    assert "built for rdma-core" in status and "Rebuild it" not in status

    make("uninstall")
    assert [path for path in tmp_path.rglob("*") if path.is_symlink() or path.is_file()] == []
