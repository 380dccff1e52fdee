# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A file to attach to a bug: sections for people, and then Data, from which the lab can play the card."""

import json
import os
import stat
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import binding, conversation, masking
from .cards import Card
from .host import Host, read
from .outcome import Outcome

FORMAT = 1
PCI_IDS = ("vendor", "device", "subsystem_vendor", "subsystem_device", "revision", "class")


def default_file(command: str) -> Path:
    return Path(time.strftime(f"ridge-{command}-%Y%m%d-%H%M%S.txt"))


def open_privately(file: str, flags: int) -> int:
    """Also a file that exists. Under sudo a new one is the caller's, who has to attach it."""
    is_new = not os.path.lexists(file)
    descriptor = os.open(file, flags | os.O_EXCL * is_new, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.fchmod(descriptor, 0o600)
    if is_new and os.geteuid() == 0 and "SUDO_UID" in os.environ:
        os.fchown(descriptor, int(os.environ["SUDO_UID"]), -1)
    return descriptor


class Report:
    """The file is opened at once, so that a bad path is found before a long test."""

    def __init__(self, host: Host, file: Path, is_masked: bool) -> None:
        self.host, self.file, self.is_masked = host, file, is_masked
        self.stream = open(file, "w", opener=open_privately)

    def background(self, card: Card) -> dict[str, str]:
        commands = [["lspci", "-vvv", "-nn", "-s", card.address]]
        commands += [["ibv_devinfo", "-v", "-d", card.device]] if card.device else []
        commands += [["devlink", "dev", "info", f"pci/{card.address}"], ["devlink", "health", "show"]]
        return {**{" ".join(command): self.host.run(*command, timeout=120).output for command in commands},
                f"Kernel log: {card.address}": "\n".join(binding.kernel_log(self.host, card)),
                f"Firmware conversation: Ridge's last probe of {card.address}":
                    self.probe_of(card) or "ridgectl has not bound it since the boot, or this is not root"}

    def probe_of(self, card: Card) -> str:
        return read(conversation.of_probe(self.host, card))

    def data(self, card: Card) -> dict[str, Any]:
        limits, port_limits = self.host.limits(card.device or "")
        answers = [answer for answer in conversation.answers(self.probe_of(card), card)
                   if answer["command"].startswith("QUERY_")]
        if self.is_masked:
            answers = [answer | {"mailbox": masking.mailbox(answer["command"], answer["mailbox"])}
                       for answer in answers if answer["command"] in masking.HARMLESS_MAILBOXES]
        return {
            "address": card.address, "driver": card.driver,
            "pci": {name: int(read(card.folder / name) or "0", 16) for name in PCI_IDS},
            "firmware": card.attribute("fw_ver"), "board": card.attribute("board_id"),
            "hca_type": card.attribute("hca_type"), "hw_rev": card.attribute("hw_rev"),
            "ports": [asdict(port) | {"limits": port_limits.get(port.number, {})} for port in card.ports],
            "limits": limits, "answers": answers}

    def write(self, sections: dict[str, str], chosen: list[Card], outcome: Outcome) -> None:
        for card in chosen:
            sections = sections | self.background(card)
        text = "".join(f"==== {title}\n{body}\n\n" for title, body in sections.items())
        data = {"format": FORMAT, "masked": self.is_masked, "cards": [self.data(card) for card in chosen]}
        with self.stream:
            self.stream.write(masking.text(text) if self.is_masked else text)
            self.stream.write(f"==== Data\n{json.dumps(data, indent=1)}\n")
        outcome.data["report"] = str(self.file)
