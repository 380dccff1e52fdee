# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Adds Debian's kernel headers for arm64 with 16 KiB pages to the tree, for `make test-kernels`."""

import sys

from . import host, paths
from .common import LabError, exclusive
from .tree import Tree

STEP = "headers-arm64-16k"  # its file holds the folder

# Unpacked by hand, since installing a foreign architecture's headers would remove the native compiler.
# apt's lists for that architecture are kept out of the tree.
UNPACK = f"""
apt_ready
apt_add g++-aarch64-linux-gnu
cd /tmp
mkdir -p lists/partial
foreign="-o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State::Lists=/tmp/lists
    -o Dir::Cache=/tmp -o APT::Sandbox::User=root"
name=linux-headers-$(sed 's/-amd64$//' {paths.STATE}/kernel-6.12)-arm64-16k
apt-get $foreign update --error-on=any
apt-get $foreign download "$name"
dpkg-deb --extract "$name"_*.deb unpacked
cp -a "unpacked/usr/src/$name" /usr/src
echo "/usr/src/$name" >{paths.STATE}/{STEP}
"""

if __name__ == "__main__":
    tree = Tree(host.TREE)
    try:
        with exclusive(host.CACHE / "setup.lock", "finish its set-up"):
            if not tree.done(STEP):
                tree.run(UNPACK, "add the arm64 headers")
    except LabError as error:
        sys.exit(f"lab: {error}")
