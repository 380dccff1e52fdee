# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""For `make test-install`: the disk of a clean machine of each Debian release that is named.

Ridge's packages are built on a copy of that machine, with its compiler and its rdma-core, and wait in /root.
A guest has no network, so what they depend on waits in apt's cache. Only ridge-dkms is installed ahead of the
first boot, since its build would take half an hour on an emulated CPU.
"""

import os
import shlex
import sys

from . import host
from .common import LabError, call, exclusive, output_of, say
from .tree import Tree

# Each release's suite, and what manages its network. ifupdown2 is Proxmox's, and systemd has its own.
RELEASES = {"12": ("bookworm", "ifupdown2"), "13": ("trixie", "ifupdown ifenslave bridge-utils"),
            "sid": ("sid", "")}

# A machine that already does RDMA.
PACKAGES = """busybox e2fsprogs ibverbs-providers ibverbs-utils initramfs-tools iproute2 iputils-ping jq
    linux-headers-amd64 linux-image-amd64 mount opensm pciutils perftest procps rdma-core systemd
    systemd-sysv udev"""
BUILD_TOOLS = "build-essential ccache debhelper libibverbs-dev python3".split()

# Under emulation depmod would take minutes over all of Debian's modules, and each boot over these units.
SLIM = """
release=$(ls /lib/modules)
modprobe -S "$release" --show-depends -a virtio_pci virtio_blk virtio_net ext4 9p 9pnet_virtio autofs4 \\
    mlx4_ib mlx4_en ib_mthca ib_ipoib ib_umad rdma_ucm bonding bridge 8021q |
    awk '$1 == "insmod" { sub(/.*kernel/, "", $2); print $2 }' >/tmp/needed
find "/lib/modules/$release/kernel" -name '*.ko*' ! -name 'crc32c*' | grep -vFf /tmp/needed | xargs -r rm
depmod "$release"
systemctl mask getty.target serial-getty@.service modprobe@.service ldconfig.service e2scrub_reap.service \\
    systemd-hwdb-update.service systemd-journal-catalog-update.service timers.target \\
    systemd-networkd-wait-online.service systemd-firstboot.service systemd-binfmt.service
"""

# ConnectX's stock driver loads from the initramfs, and InfiniHost's later, from udev.
CONFIGURE = """
echo MODULES=list >/etc/initramfs-tools/conf.d/lab
printf '%s\\n' virtio_pci virtio_blk ext4 mlx4_core mlx4_en mlx4_ib >>/etc/initramfs-tools/modules
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
echo guest0 >/etc/hostname
rm -f /boot/initrd.img-*
update-initramfs -c -k "$release"
cat >/etc/systemd/system/lab-job.service <<EOF
[Unit]
After=multi-user.target rdma-hw.target
SuccessAction=reboot
FailureAction=reboot
[Service]
Type=oneshot
ExecStart=mount -t 9p -o trans=virtio,cache=none share /share
ExecStart=mount -t 9p -o trans=virtio,cache=loose source /ridge
ExecStart=bash /share/job
EOF
systemctl add-wants graphical.target lab-job.service
touch /var/lib/ridge-lab/configured
"""

INSTALL_MODULE = """
apt_ready
find /etc/libibverbs.d /etc/modprobe.d /etc/rdma /boot -type f -exec sha256sum {} + >/root/before.sha256
apt_add /root/build/ridge-dkms_*.deb
apt-get install -y -q --download-only /root/build/ridge*.deb
"""


class Machine:
    def __init__(self, release: str) -> None:
        self.release = release
        suite, self.manager = RELEASES[release]
        self.home = host.CACHE / "machines" / release
        self.clean, self.builder, self.stocked = (Tree(self.home / name, suite)
                                                  for name in ("clean", "builder", "stocked"))
        self.output = host.SOURCE / "build/lab/install" / release

    def as_root(self, script: str, doing: str) -> None:
        prologue = 'source=$1 output=$2; cd "$3"'
        call(host.as_root(["sh", "-ec", f"{prologue}\n{script}", "sh", host.SOURCE, self.output, self.home]),
             doing)

    def copy_clean_root(self, name: str) -> None:
        self.as_root(f"rm -rf --one-file-system {name}; cp -a --reflink=auto clean {name}", "copy a machine")

    def prepare_clean_root(self) -> None:
        if not self.clean.done("bootstrap"):
            self.clean.bootstrap()
        if not self.clean.done("configured"):
            self.clean.add_packages(f"{PACKAGES} {self.manager}".split())
            self.clean.run(SLIM + CONFIGURE, "configure the clean machine")

    def build_packages(self) -> None:
        if not self.builder.done("package-debhelper"):
            self.copy_clean_root("builder")
            self.builder.add_packages(BUILD_TOOLS + ["lintian"] * (self.release == "13"))
        self.as_root("""
            find builder/ridge -mindepth 1 -delete
            tar -C "$source" -c --exclude=./build --exclude=./.git . | tar -C builder/ridge -x
            """, "copy the source")
        version = output_of([host.SOURCE / "packaging/version"]).strip()
        self.builder.run(f"""
            apt_ready
            export DEB_BUILD_PROFILES={shlex.quote(os.environ.get("DEB_BUILD_PROFILES", ""))}
            HOME=/root PATH=/usr/lib/ccache:$PATH CCACHE_SLOPPINESS=pch_defines,time_macros \\
                /ridge/packaging/make-deb {version} host
            # Only the want of its source excuses a missing provider.
            ls /ridge/build/ridge-provider_* || grep 'apt cannot fetch' /ridge/build/provider.log
            """, "build the packages")

    def make_disk(self) -> None:
        self.copy_clean_root("stocked")
        self.as_root("install -Dm 644 -t stocked/root/build builder/ridge/build/ridge*.deb", "copy packages")
        self.stocked.run(INSTALL_MODULE, "install ridge-dkms")
        self.as_root(f"""
            install -m 644 stocked/boot/vmlinuz-* "$output/vmlinuz"
            install -m 644 stocked/boot/initrd.img-* "$output/initrd.img"
            rm -f "$output/disk" stocked/usr/sbin/policy-rc.d
            bwrap --ro-bind clean / --ro-bind stocked /mnt --bind "$output" /share --dev /dev --proc /proc \\
                /usr/sbin/mke2fs -q -t ext4 -E lazy_itable_init=0 -d /mnt /share/disk 4G
            rm -rf --one-file-system stocked
            chown {os.getuid()} "$output/disk"
            """, "make the disk")


def main(releases: list[str]) -> None:
    if unknown := [release for release in releases if release not in RELEASES]:
        raise LabError(f"there is no release '{unknown[0]}'; there are {', '.join(RELEASES)}")
    host.need_bubblewrap()
    for machine in map(Machine, releases):
        machine.output.mkdir(parents=True, exist_ok=True)
        with exclusive(machine.home / "lock", "make a disk"):
            for doing, step in (("setting up a machine", machine.prepare_clean_root),
                                ("building the packages", machine.build_packages),
                                ("making its disk", machine.make_disk)):
                say(f"Debian {machine.release}: {doing}")
                step()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except LabError as error:
        sys.exit(f"lab: {error}")
