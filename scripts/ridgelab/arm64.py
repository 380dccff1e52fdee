# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Guests of another architecture: a second root inside the tree, and a cross compiler.

Debian's arm64 packages are only unpacked, since installing them would remove the native ones. apt's lists
for that architecture are kept out of the tree.
"""

from pathlib import Path

from . import paths

ROOT = Path("/opt/arm64")
BUILD = paths.BUILD / "arm64"
KERNELS = ("arm64-4k", "arm64-64k")  # Debian has only the first, so the lab builds the other
PACKAGES = """base-files bash busybox-static coreutils dash ethtool grep ibverbs-providers ibverbs-utils
    iproute2 iputils-ping kmod libgtest-dev libibumad-dev libibverbs-dev libstdc++6 mawk mount opensm perftest
    procps python3 sed util-linux"""

FOREIGN_APT = """
cd /tmp
mkdir -p lists/partial archives/partial
foreign="-o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State::Lists=/tmp/lists
    -o Dir::State::status=/dev/null -o Dir::Cache=/tmp -o APT::Sandbox::User=root"
apt-get $foreign update --error-on=any
"""


def root_script(backports: str) -> str:
    """A guest has this root at /lab/tree, and the last link lets it follow the host's paths."""
    return f"""
        apt_ready
        apt_add g++-aarch64-linux-gnu
        apt_add -t {backports} qemu-system-arm
        {FOREIGN_APT}
        apt-get $foreign install -y -q --download-only --no-install-recommends {' '.join(PACKAGES.split())}
        for package in archives/base-files_*.deb archives/*.deb; do
            dpkg-deb --extract "$package" {ROOT}
        done
        cd {ROOT}
        mkdir -p opt usr/lib/modules {' '.join(f'.{folder}' for folder in paths.MOUNT_POINTS)}
        cp /etc/passwd /etc/group etc
        ln -sf mawk usr/bin/awk
        ln -sfn {paths.TREE} .{ROOT}
        touch {paths.STATE}/arm64"""


def kernel_script(name: str) -> str:
    """The same version as the tree's own 6.12, whose headers it shares."""
    return f"""
        {FOREIGN_APT}
        release=$(sed 's/-amd64$//' {paths.STATE}/kernel-6.12)-arm64
        apt-get $foreign download "linux-headers-$release" "linux-image-$release"
        dpkg-deb --extract linux-headers-*.deb headers
        cp -a "headers/usr/src/linux-headers-$release" /usr/src
        dpkg-deb --extract linux-image-*.deb {ROOT}
        depmod -b {ROOT} "$release"
        echo "$release" >{paths.STATE}/kernel-{name}"""
