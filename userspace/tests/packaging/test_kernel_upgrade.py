# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A kernel's installation finishes whatever becomes of Ridge's build, under Debian's own hooks and DKMS."""

import os
from pathlib import Path

import pytest

from layer import on_a_layer
from ridgectl import VERSION

pytestmark = pytest.mark.soak

RELEASE = Path(os.environ["KDIR"]).parent.name
SOURCE = f"/usr/src/ridge-{VERSION}"
INITRAMFS = f"/boot/initrd.img-{RELEASE}"

INSTALL_RIDGE = f"""
    make -s install-dkms
    dkms add ridge/{VERSION}
    rm -f {INITRAMFS}"""
INSTALL_KERNEL = f"""
    dpkg-reconfigure linux-image-{RELEASE} linux-headers-{RELEASE}
    test -s {INITRAMFS}"""
STATUS = "userspace/ridgectl/ridgectl status --json || true"
# The real source takes minutes, and `make test-kernels` builds it.
SMALL_SOURCE = f"""
    echo 'obj-m := ib_ridge.o' >{SOURCE}/Kbuild
    printf '#include <linux/module.h>\\nMODULE_LICENSE("GPL");\\n' >{SOURCE}/ib_ridge.c"""


@pytest.mark.parametrize("spoil, cause", [
    (f"sed -i '1i #error a changed interface' $(find {SOURCE} -name '*.c')", "#error a changed interface"),
    ("export KCXX=g++-99", "g++-99 is missing")], ids=["source", "compiler"])
def test_a_failed_build_is_passed_over_and_explained(spoil, cause):
    output = on_a_layer(INSTALL_RIDGE, spoil, INSTALL_KERNEL, STATUS)
    assert "stay on the stock driver" in output and cause in output.partition('"troubles"')[2]


def test_a_mended_build_is_installed_and_leaves_no_trouble():
    output = on_a_layer(INSTALL_RIDGE, SMALL_SOURCE, f"KCXX=g++-99 dkms autoinstall -k {RELEASE}",
                        INSTALL_KERNEL, f"test -e /lib/modules/{RELEASE}/updates/dkms/ib_ridge.ko*",
                        STATUS)
    assert "g++-99" not in output.partition('"troubles"')[2]
