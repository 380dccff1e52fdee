# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The Debian packages under dpkg, without a guest. `make test-install` gives them a machine with cards."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from layer import on_a_layer

pytestmark = pytest.mark.soak

OFFERED = "grep -q libridge /etc/libibverbs.d/mlx4.driver"
NEW_CONFFILE = """
    mkdir -p /run/new/DEBIAN /run/new/etc/libibverbs.d
    printf '# changed\\ndriver mlx4\\n' >/run/new/etc/libibverbs.d/mlx4.driver
    echo /etc/libibverbs.d/mlx4.driver >/run/new/DEBIAN/conffiles
    dpkg --status ibverbs-providers | grep -E '^(Package|Version|Architecture|Maintainer|Description):' \\
        >/run/new/DEBIAN/control
    dpkg-deb --build /run/new"""


def make_deb(into, **variables):
    environment = os.environ | {"DEB_BUILD_PROFILES": "pkg.ridge.nomodel"} | variables
    made = subprocess.run(["make", "-s", "deb"], env=environment, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    packages = sorted(Path(shutil.move(file, into)) for file in Path("build").glob("ridge*.deb"))
    return [file.name.partition("_")[0] for file in packages], made.stderr


@pytest.fixture(scope="module")
def enabled(tmp_path_factory):
    """The module's build fails at once, which saves minutes and must not fail the installation."""
    folder = tmp_path_factory.mktemp("debs")
    assert make_deb(folder)[0] == ["ridge-dkms", "ridge-provider", "ridgectl"]
    return f"""
        KCXX=g++-99 dpkg --install {folder}/*.deb
        mkdir /etc/ridge; echo 01:00.0 >/etc/ridge/cards; ridgectl refresh; {OFFERED}"""


def test_only_a_purge_deletes_the_list(enabled):
    on_a_layer(enabled, f"""
        dpkg --remove ridge-dkms ridge-provider ridgectl
        test -s /etc/ridge/cards; {OFFERED} && exit 1
        dpkg --purge ridge-dkms ridge-provider ridgectl
        find /mnt/{{etc,usr,var/lib}} /run -iname '*ridge*' ! -type c ! -name '*.gz' | grep . && exit 1
        true""")


@pytest.mark.parametrize("upgrade", ["dpkg --install /run/new.deb",
                                     "dpkg --unpack /run/new.deb; dpkg --configure --pending"])
def test_an_upgrade_of_rdma_core_asks_nothing_and_keeps_the_provider(enabled, upgrade):
    output = on_a_layer(enabled, NEW_CONFFILE, upgrade, OFFERED, "cat /etc/libibverbs.d/mlx4.driver")
    assert "# changed\ndriver mlx4\ndriver /usr/lib/ridge" in output


def test_without_the_provider_the_other_packages_are_built(tmp_path):
    packages, messages = make_deb(tmp_path, RDMA_CORE_SRC=str(tmp_path))
    assert packages == ["ridge-dkms", "ridgectl"] and messages.count("the stock provider will serve") == 1
