# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The command line."""

import argparse
import ipaddress
import json
import signal
import sys
from pathlib import Path

from . import VERSION, report, selftest, status, switch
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
    parser.set_defaults(card=None, check=False, report=None)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str, takes_card: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        added.add_argument("--json", action="store_true", default=argparse.SUPPRESS,
                           help="print one JSON object")
        if takes_card:
            added.add_argument("card", nargs="?", metavar="CARD", help="a PCI address or an RDMA device")
        return added

    look = command("status", "show each card, and explain what is wrong (the default)")
    look.add_argument("--check", action="store_true", help="exit with 1 if there is any trouble")
    look.add_argument("--report", type=Path, nargs="?", const=report.default_file("status"), metavar="FILE",
                      help="also write all that can be read of the card; default: ridge-status-DATE-TIME.txt")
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
    test.add_argument("--report", type=Path, default=report.default_file("selftest"), metavar="FILE",
                      help="default: ridge-selftest-DATE-TIME.txt")
    for reporter in (look, test):
        reporter.add_argument("--unmasked", action="store_true", help="report GUIDs, MACs and keys too")

    boot = command("boot", "take the enabled cards; ridge.service runs this", False)
    boot.add_argument("--guarded", action="store_true", help="but not if the last boot did not finish")
    refresh = command("refresh", "offer or withdraw the provider, after it or rdma-core has changed", False)
    refresh.add_argument("--withdraw", action="store_true", help="withdraw it until the next refresh")
    forget = command("forget", "undo every change, before Ridge is removed", False)
    forget.add_argument("--keep-list", action="store_true", help="but leave /etc/ridge/cards")
    return parser


def perform(host: Host, options: argparse.Namespace) -> Outcome:
    if options.command in (None, "status"):
        if options.report:
            return status.with_report(host, options.card, options.check, options.report, not options.unmasked)
        return status.status(host, options.card, options.check)
    if not host.is_root():
        raise Failure(Exit.NOT_ROOT, f"{options.command} needs root")
    if options.command == "selftest":
        plan = selftest.Plan(options.port, options.listen, options.peer, options.tcp_port)
        return selftest.selftest(host, options.card, plan, options.report, not options.unmasked)
    with switch.exclusively(host):
        if options.command in ("enable", "disable"):
            switcher = switch.enable if options.command == "enable" else switch.disable
            return switcher(host, options.card, options.once, options.force)
        if options.command == "forget":
            return switch.forget(host, options.keep_list)
        if options.command == "refresh":
            return switch.refresh(host, options.withdraw)
        return switch.boot(host, options.guarded)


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
