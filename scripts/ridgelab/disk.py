# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""For `make test-install`: the disk of a clean Debian 13 machine, with the packages in build/ installed.

apt and DKMS run natively in the machine's root, because an emulated CPU would compile for half an hour.
"""

import os
import sys

from . import host
from .common import LabError, call, exclusive, say
from .tree import Tree

CLEAN = Tree(host.CACHE / "clean-debian")
INSTALLED = Tree(host.CACHE / "installed-debian")
COMPILER_CACHE = host.CACHE / "dkms-ccache"
OUTPUT = host.SOURCE / "build/lab/install"

# A machine that already does RDMA. g++ is there for ccache to wrap.
PACKAGES = """ccache e2fsprogs g++ ibverbs-providers ibverbs-utils initramfs-tools iproute2 opensm pciutils
    perftest rdma-core systemd systemd-sysv udev""".split()

# Under emulation depmod would take minutes over all of Debian's modules, and each boot over these units.
SLIM = """
release=$(cat /var/lib/ridge-lab/kernel-6.12)
modprobe -S "$release" --show-depends -a virtio_blk ext4 crc32c 9p 9pnet_virtio autofs4 mlx4_ib mlx4_en \\
    ib_mthca ib_ipoib ib_umad rdma_ucm | awk '$1 == "insmod" { print $2 }' >/tmp/needed
find "/lib/modules/$release/kernel" -name '*.ko*' | grep -vFf /tmp/needed | xargs -r rm
depmod "$release"
systemctl mask getty.target serial-getty@.service modprobe@.service ldconfig.service e2scrub_reap.service \\
    systemd-hwdb-update.service systemd-journal-catalog-update.service timers.target
"""

# ConnectX's stock driver loads from the initramfs, and InfiniHost's later, from udev.
CONFIGURE = """
echo MODULES=list >/etc/initramfs-tools/conf.d/lab
printf '%s\\n' virtio_pci virtio_blk ext4 mlx4_core mlx4_ib >>/etc/initramfs-tools/modules
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
echo guest0 >/etc/hostname
update-initramfs -c -k "$release"
cat >/etc/systemd/system/lab-job.service <<EOF
[Unit]
After=multi-user.target rdma-hw.target
SuccessAction=reboot
FailureAction=reboot
[Service]
Type=oneshot
ExecStart=mount --mkdir -t 9p -o trans=virtio,cache=none share /share
ExecStart=bash /share/job
EOF
systemctl add-wants graphical.target lab-job.service
touch /var/lib/ridge-lab/configured
"""

INSTALL = """
find /etc/libibverbs.d /etc/modprobe.d /etc/rdma /boot -type f | xargs sha256sum >/root/before.sha256
apt_ready
PATH=/usr/lib/ccache:$PATH CCACHE_DIR=/transfer/ccache apt_add /transfer/*.deb
cp /boot/vmlinuz-* /transfer/vmlinuz
cp /boot/initrd.img-* /transfer/initrd.img
"""


def as_root(script: str, doing: str) -> None:
    folders = [CLEAN.root, INSTALLED.root, COMPILER_CACHE, OUTPUT, host.SOURCE / "build"]
    prologue = "clean=$1 installed=$2 cache=$3 output=$4 build=$5"
    call(host.as_root(["sh", "-ec", f"{prologue}\n{script}", "sh", *folders]), doing)


def prepare_clean_root() -> None:
    if not CLEAN.done("bootstrap"):
        CLEAN.bootstrap()
    if not CLEAN.done("configured"):
        CLEAN.add_packages(PACKAGES)
        CLEAN.add_kernel("6.12")
        CLEAN.run(SLIM + CONFIGURE, "configure the clean machine")


def make_disk() -> None:
    as_root("""
        rm -rf --one-file-system "$installed"
        cp -a --reflink=auto "$clean" "$installed"
        mkdir -p "$installed/transfer" "$cache"
        cp "$build"/ridge*.deb "$installed/transfer"
        cp -al "$cache" "$installed/transfer/ccache"
        """, "copy the clean machine")
    say("installing the packages; DKMS builds the module natively")
    INSTALLED.run(INSTALL, "install the packages")
    as_root("""
        rm -rf "$cache"
        mv "$installed/transfer/ccache" "$cache"
        install -m 644 "$installed/transfer/vmlinuz" "$installed/transfer/initrd.img" "$output"
        rm -r "$installed/transfer" "$installed/usr/sbin/policy-rc.d"
        rm -f "$output/disk"
        bwrap --ro-bind "$clean" / --ro-bind "$installed" /mnt --bind "$output" /share \\
            --dev /dev --proc /proc /usr/sbin/mke2fs -q -t ext4 -E lazy_itable_init=0 -d /mnt /share/disk 4G
        rm -rf --one-file-system "$installed"
        """ + f'chown {os.getuid()} "$output/disk"', "make the disk")


def main() -> None:
    host.need_bubblewrap()
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with exclusive(host.CACHE / "disk.lock", "make a disk"):
        prepare_clean_root()
        make_disk()


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
