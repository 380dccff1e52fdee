# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""status: looks, and changes nothing."""

import textwrap
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from . import VERSION, cards, choices, health, module, provider, roce, stock_settings, switch, troubles
from .cards import Card
from .health import Health
from .host import Host
from .outcome import Exit, Failure, Outcome
from .report import Report

WIDTH = 100


def describe(host: Host, card: Card, providers: dict[str, str], history: Health | None) -> dict[str, Any]:
    objection, library = switch.objection_to(host, card), providers.get(card.device or "")
    return {
        "address": card.address, "pci_id": f"{card.vendor}:{card.product}", "chip": card.chip,
        "ridge_would_take": objection is None, "objection": objection,
        "firmware": card.attribute("fw_ver"), "board": card.attribute("board_id"),
        "pcie_link": card.pcie_link("current"), "best_pcie_link": card.pcie_link("max"),
        "driver": card.driver, "enabled_at_boot": card.address in choices.load(host), "device": card.device,
        "provider": library and provider.name_of(library), "provider_file": library,
        "ignored_by_ridge": stock_settings.without_effect(host, card),
        "interfaces": [asdict(interface) for interface in card.interfaces],
        "roce": [asdict(port) for port in roce.of(host, card)],
        "ports": [asdict(port) for port in card.ports], "health": history and asdict(history)}


def health_rows(history: dict[str, Any]) -> dict[str, str | None]:
    last = f"; the last was {history['last_failure']}" if history["last_failure"] else ""
    failures = history["failures"]
    return {"failures": failures and f"{failures}, {history['recoveries']} recovered{last}",
            "health": history["unknown"] and f"not all known: {history['unknown']}"}


def card_lines(card: dict[str, Any]) -> list[str]:
    link, best = card["pcie_link"], card["best_pcie_link"]
    rows = {
        "Ridge": f"would not take it: {card['objection']}" if card["objection"]
        else "takes it at boot" if card["enabled_at_boot"] else "can take it; not enabled at boot",
        "ignores": "; ".join(card["ignored_by_ridge"]),
        "module": card["driver"] or "none",
        "provider": card["provider"] and f"{card['provider']} ({card['provider_file']})",
        "device": card["device"],
        "firmware": card["firmware"] and f"{card['firmware']}, board {card['board']}",
        "PCIe link": link and link + (f" (the card can do {best})" if best != link else "")}
    for port in card["ports"]:
        detail = port["physical_state"] if port["state"] == "DOWN" else f"{port['rate']}, LID {port['lid']}"
        rows[f"port {port['number']}"] = f"{port['link_layer']}, {port['state']}, {detail}"
    for link in card["interfaces"]:
        speed = f", {link['megabits']} Mb/s" if link["megabits"] else ""
        verbs = "".join(f"; {roce.in_words(roce.Roce(**port))}" for port in card["roce"]
                        if port["port"] == link["port"])
        rows[f"port {link['port']}"] = f"Ethernet, {link['name']}, {link['state']}{speed}{verbs}"
    if card["health"]:
        rows |= health_rows(card["health"])
    return ["", f"{card['address']}  {card['chip']} [{card['pci_id']}]",
            *(f"  {label:<10} {value}" for label, value in rows.items() if value)]


def trouble_lines(trouble: troubles.Trouble) -> list[str]:
    def wrap(text: str, first: str) -> list[str]:
        return textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent="  ",
                             break_on_hyphens=False)

    where = f"{trouble.card}: " if trouble.card else ""
    return ["", *wrap(where + trouble.problem, "! "), *wrap(trouble.cure, "  ")]


def status(host: Host, name: str | None, check: bool = False) -> Outcome:
    outcome = Outcome()
    try:
        chosen = cards.select(host, name)
    except Failure as failure:
        chosen = []
        outcome.fail(failure)
    providers = host.providers() if chosen else {}
    file, loaded, built_for = module.file(host), module.is_loaded(host), provider.built_for(host)
    histories = {card: health.of(host, card) for card in chosen}
    found = [replace(trouble, card=card.address) for card in chosen
             for trouble in troubles.of_card(host, card, histories[card])]
    found += troubles.of_host(host, file is not None)

    outcome.data = {
        "version": VERSION, "kernel": host.kernel_release(), "module": {"file": file, "loaded": loaded},
        "rdma_core": provider.rdma_core_release(host), "provider_built_for": built_for,
        "cards": [describe(host, card, providers, histories[card]) for card in chosen],
        "troubles": [asdict(trouble) for trouble in found]}
    outcome.lines = [
        f"Ridge {VERSION} on Linux {host.kernel_release()}",
        f"  module     {'loaded' if loaded else 'built, not loaded' if file else 'not built'}",
        f"  provider   {'built for rdma-core ' + ', '.join(built_for) if built_for else 'not installed'}",
        *(line for card in outcome.data["cards"] for line in card_lines(card)),
        *(line for trouble in found for line in trouble_lines(trouble))]
    if check and found and not outcome.code:
        outcome.code = Exit.FAILED
    return outcome


def with_report(host: Host, name: str | None, check: bool, file: Path, is_masked: bool) -> Outcome:
    chosen = cards.select(host, name)
    report, outcome = Report(host, file, is_masked), status(host, name, check)
    report.write({"Status": "\n".join(outcome.lines)}, chosen, outcome)
    outcome.lines += ["", f"The report is in {file}."]
    return outcome
