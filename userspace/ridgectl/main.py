# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The command line."""

import argparse
import ipaddress
import json
import signal
import sys
from pathlib import Path

from . import VERSION, selftest, status, switch
from .host import Host
from .outcome import Exit, Failure, Outcome

EPILOG = """CARD is a PCI address (0000:03:00.0 or 03:00.0) or an RDMA device's name; without it, every card.

exit status:
  0  done                            3  no such card, or not one that Ridge can take
  1  a switch or a test failed       4  the card is in use
  2  bad usage                       5  the module or a port is not ready
                                     6  root is needed"""


def tcp_port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to 65535")
    return int(text)


def ipv4_address(text: str) -> str:
    try:
        return str(ipaddress.IPv4Address(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not an IPv4 address") from None


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ridgectl", description="Moves InfiniBand cards between Ridge and the stock driver.",
        epilog=EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"ridgectl {VERSION}")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(card=None, check=False)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str, takes_card: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        added.add_argument("--json", action="store_true", default=argparse.SUPPRESS,
                           help="print one JSON object")
        if takes_card:
            added.add_argument("card", nargs="?", metavar="CARD", help="a PCI address or an RDMA device")
        return added

    command("status", "show each card, and explain what is wrong (the default)").add_argument(
        "--check", action="store_true", help="exit with 1 if there is any trouble")
    for name, purpose in (("enable", "switch to Ridge"), ("disable", "switch back to the stock driver")):
        switcher = command(name, f"{purpose}, now and at every boot")
        switcher.add_argument("--once", action="store_true", help="only until the next boot")
        switcher.add_argument("--force", action="store_true", help="even if the card is in use")

    test = command("selftest", "check traffic, and write a report to attach to a bug")
    partner = test.add_mutually_exclusive_group()
    partner.add_argument("--listen", action="store_true", help="wait for a second host, instead of loopback")
    partner.add_argument("--peer", type=ipv4_address, metavar="ADDRESS", help="test with a host that listens")
    test.add_argument("--port", type=int, choices=(1, 2), help="the card's port")
    test.add_argument("--tcp-port", type=tcp_port, default=18600, metavar="N",
                      help="where the two hosts meet (default: %(default)s)")
    test.add_argument("--report", type=Path, metavar="FILE", help="default: ridge-selftest-DATE-TIME.txt")

    command("boot", "take the enabled cards; ridge.service runs this", False)
    command("refresh", "offer or withdraw the provider, after it or rdma-core has changed", False)
    command("forget", "undo every change, before Ridge is removed", False)
    return parser


def perform(host: Host, options: argparse.Namespace) -> Outcome:
    if options.command in (None, "status"):
        return status.status(host, options.card, options.check)
    if not host.is_root():
        raise Failure(Exit.NOT_ROOT, f"{options.command} needs root")
    if options.command == "selftest":
        plan = selftest.Plan(options.port, options.listen, options.peer, options.tcp_port)
        return selftest.selftest(host, options.card, plan, options.report)
    with switch.exclusively(host):
        if options.command in ("enable", "disable"):
            switcher = switch.enable if options.command == "enable" else switch.disable
            return switcher(host, options.card, options.once, options.force)
        chores = {"boot": switch.boot, "refresh": switch.refresh, "forget": switch.forget}
        return chores[options.command](host)


def main(arguments: list[str], host: Host | None = None) -> int:
    options, outcome = make_parser().parse_args(arguments), Outcome()
    try:
        outcome = perform(host or Host(), options)
    except Failure as failure:
        outcome.fail(failure)
    except OSError as error:
        outcome.fail(Failure(Exit.FAILED, str(error)))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT

    if options.json:
        print(json.dumps({**outcome.data, "errors": outcome.errors, "exit_status": outcome.code}, indent=2))
    else:
        sys.stdout.writelines(f"{line}\n" for line in outcome.lines)
        sys.stdout.flush()
        sys.stderr.writelines(f"ridgectl: {error}\n" for error in outcome.errors)
    return outcome.code
