# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`--card from=REPORT`: turns the cards in a report of ridgectl's into the model's cards and settings."""

import json
import re
from pathlib import Path
from typing import Any

from .common import LabError

Json = dict[str, Any]

SPEEDS = ("sdr", "ddr", "qdr", "fdr10", "fdr")
# The model's nearest card for each PCI ID, and that card's fastest link.
NEAREST = {
    0x1003: ("connectx3", "fdr"), 0x1007: ("connectx3-pro", "fdr"),
    **dict.fromkeys((0x6340, 0x634a, 0x6354, 0x6732, 0x673c, 0x6368, 0x6372, 0x6746, 0x6750, 0x675a, 0x6764,
                     0x676e), ("connectx2", "qdr")),
    0x6274: ("sinai", "ddr"), 0x5e8c: ("sinai", "ddr"), 0x6282: ("arbel", "ddr"),
    0x6278: ("arbel-compat", "sdr"), 0x5a44: ("tavor", "sdr"),
}
PCI_IDS = ("vendor", "device", "subsystem_vendor", "subsystem_device", "revision", "class")
LAST_EARLY_FIRMWARE = (2, 33)
ANSWER_SIZES = {"QUERY_FW": 256, "QUERY_DEV_CAP": 256, "QUERY_ADAPTER": 256, "QUERY_FUNC": 256,
                "QUERY_PORT": 256, "QUERY_HCA": 512}
DDR_FLAGS, DDR_HIDDEN = 0x13, 0x10

# Verbs limits that are a power of two of the card's, or a little less.
QUEUE_LIMITS = {"max_qp_wr": "log_max_qp_size", "max_cqe": "log_max_cq_size",
                "max_qp_init_rd_atom": "log_max_initiator_reads"}
# Those that are the size of a driver's table, less what the firmware keeps of it.
TABLE_LIMITS = {"max_qp": "log_reserved_qps", "max_cq": "log_reserved_cqs", "max_srq": "log_reserved_srqs",
                "max_mr": "log_reserved_mpts"}
MOST_RESERVED = 1 << 14


def reserved_in(usable: int) -> int:
    return -usable % min(1 << (usable - 1).bit_length(), MOST_RESERVED)


def limit_settings(limits: Json) -> Json:
    settings = {name: (limits[limit] - 1).bit_length() for limit, name in QUEUE_LIMITS.items()
                if limits.get(limit)}
    settings |= {name: reserved.bit_length() - 1 for limit, name in TABLE_LIMITS.items()
                 if limits.get(limit) and (reserved := reserved_in(limits[limit]))}
    if limits.get("max_pd"):
        settings["reserved_pds"] = reserved_in(limits["max_pd"])
    if "local_ca_ack_delay" in limits:
        settings["ack_delay"] = int(limits["local_ca_ack_delay"])
    return settings


def port_settings(ports: list[Json]) -> Json:
    settings = {"ports": len(ports)} if ports else {}
    for port in ports:
        if port["link_layer"] == "InfiniBand" and (limits := port["limits"]):
            settings |= {"mtu": 128 << limits["max_mtu"], "gids": int(limits["gid_tbl_len"]),
                         "pkeys": int(limits["pkey_tbl_len"])}
    return settings


def port_variants(ports: list[Json], fastest: str) -> list[str]:
    ethernet = [port["number"] for port in ports if port["link_layer"] == "Ethernet"]
    variants = ["sense-eth-1" if number == 1 else "sense-eth" for number in ethernet]
    # A port without a link reports a rate too, which says nothing about the card.
    rates = [port["rate"] for port in ports
             if port["number"] not in ethernet and port["physical_state"] == "LinkUp"]
    if rates and (link := re.search(r"\((\d+)X ?(\w*)\)", rates[0])):
        speed = link[2].lower() or "sdr"
        variants += ["1x"] * (link[1] == "1") + [speed] * (speed in SPEEDS[:SPEEDS.index(fastest)])
    return variants


def answer_settings(answers: list[Json]) -> Json:
    settings: Json = {}
    for answer in answers:
        if size := ANSWER_SIZES.get(name := answer["command"]):
            name += f".{int(answer['subject'])}" * (name == "QUERY_PORT")
            if name == "QUERY_HCA" and name in settings:  # asked before INIT_HCA and after it
                settings.setdefault("QUERY_HCA.closed", settings[name])
            settings[name] = bytes.fromhex(answer["mailbox"]).ljust(size, b"\0")[:size].hex()
    return settings


def hides_ddr(answers: list[Json]) -> bool:
    return any(answer["command"] == "QUERY_DDR" and bytes.fromhex(answer["mailbox"])[DDR_FLAGS] & DDR_HIDDEN
               for answer in answers)


def model_card(card: Json) -> str:
    device = card["pci"]["device"]
    if device not in NEAREST:
        raise LabError(f"the model has no card like {device:04x}, which the report has at {card['address']}")
    name, fastest = NEAREST[device]
    variants = port_variants(card["ports"], fastest) + ["hidden-ddr"] * hides_ddr(card["answers"])
    settings: Json = {key: int(card["pci"][key]) for key in PCI_IDS}
    if card["firmware"]:
        version = tuple(map(int, card["firmware"].split(".")))
        settings |= dict(zip(("major", "minor", "subminor"), version))
        variants += ["fw-2.33"] * (name == "connectx3" and version[:2] <= LAST_EARLY_FIRMWARE)
    if card["board"]:
        settings["board"] = card["board"].encode().hex()
    answers = answer_settings(card["answers"])
    settings |= port_settings(card["ports"])
    settings |= answers if "QUERY_DEV_CAP" in answers else limit_settings(card["limits"]) | answers
    return ",".join([name, *variants, *(f"{key}={value}" for key, value in settings.items())])


def cards_in(report: Path) -> list[str]:
    """A report may have been through a mail program, which changes line ends and adds a signature."""
    try:
        text = report.read_text(errors="replace")
    except OSError as error:
        raise LabError(f"--card: cannot read {report}: {error.strerror}") from error
    *earlier, last = re.split(r"^==== Data\s*^", text, flags=re.M)
    if not earlier:
        raise LabError(f"--card: {report} has no section `==== Data`; `ridgectl status --report` writes one")
    try:
        data = json.JSONDecoder().raw_decode(last.lstrip())[0]
        if data["format"] != 1:
            raise LabError(f"--card: {report} has format {data['format']}, and this lab reads format 1")
        cards = [model_card(card) for card in data["cards"]]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LabError(f"--card: the data in {report} is damaged: {error!r}") from error
    if not cards:
        raise LabError(f"--card: {report} has no card")
    return cards
