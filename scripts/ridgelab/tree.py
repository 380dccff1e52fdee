# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Builds the Debian 13 tree. A step is marked done last, so an interrupted one simply runs again."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path

from . import arm64, host, kernels, paths
from .common import Command, LabError, call, exclusive, output_of, say
from .options import Options

SUITE = "trixie"
BASE = """busybox-static ccache cpio g++ ibverbs-providers ibverbs-utils infiniband-diags iproute2
    iputils-ping kmod libibverbs-dev librdmacm-dev make opensm pciutils perftest procps python3 rdma-core
    rdmacm-utils tiny-initramfs valgrind xz-utils zstd""".split()
# From version 22, clang-tidy spends no time on the standard library.
TEST_TOOLS = """clang-format clang-tidy-22 dpkg-dev ethtool flake8 libclang-rt-22-dev libgmock-dev
    libgtest-dev libibumad-dev mypy python3-pytest shellcheck sparse""".split()
KERNEL_BUILD_TOOLS = "bc bison flex libelf-dev libssl-dev linux-source-6.12".split()
KERNEL_SUITES = {"6.12": SUITE, "6.1": "bookworm", "latest": f"{SUITE}-backports"}

# The host's way to reach the archive; its sources and pins are for another release.
INHERITED_APT_SETTING = re.compile(r'Acquire::(https?::(Proxy|Verify)\S*|Check-\S+|Retries) ".+";', re.I)

# What an interrupted apt left half done is finished before anything new starts.
APT = """
apt_ready() { dpkg --configure -a || true; apt-get update --error-on=any; apt_add --fix-broken; }
apt_add() { apt-get install -y -q --no-install-recommends "$@"; apt-get clean; }
add_source() {
    mirror=$(awk '$1 == "deb" { for (i = 2; $i !~ /:\\//; i++); print $i; exit }' /etc/apt/sources.list)
    echo "$1 $mirror $2 main" >"/etc/apt/sources.list.d/$1-$2.list"
}
"""


class Tree:
    def __init__(self, root: Path, suite: str = SUITE) -> None:
        self.root, self.suite = root, suite
        self.state = paths.under(root, paths.STATE)

    def missing_steps(self, options: Options) -> list[tuple[str, Callable[[], None]]]:
        packages = [*BASE, *options.packages]
        packages += TEST_TOOLS if options.test_tools else []
        packages += ["g++-12"] if options.kernel == "6.1" else []  # a module needs its kernel's compiler
        packages += KERNEL_BUILD_TOOLS if options.kernel in kernels.RECIPES else []
        new = sorted({name for name in packages if not self.done(f"package-{name}")})
        kernel = options.kernel

        steps: list[tuple[bool, str, Callable[[], None]]] = [
            (self.done("bootstrap"), "creating a Debian 13 tree", self.bootstrap),
            (not new, f"adding {' '.join(new) if len(new) <= 5 else f'{len(new)} packages'}",
             lambda: self.add_packages(new)),
            (self.done("qemu"), "adding QEMU", self.add_qemu),
            (self.done("rdma-core"), "adding rdma-core's source", self.add_rdma_core_source),
            (not options.is_arm64 or self.done("kernel-6.12"), "adding Linux 6.12",
             lambda: self.add_kernel("6.12")),
            (not options.is_arm64 or self.done("arm64"), "adding a root for arm64",
             lambda: self.run(arm64.root_script(f"{SUITE}-backports"), "add a root for arm64")),
            (kernel in kernels.RECIPES or self.done(f"kernel-{kernel}"), f"adding Linux {kernel}",
             lambda: self.add_kernel(kernel)),
        ]
        return [(title, step) for done, title, step in steps if not done]

    def done(self, step: str) -> bool:
        return (self.state / step).exists()

    def bootstrap(self) -> None:
        host.need_mmdebstrap()
        settings = filter(INHERITED_APT_SETTING.fullmatch, output_of(["apt-config", "dump"]).splitlines())
        call(host.as_root(["rm", "-rf", "--one-file-system", self.root]), "remove an unfinished tree")
        host.set_up_as_root(["mmdebstrap", "--verbose", "--variant=apt", "--include=ca-certificates",
                             f"--keyring={host.DEBIAN_KEYRING}", *(f"--aptopt={line}" for line in settings),
                             self.suite, self.root], "create the tree")
        self.run(f"""
            mkdir -p {paths.STATE} {' '.join(map(str, paths.MOUNT_POINTS))}
            printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
            chmod +x /usr/sbin/policy-rc.d
            echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/lab
            add_source deb-src {self.suite}
            touch {paths.STATE}/bootstrap""", "prepare the tree")

    def add_packages(self, names: list[str]) -> None:
        self.run(f"""
            apt_ready
            apt_add {shlex.join(names)}
            cd {paths.STATE}
            touch {shlex.join(f'package-{name}' for name in names)}""", "add the packages")

    def add_qemu(self) -> None:
        # vfio-user arrived in QEMU 10.1, which only the backports have.
        self.run(f"""
            add_source deb {SUITE}-backports
            apt_ready
            apt_add -t {SUITE}-backports qemu-system-x86
            touch {paths.STATE}/qemu""", "add QEMU")

    def add_rdma_core_source(self) -> None:
        self.run(f"""
            apt_ready
            cd /tmp
            apt-get source --tar-only --download-only -o APT::Sandbox::User=root \
                "rdma-core=$(dpkg-query -Wf '${{source:Version}}' libibverbs1)"
            mkdir -p {paths.RDMA_CORE}
            tar -xf rdma-core_*.orig.tar.?z --strip-components=1 --no-same-owner -C {paths.RDMA_CORE}
            touch {paths.STATE}/rdma-core""", "add rdma-core's source")

    def add_kernel(self, name: str) -> None:
        if name in arm64.KERNELS:
            self.run(arm64.kernel_script(name), f"add Linux {name}")
            return
        # By exact name, because the metapackages of different suites replace each other.
        suite = KERNEL_SUITES[name]
        needs_from = suite if name == "latest" else SUITE
        self.run(f"""
            if [ {suite} = bookworm ]; then
                add_source deb bookworm
                printf 'Package: *\\nPin: release n=bookworm\\nPin-Priority: 100\\n' \
                    >/etc/apt/preferences.d/bookworm
            fi
            apt_ready
            release=$(apt-cache show linux-image-amd64/{suite} |
                sed -n 's/^Depends:.*linux-image-\\([^ ,]*\\).*/\\1/p' | head -n 1)
            apt_add -t {needs_from} "linux-image-$release" "linux-headers-$release"
            chmod a+r "/boot/vmlinuz-$release"
            echo "$release" >{paths.STATE}/new-kernel
            mv {paths.STATE}/new-kernel {paths.STATE}/kernel-{name}""", f"add Linux {name}")

    def run(self, script: str, doing: str) -> None:
        """Runs a script as root in the tree, writable and with the host's network."""
        variables = {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive", "INITRD": "No",
                     "LANG": "C.UTF-8", **host.proxies()}
        command: Command = [
            "bwrap", "--bind", self.root, "/", "--dev", "/dev", "--proc", "/proc",
            "--perms", "1777", "--tmpfs", "/tmp", "--unshare-pid", "--die-with-parent", "--chdir", "/",
            "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf",
            "--ro-bind-try", "/etc/hosts", "/etc/hosts",
            "env", "-i", *(f"{key}={value}" for key, value in variables.items()),
            "sh", "-ec", f"umask 022\n{APT}{script}"]
        host.set_up_as_root(command, doing)


def prepare(options: Options) -> None:
    host.need_bubblewrap()
    tree = Tree(host.TREE)
    if not tree.missing_steps(options):
        return
    with exclusive(host.CACHE / "setup.lock", "finish its set-up"):
        steps = tree.missing_steps(options)
        if steps:
            say(f"setting up in {host.CACHE}; the details go to {host.SETUP_LOG.name} there")
        for position, (title, step) in enumerate(steps, 1):
            say(f"set-up {position}/{len(steps)}: {title}")
            step()


def require(options: Options) -> None:
    """From the inside the tree is read-only, so a nested lab can only use what is there."""
    for title, _ in Tree(Path("/")).missing_steps(options):
        raise LabError(f"{title} needs `scripts/lab setup` with the same options, outside the tree")
