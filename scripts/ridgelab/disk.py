# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""For `make test-install`: the disk of a clean Debian 13 machine, with the packages from build/ in /root.

A guest has no network, so what the packages depend on waits in apt's cache.
"""

import os
import sys

from . import host
from .common import LabError, call, exclusive
from .tree import Tree

CLEAN = Tree(host.CACHE / "clean-machine")
STOCKED = Tree(host.CACHE / "stocked-machine")
OUTPUT = host.SOURCE / "build/lab/install"

# A machine that already does RDMA.
PACKAGES = """e2fsprogs ibverbs-providers ibverbs-utils initramfs-tools iproute2 opensm pciutils perftest
    rdma-core systemd systemd-sysv udev""".split()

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

DOWNLOAD = """
apt_ready
apt-get install -y -q --download-only /root/build/ridge*.deb
"""


def as_root(script: str, doing: str) -> None:
    folders = [CLEAN.root, STOCKED.root, OUTPUT, host.SOURCE / "build"]
    prologue = "clean=$1 stocked=$2 output=$3 build=$4"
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
        rm -rf --one-file-system "$stocked"
        cp -a --reflink=auto "$clean" "$stocked"
        install -Dm 644 -t "$stocked/root/build" "$build"/ridge*.deb
        """, "copy the clean machine")
    STOCKED.run(DOWNLOAD, "download what the packages need")
    as_root("""
        install -m 644 "$stocked"/boot/vmlinuz-* "$output/vmlinuz"
        install -m 644 "$stocked"/boot/initrd.img-* "$output/initrd.img"
        rm -f "$output/disk" "$stocked/usr/sbin/policy-rc.d"
        bwrap --ro-bind "$clean" / --ro-bind "$stocked" /mnt --bind "$output" /share \\
            --dev /dev --proc /proc /usr/sbin/mke2fs -q -t ext4 -E lazy_itable_init=0 -d /mnt /share/disk 4G
        rm -rf --one-file-system "$stocked"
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
