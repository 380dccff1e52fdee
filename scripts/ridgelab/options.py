# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The command line."""

import argparse
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from . import arm64, report
from .common import LabError

CARDS = ("connectx3", "connectx3-pro", "connectx2", "sinai", "arbel", "arbel-compat", "tavor")
KERNELS = ("6.12", "6.1", "latest", "debug", *arm64.KERNELS)
MAX_GUESTS = 16
MAX_CARDS = 8
MAX_TIMEOUT = 10**7
FROM_REPORT = "from="


@dataclass
class Options:
    action: str = ""
    command: list[str] = field(default_factory=list)
    cards: list[str] = field(default_factory=list)
    guests: int = 1
    topology: str = "switch"
    drivers: list[str] = field(default_factory=lambda: ["ridge"])
    providers: list[str] = field(default_factory=lambda: ["ridge"])
    kernel: str = "6.12"
    cpus: int = 1
    one_thread: bool = False
    numa: bool = False
    memory: str = "1G"
    iommu: bool = False
    intx: bool = False
    icount: bool = False
    plugin: str = ""
    can_sleep: bool = False
    hostile: int | None = None
    strict: bool = False
    explain: bool = True
    faults: list[str] = field(default_factory=list)
    module_args: list[str] = field(default_factory=list)
    kernel_args: list[str] = field(default_factory=list)
    timeout: int = 600
    no_sm: bool = False
    foreign_nic: bool = False
    share: Path | None = None
    trace: Path | None = None
    capture: Path | None = None
    artifacts: Path | None = None
    packages: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    build: list[str] = field(default_factory=list)
    test_tools: bool = False

    @property
    def is_arm64(self) -> bool:
        return self.kernel in arm64.KERNELS

    @property
    def reports(self) -> list[Path]:
        return [Path(card.removeprefix(FROM_REPORT)) for card in self.cards if card.startswith(FROM_REPORT)]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LabError(f"{message} (see `{self.prog} --help`)")


def matching(pattern: str, expected: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.S):
            raise argparse.ArgumentTypeError(f"'{text}' is not {expected}")
        return text

    return check


def number(low: int, high: int) -> Callable[[str], int]:
    def check(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {low} to {high}")
        return int(text)

    return check


def list_of(*choices: str) -> Callable[[str], list[str]]:
    check = matching("|".join(choices), f"one of {', '.join(choices)}")
    return lambda text: [check(item) for item in text.split(",")]


def make_targets(text: str) -> list[str]:
    return [] if text == "none" else text.split(",")


def add_tree_options(parser: Parser) -> None:
    parser.add_argument("--package", dest="packages", action="append", metavar="NAME",
                        type=matching(r"[a-z0-9][a-z0-9+.-]+", "a Debian package's name"),
                        help="a Debian package to add to the tree (repeatable)")
    parser.add_argument("--test-tools", action="store_true", help="add the test frameworks and linters")
    parser.add_argument("--kernel", choices=KERNELS, help="default: 6.12, Debian's own build")


def add_command_options(parser: Parser, build: str) -> None:
    parser.add_argument("--share", type=Path, metavar="DIR", help="writable at /share, the working folder")
    parser.add_argument("--env", action="append", metavar="KEY=VALUE",
                        type=matching(r"[A-Za-z_]\w*=.*", "KEY=VALUE"), help="for COMMAND (repeatable)")
    parser.add_argument("--build", type=make_targets, default=build, metavar="TARGETS",
                        help=f"make targets to bring up to date first, or none (default: {build})")


def add_guest_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--card", dest="cards", action="append", metavar="NAME",
        type=matching(rf"({'|'.join(CARDS)})(,[\w=.-]+)*|{FROM_REPORT}.+", f"one of {', '.join(CARDS)}"),
        help=f"a card for each guest (repeatable): {', '.join(CARDS)}; variants follow a comma. "
             f"{FROM_REPORT}REPORT plays the cards in a report of ridgectl's")
    add("--guests", type=number(1, MAX_GUESTS), metavar="N", help="COMMAND runs in each (default: 1)")
    add("--topology", choices=("switch", "direct"), help="default: every port on one switch")
    add("--driver", dest="drivers", type=list_of("ridge", "stock", "none"), metavar="ridge|stock|none",
        help="default: ridge; a comma list is per guest")
    add("--provider", dest="providers", type=list_of("ridge", "stock"), metavar="ridge|stock",
        help="default: ridge; a comma list is per guest")
    add("--cpus", type=number(1, 64), metavar="N", help="per guest (default: 1)")
    add("--one-thread", action="store_true", help="a guest's CPUs take turns on one core of the host")
    add("--numa", action="store_true", help="each CPU is a NUMA node, with memory of its own")
    add("--memory", type=matching(r"[1-9]\d*[MGmg]?", "a size such as 512M or 2G"), metavar="SIZE",
        help="per guest (default: 1G)")
    add("--iommu", action="store_true", help="check every DMA against the guest's IOMMU mappings")
    add("--intx", action="store_true", help="turn MSI-X off")
    add("--icount", action="store_true", help="run the guest's clock at one instruction per nanosecond")
    add("--plugin", metavar="FILE[,KEY=VALUE]", help="a TCG plugin for each guest's QEMU")
    add("--can-sleep", action="store_true", help="the guest's files survive a suspend of its devices")
    add("--hostile", type=number(0, 2**64 - 1), metavar="SEED", help="the cards take every liberty they may")
    add("--strict", action=argparse.BooleanOptionalAction,
        help="fail on a lapse from a rule's strict form too (default: off)")
    add("--explain", action=argparse.BooleanOptionalAction,
        help="say why a verb or a work request fails (default: on)")
    add("--fault", dest="faults", action="append", metavar="REQUEST",
        help="a fault that a card has from the start (repeatable)")
    add("--module-arg", dest="module_args", action="append", metavar="KEY=VALUE",
        type=matching(r"[\w-]+=\S+", "KEY=VALUE"), help="a parameter for the driver (repeatable)")
    add("--kernel-arg", dest="kernel_args", action="append", metavar="ARG",
        help="for the guest kernel's command line (repeatable)")
    add("--timeout", type=number(1, MAX_TIMEOUT), metavar="SECONDS",
        help="for boot and COMMAND (default: 600, and none for a shell)")
    add("--no-sm", action="store_true", help="start neither opensm nor IPoIB")
    add("--foreign-nic", action="store_true", help="give each guest a virtio-net on the Ethernet switch")
    add("--trace", type=Path, metavar="FILE", help="write the firmware conversation, as JSON lines")
    add("--capture", type=Path, metavar="FILE", help="write the fabric's packets, for Wireshark")
    add("--artifacts", type=Path, metavar="DIR", help="keep consoles, the model's log and counters, the seed")


def make_parser() -> Parser:
    parser = Parser(prog="scripts/lab", description="Runs programs on emulated InfiniBand cards.")
    actions = parser.add_subparsers(dest="action", required=True)

    def action(name: str, purpose: str, tail: str = "") -> Parser:
        added = actions.add_parser(name, help=purpose, description=purpose, allow_abbrev=False,
                                   usage=f"%(prog)s [OPTIONS]{tail}", argument_default=argparse.SUPPRESS)
        add_tree_options(added)
        return added

    run = action("run", "build what is stale, boot, and run COMMAND as root in each guest", " -- COMMAND...")
    add_command_options(run, "model,module,provider")
    add_guest_options(run)
    shell = action("shell", "as run, with an interactive shell in guest 0")
    add_command_options(shell, "model,module,provider")
    add_guest_options(shell)
    shell.set_defaults(timeout=MAX_TIMEOUT)
    execute = action("exec", "run COMMAND in the tree, with no guest", " -- COMMAND...")
    add_command_options(execute, "provider")
    action("setup", "only prepare the tree and the kernel")
    return parser


def per_guest(values: list[str], guests: int, option: str) -> list[str]:
    if len(values) not in (1, guests):
        raise LabError(f"{option} lists {len(values)} values, but --guests is {guests}")
    return values * guests if len(values) == 1 else values


def parse(arguments: list[str] = sys.argv[1:]) -> Options:
    divide = arguments.index("--") if "--" in arguments else len(arguments)
    options = Options(command=arguments[divide + 1:], **vars(make_parser().parse_args(arguments[:divide])))
    if bool(options.command) != (options.action in ("run", "exec")):
        raise LabError(f"{options.action} takes no command" if options.command
                       else "give the command after `--`")

    options.cards = options.cards or [CARDS[0]]
    options.drivers = per_guest(options.drivers, options.guests, "--driver")
    options.providers = per_guest(options.providers, options.guests, "--provider")
    if options.foreign_nic and options.topology == "direct":
        raise LabError("--foreign-nic needs the switch, and --topology direct has none")
    if options.is_arm64 and (options.iommu or options.can_sleep or options.action == "shell"):
        raise LabError("an arm64 guest has no --iommu, --can-sleep or shell")
    return options


def resolve_cards(options: Options, locate: Callable[[Path], Path] = Path) -> list[str]:
    """The cards of a guest, with each report replaced by those that it holds."""
    cards = []
    for card in options.cards:
        path = card.removeprefix(FROM_REPORT)
        cards += [card] if path == card else report.cards_in(locate(Path(path)))
    if len(cards) > MAX_CARDS:
        raise LabError(f"a guest has room for {MAX_CARDS} cards")
    if options.topology == "direct" and len(cards) * options.guests > 2:
        raise LabError("--topology direct joins two cards at most")
    return cards
