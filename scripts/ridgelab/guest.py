# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One guest: its job description, its QEMU, and what comes back from it."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import BinaryIO

from . import arm64, paths, shell
from .boot_kit import BootKit
from .common import output_of, read_or_empty
from .options import Options

KERNEL_REPORT = re.compile(
    r"(?<!modprobe: )WARNING:|\bBUG[: ]|\bOops\b|\bUBSAN:|\bKASAN:|Kernel panic|general protection fault"
    r"|DMA-API: .*(driver|cacheline)|kmemleak: \d+ new suspected|INFO: (task .* blocked|trying to register)"
    r"|rcu.*detected stall|irq \d+: nobody cared|DMAR: .*fault")
LAST_WORDS = "lab: guest finished"
X86_MACHINE = "qemu-system-x86_64 -cpu max,la57=off -machine q35,sata=off,smbus=off,i8042=off"
# This CPU has each page size, and no pointer authentication, which is slow to emulate.
ARM64_MACHINE = "qemu-system-aarch64 -cpu neoverse-n1 -machine virt,gic-version=3"


class Relay:
    """Copies a growing file to one of our streams, in whole lines if other guests write there too."""

    def __init__(self, path: Path, stream: BinaryIO, whole_lines: bool) -> None:
        self.source = path.open("w+b", buffering=0)
        self.stream = stream
        self.whole_lines = whole_lines
        self.held = b""

    def pump(self, last: bool) -> None:
        self.held += self.source.read()
        end = self.held.rfind(b"\n") + 1 if self.whole_lines and not last else len(self.held)
        self.stream.write(self.held[:end])
        self.stream.flush()
        self.held = self.held[end:]


def card_socket(scratch: Path, guest: int, card: int) -> Path:
    return scratch / f"card-{guest}-{card}.sock"


def control_socket(scratch: Path, guest: int) -> Path:
    return scratch / f"control-{guest}.sock"


def gateway_socket(scratch: Path, guest: int) -> Path:
    return scratch / f"gateway-{guest}.sock"


class Guest:
    def __init__(self, index: int, options: Options, kit: BootKit, scratch: Path, artifacts: Path) -> None:
        self.index, self.options, self.kit, self.scratch = index, options, kit, scratch
        self.mailbox = scratch / "run" / str(index)
        self.mailbox.mkdir(parents=True)
        (self.mailbox / "job").write_text(self.job())
        self.console = artifacts / f"console-{index}.log"
        self.relays = [Relay(self.mailbox / name, stream.buffer, options.guests > 1)
                       for name, stream in (("stdout", sys.stdout), ("stderr", sys.stderr))]
        self.has_terminal = options.action == "shell" and index == 0
        self.console.write_bytes(b"")
        with self.console.open("ab") as console:
            self.qemu = subprocess.Popen(self.qemu_command(), stderr=console,
                                         stdin=None if self.has_terminal else subprocess.DEVNULL,
                                         stdout=None if self.has_terminal else console)

    def job(self) -> str:
        options, provider = self.options, self.options.providers[self.index]
        variables = {**paths.environment(arm64.BUILD if options.is_arm64 else paths.BUILD), "HOME": "/root",
                     "LAB_GUEST": self.index, "LAB_GUESTS": options.guests}
        variables["PATH"] = f"{paths.GUEST_FILES}/bin:{variables['PATH']}"
        if provider == "ridge":
            variables["RDMAV_DRIVERS"] = variables["LAB_PROVIDER"]
        exports = [f"{key}={value}" for key, value in variables.items()]
        settings = {
            "driver": options.drivers[self.index], "provider": provider, "cards": len(options.cards),
            "all_cards": len(options.cards) * options.guests, "topology": options.topology,
            "subnet_manager": int(not options.no_sm and options.drivers[0] != "none"),
            "module_args": " ".join(options.module_args), "modules": self.kit.modules,
            "explain": int(options.explain), "foreign_nic": int(options.foreign_nic),
            "folder": paths.SHARE if options.share else paths.SOURCE, "last_words": LAST_WORDS}
        lines = [f"{key}={shlex.quote(str(value))}" for key, value in settings.items()]
        lines += [f"export {shlex.join(exports)}", f"user_env=({shlex.join(options.env)})",
                  f"command=({shlex.join(options.command)})"]
        return "\n".join(lines) + "\n"

    def kernel_command_line(self) -> str:
        # Without no_timer_check a busy host can make the guest's timer test panic.
        words = ["console=ttyAMA0" if self.options.is_arm64 else "console=ttyS0", "loglevel=5", "panic=-1",
                 "oops=panic", "no_timer_check", "mitigations=off", "tsc=reliable", "cryptomgr.notests",
                 f"LAB_GUEST={self.index}"]
        if not self.options.icount:
            # On a busy host a guest measures this badly, and its clock has then run 12 times too fast.
            words += [f"tsc_early_khz={int(output_of([paths.BUILD / 'bin/lab-tsc-rate']))}"]
        words += ["intel_iommu=on", "iommu.strict=1"] if self.options.iommu else []
        words += ["lab_share=1"] if self.options.share else []
        words += ["pci=nomsi"] if self.options.intx else []
        return " ".join(words + self.options.kernel_args)

    def qemu_command(self) -> list[str]:
        options = self.options
        command = [
            *(ARM64_MACHINE if options.is_arm64 else X86_MACHINE).split(),
            "-accel", "tcg,thread=single" if options.one_thread else "tcg", *self.memory_arguments(),
            "-smp", f"{options.cpus},sockets={options.cpus if options.numa else 1}",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            *(shell.console_arguments(self.console) if self.has_terminal else ["-serial", "stdio"]),
            "-chardev", f"socket,id=control,path={control_socket(self.scratch, self.index)}",
            "-serial", "chardev:control",
            "-kernel", str(self.kit.image), "-initrd", str(self.kit.initramfs),
            "-append", self.kernel_command_line()]
        if self.has_terminal:
            command += shell.TERMINAL_ARGUMENTS
        if options.icount:
            command += ["-icount", "shift=0,sleep=on"]
        if options.plugin:
            command += ["-plugin", options.plugin]
        if options.iommu:
            command += ["-device", "intel-iommu,intremap=on,caching-mode=on"]
        return command + self.folder_arguments() + self.card_arguments() + self.foreign_nic_arguments()

    def memory_arguments(self) -> list[str]:
        """The model reaches it through shared files."""
        size, nodes = self.options.memory.upper(), self.options.cpus if self.options.numa else 1
        each = int(size.rstrip("MG")) * (1024 if size.endswith("G") else 1) // nodes
        arguments = ["-m", f"{each * nodes}M"]
        for node in range(nodes):
            arguments += ["-object", f"memory-backend-memfd,id=ram{node},size={each}M,share=on"]
            arguments += (["-numa", f"node,cpus={node},memdev=ram{node}"] if self.options.numa
                          else ["-machine", "memory-backend=ram0"])
        return arguments

    def folder_arguments(self) -> list[str]:
        folders = {"tree": arm64.ROOT if self.options.is_arm64 else paths.TREE, "source": paths.SOURCE,
                   "cache": paths.CACHE}
        exports = [(tag, path, "on") for tag, path in folders.items()] + [("run", self.mailbox.parent, "off")]
        exports += [("share", self.options.share, "off")] if self.options.share else []
        arguments = []
        if self.options.can_sleep:
            arguments += ["-device", "pcie-root-port,id=folders,chassis=0,addr=1e,hotplug=off"]
        for function, (tag, path, read_only) in enumerate(exports):
            escaped = str(path).replace(",", ",,")
            device = f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"
            if self.options.can_sleep:
                # 9p does not survive a reset of its device, and only one behind a port can sleep without.
                device += f",bus=folders,addr=0.{function},multifunction=on,x-pcie-pm-no-soft-reset=on"
            arguments += ["-fsdev", f"local,id={tag},path={escaped},security_model=none,multidevs=remap,"
                          f"readonly={read_only}", "-device", device]
        return arguments

    def card_arguments(self) -> list[str]:
        arguments = []
        for card in range(len(self.options.cards)):
            port = f"pcie-root-port,id=port{card},chassis={card + 1},addr={0x10 + card:x},hotplug=off"
            # After a bus reset Linux waits for a faster link to say that it is up, and QEMU's never does.
            port += ",x-speed=2_5,x-width=8"
            # A reply that misses QEMU's own time limit corrupts the connection for good.
            device = {"driver": "vfio-user-pci", "bus": f"port{card}", "x-msg-timeout": 600_000,
                      "socket": {"type": "unix", "path": str(card_socket(self.scratch, self.index, card))}}
            arguments += ["-device", port, "-device", json.dumps(device)]
        return arguments

    def foreign_nic_arguments(self) -> list[str]:
        socket = gateway_socket(self.scratch, self.index)
        return ["-netdev", f"stream,id=wire,server=off,addr.type=unix,addr.path={socket}", "-device",
                f"virtio-net-pci,netdev=wire,romfile=,mac=52:54:00:00:00:{self.index + 1:02x}"
                ] * self.options.foreign_nic

    def pump(self, last: bool = False) -> None:
        for relay in self.relays:
            relay.pump(last)

    def finished(self) -> bool:
        """The last words follow every kernel message of the run on the console."""
        return (self.mailbox / "status").exists() and LAST_WORDS in read_or_empty(self.console)

    def status(self) -> int:
        return int((self.mailbox / "status").read_text())

    def breakdown(self) -> str | None:
        if reason := read_or_empty(self.mailbox / "failure").strip():
            return f"guest {self.index}: {reason}"
        if self.qemu.poll() is not None:
            last_line = (read_or_empty(self.console).strip().splitlines() or ["no output"])[-1]
            return f"guest {self.index} stopped early: {last_line}"
        return None

    def kernel_reports(self) -> list[str]:
        reports = filter(KERNEL_REPORT.search, read_or_empty(self.console).splitlines())
        return [f"guest {self.index}'s kernel: {line.strip()}" for line in reports]

    def freeze(self) -> None:
        self.qemu.send_signal(signal.SIGSTOP)

    def stop(self) -> None:
        self.qemu.kill()
        self.qemu.wait()
