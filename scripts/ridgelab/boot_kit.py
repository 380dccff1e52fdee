# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a kernel needs to boot as a guest: an initramfs, and a module index that knows Ridge."""

import hashlib
import lzma
import shutil
import subprocess
from pathlib import Path

from . import arm64, paths
from .common import call, exclusive, output_of
from .kernels import Kernel

ROOT_FILESYSTEM_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
# Unpacked ahead of time, because xz is slow under emulation.
EVERYDAY_MODULES = ("mlx4_ib", "ib_mthca", "ib_ipoib", "ib_umad", "rdma_ucm")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class BootKit:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.ridge_modules = sorted((paths.BUILD / "module" / kernel.release).glob("*.ko"))
        self.folder = paths.CACHE / "boot" / f"{kernel.release}-{self.fingerprint()}"
        self.image = self.folder / "kernel"
        self.initramfs = self.folder / "initramfs"
        self.modules = self.folder / "lib/modules" / kernel.release
        with exclusive(paths.CACHE / "boot/lock", "prepare a kernel"):
            if not (self.folder / "done").exists():
                self.assemble()

    def fingerprint(self) -> str:
        # The index links to Ridge's modules, so only their names and needs matter, not their code.
        parts = [Path(__file__).read_text(), (paths.GUEST_FILES / "init").read_text(),
                 str(self.kernel.image.stat().st_mtime_ns)]
        parts += [ko.name + output_of(["modinfo", "-F", "depends", ko]) for ko in self.ridge_modules]
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]

    def assemble(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.index_modules()
        self.pack_initramfs()
        self.unpack_image()
        (self.folder / "done").touch()

    def index_modules(self) -> None:
        updates = self.modules / "updates"
        updates.mkdir(parents=True)
        (self.modules / "kernel").symlink_to(self.kernel.modules / "kernel")
        (self.modules / "build").symlink_to(self.kernel.headers)
        for listing in [*self.kernel.modules.glob("modules.builtin*"), self.kernel.modules / "modules.order"]:
            shutil.copy(listing, self.modules)
        for ko in self.ridge_modules:
            (updates / ko.name).symlink_to(ko)
        self.unpack_modules(EVERYDAY_MODULES, updates)
        call(["depmod", "-b", self.folder, self.kernel.release], "index the guest's modules")

    def unpack_modules(self, names: tuple[str, ...], into: Path) -> list[str]:
        """Copies modules and what they need, and returns the file names in loading order."""
        root = self.kernel.modules.parents[2]
        plan = output_of(["modprobe", "-d", root, "-S", self.kernel.release, "--show-depends",
                          "--ignore-install", "-a", *names])
        steps = [line.split() for line in plan.splitlines()]
        files = dict.fromkeys(Path(step[1]) for step in steps if step[0] == "insmod")
        for file in files:
            content = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
            (into / file.name.removesuffix(".xz")).write_bytes(content)
        return [file.name.removesuffix(".xz") for file in files]

    def pack_initramfs(self) -> None:
        root = self.folder / "early"
        root.mkdir()
        shutil.copy((arm64.ROOT if self.kernel.is_arm64 else Path("/")) / "usr/bin/busybox", root)
        shutil.copy(paths.GUEST_FILES / "init", root)
        (root / "load-order").write_text(" ".join(self.unpack_modules(ROOT_FILESYSTEM_MODULES, root)) + "\n")
        call(["sh", "-ec", 'cd "$1"; find . | cpio -o -H newc --quiet >"$2"', "sh", root, self.initramfs],
             "pack the initramfs")
        shutil.rmtree(root)

    def unpack_image(self) -> None:
        """QEMU boots a plain ELF kernel too, which spares each guest the decompression."""
        image = self.kernel.image.read_bytes()
        if not image.startswith(b"\x7fELF") and ZSTD_MAGIC in image:
            # zstd complains of the bytes that follow the payload, after writing all of it.
            payload = subprocess.run(["zstd", "-dc"], input=image[image.index(ZSTD_MAGIC):],
                                     capture_output=True).stdout
            image = payload if payload.startswith(b"\x7fELF") else image
        self.image.write_bytes(image)
