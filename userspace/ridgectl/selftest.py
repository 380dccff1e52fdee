# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""selftest: checked traffic, and a report of all that a developer would ask for."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import cards, conversation, provider, roce, status, users
from .cards import RIDGE, Card
from .host import Host, read
from .outcome import Exit, Failure, Outcome
from .report import Report

LOOPBACK_SECONDS = 900


def has_uppers(card: Card, port: int) -> bool:
    return any(users.uppers_of(card.folder / "net" / link.name)
               for link in card.interfaces if link.port == port)


@dataclass
class Plan:
    port: int | None
    listen: bool
    peer: str | None
    tcp_port: int

    @property
    def is_loopback(self) -> bool:
        return not self.listen and not self.peer

    def arguments(self, card: Card, port: int) -> list[str]:
        ours = ["--device", card.device or "", "--port", str(port)]
        if self.is_loopback:
            # With any driver, a frame to a bridge's or a bond's address does not turn back in the card, and
            # libibverbs makes no address handle for a port that has no route.
            stacked = ["--gid", "0", "--peer-gid", "0", "--no-ud"] * has_uppers(card, port)
            return [*ours, "--peer-device", card.device or "", "--peer-port", str(port), *stacked]
        return [*ours, "--tcp-port", str(self.tcp_port), *([self.peer] if self.peer else [])]


def usable_ports(host: Host, card: Card, plan: Plan) -> list[int]:
    with_roce = [port.port for port in roce.of(host, card)]
    return [port.number for port in card.ports if plan.port in (None, port.number)
            and port.state == "ACTIVE" and (port.link_layer == "InfiniBand" or port.number in with_roce)]


class Selftest:
    def __init__(self, host: Host, plan: Plan) -> None:
        self.host, self.plan = host, plan
        self.outcome = Outcome({"runs": []})
        self.sections: dict[str, str] = {}

    def check(self, card: Card, port: int, program: str) -> None:
        host, device = self.host, card.device or ""
        library = host.providers().get(device)
        run: dict[str, Any] = {"address": card.address, "device": device, "port": port, "driver": card.driver,
                               "provider": library and provider.name_of(library)}
        title = f"{device} port {port}, on {card.driver} and the {run['provider']} provider"
        print(f"ridgectl: {'waiting for the other host' if self.plan.listen else 'testing'}: {title}",
              file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            trace = Path(scratch, "trace")
            with conversation.recorded(host, trace):
                ran = host.run(program, *self.plan.arguments(card, port),
                               timeout=LOOPBACK_SECONDS if self.plan.is_loopback else None)
            self.sections[f"Traffic: {title}"] = ran.output
            self.sections[f"Firmware conversation: {device} port {port}"] = (
                read(trace) if card.driver == RIDGE else "only ib_ridge's can be recorded")
        run.update(passed=ran.status == 0, checks=ran.output.splitlines())
        self.outcome.data["runs"].append(run)
        self.outcome.lines += [f"{title}:", *(f"  {line}" for line in ran.output.splitlines())]
        if ran.status:
            self.outcome.fail(Failure(Exit.FAILED, f"the data check failed on {device} port {port}"))

    def check_all(self, chosen: list[Card]) -> None:
        if not (program := self.host.helper("ridge-datacheck")):
            raise Failure(Exit.NOT_READY, "ridge-datacheck is missing: `make build/bin/ridge-datacheck`")
        ports = [(card, port) for card in chosen for port in usable_ports(self.host, card, self.plan)]
        if not ports:
            which = f"port {self.plan.port} is not" if self.plan.port else "no port is"
            hint = "".join(f" `ethtool -t {link.name}` tests Ethernet port {link.port}."
                           for card in chosen for link in card.interfaces)
            raise Failure(Exit.NOT_READY,
                          f"{which} ACTIVE, as even loopback needs. See `ridgectl status`.{hint}")
        for card, port in ports if self.plan.is_loopback else ports[:1]:
            self.check(card, port, program)
        tested = {card for card, _ in ports}
        self.outcome.lines += [f"{card.address} is not tested: it has no ACTIVE port."
                               for card in chosen if card not in tested]


def selftest(host: Host, name: str | None, plan: Plan, file: Path, is_masked: bool) -> Outcome:
    """The report is written whatever happens, since a card that does not work needs it most."""
    chosen = [card for card in cards.select(host, name) if card.is_known or card.in_flash_recovery]
    if not chosen:
        raise Failure(Exit.NO_CARD, "there is no ConnectX or InfiniHost card to test")
    report, test = Report(host, file, is_masked), Selftest(host, plan)
    try:
        test.check_all(chosen)
    except Failure as failure:
        test.outcome.fail(failure)
    except KeyboardInterrupt:
        test.outcome.fail(Failure(Exit.FAILED, "interrupted"))
    verdict = "FAILED" if test.outcome.code else "passed"
    summary = {"Result": "\n".join([verdict, *test.outcome.errors]),
               "Status": "\n".join(status.status(host, name).lines)}
    report.write(summary | test.sections, chosen, test.outcome)
    test.outcome.data["passed"] = not test.outcome.code
    if any(run["driver"] != RIDGE for run in test.outcome.data["runs"]):
        test.outcome.lines.append("That tested the stock module. `ridgectl enable` switches to Ridge's.")
    test.outcome.lines.append(f"Selftest {verdict}. The report is in {file}.")
    return test.outcome
