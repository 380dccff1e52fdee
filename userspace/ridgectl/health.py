# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What has happened to a card since Ridge took it, from the module's devlink reporters."""

from dataclasses import dataclass, field
from typing import Any

from .cards import RIDGE, Card
from .host import Host, Unanswered

CABLES = ("cable", "port1_cable", "port2_cable")


@dataclass
class Health:
    failures: int = 0
    recoveries: int = 0
    is_failed: bool = False
    last_failure: str | None = None
    overheated_celsius: int | None = None
    cable_faults: dict[int, str] = field(default_factory=dict)  # by port; 0 if the card named none
    unknown: str | None = None  # why some of the above could not be read


def diagnose(host: Host, card: Card, reporter: str) -> dict[str, Any]:
    parts = host.ask("devlink", "-j", "health", "diagnose", f"pci/{card.address}", "reporter", reporter)
    return {name: value for part in parts for name, value in part.items()}


def read_counts(host: Host, card: Card, health: Health) -> None:
    for part in host.ask("devlink", "-j", "health", "show", f"pci/{card.address}", "reporter", "fw_fatal"):
        if "state" in part:
            health.failures, health.recoveries = part["error"], part["recover"]
            health.is_failed = part["state"] != "healthy"


def read_diagnoses(host: Host, card: Card, health: Health) -> None:
    if not host.is_root():
        raise Unanswered("only root can see overheating, cable faults and the cause of a failure")
    if health.failures:
        failure = diagnose(host, card, "fw_fatal")
        health.last_failure = ": ".join(failure[name] for name in ("fault", "detail") if name in failure)
    hardware = diagnose(host, card, "hardware")
    health.overheated_celsius = hardware.get("overheated_celsius")
    health.cable_faults = {port: hardware[key] for port, key in enumerate(CABLES) if key in hardware}


def of(host: Host, card: Card) -> Health | None:
    if card.driver != RIDGE:
        return None
    health = Health()
    try:
        read_counts(host, card, health)
        read_diagnoses(host, card, health)
    except Unanswered as why:
        health.unknown = str(why)
    return health
