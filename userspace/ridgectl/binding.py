# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Moves one card from a driver to another, or leaves it where it was."""

import contextlib

from . import conversation, module, port_settings
from .cards import RIDGE, Card
from .host import Host
from .outcome import Exit, Failure

LOG_LINES_SHOWN = 5


def kernel_log(host: Host, card: Card) -> list[str]:
    """Also the lines of a stack trace that name the module."""
    names = (card.address, f"{card.device}:", f"[{RIDGE}]")
    return [line for line in host.run("dmesg").output.splitlines() if any(name in line for name in names)]


def bind(host: Host, card: Card, driver: str | None) -> None:
    drivers = host.root / "sys/bus/pci/drivers"
    host.control(card.folder / "driver_override", driver or "")
    if driver == card.stock_driver:
        loaded = host.run("modprobe", card.stock_module)
        if not (drivers / driver).exists():
            raise OSError(0, loaded.output)
    if (old := card.driver) and old != driver:
        host.control(drivers / old / "unbind", card.address)
    if driver and card.driver != driver:
        host.control(drivers / driver / "bind", card.address)


def settle_on_stock(host: Host, card: Card) -> list[str]:
    """Returns a line for each setting that was lost. There may be no udev to load mlx4_en."""
    lost = port_settings.restore(host, card)
    if card.driver == card.stock_driver and card.ethernet_ports:
        host.run("modprobe", "mlx4_en")
    return lost


def move(host: Host, card: Card, driver: str, port_types: dict[str, str]) -> None:
    old_driver, old_override = card.driver, card.override
    old_log = set(host.run("dmesg").output.splitlines())
    try:
        bind(host, card, driver)
        port_settings.name_types(host, card, port_types)
    except BaseException as error:
        reasons = [line for line in kernel_log(host, card) if line not in old_log][-LOG_LINES_SHOWN:]
        with contextlib.suppress(OSError):
            bind(host, card, old_driver)
        host.control(card.folder / "driver_override", old_override)
        reasons += settle_on_stock(host, card)
        if not isinstance(error, OSError):
            raise
        place = f"It is back on {card.driver}" if card.driver else "It has no driver"
        summary = f"{driver} did not take {card.address} ({error.strerror}). {place}."
        raise Failure(Exit.FAILED, "\n  ".join([summary, *reasons])) from error


def to_ridge(host: Host, card: Card) -> None:
    if card.driver == RIDGE:
        host.control(card.folder / "driver_override", RIDGE)
        return
    port_settings.remember(host, card)
    types = {} if module.forces_infiniband(host) else port_settings.named_types(card)
    with conversation.recorded(host, conversation.of_probe(host, card)):
        move(host, card, RIDGE, types)


def to_stock(host: Host, card: Card) -> list[str]:
    """Returns a line for each setting that was lost."""
    module.keep_to_chosen_cards(host)
    if not module.forces_infiniband(host):
        port_settings.remember_types(host, card)
    move(host, card, card.stock_driver, {})
    host.control(card.folder / "driver_override", "")
    return settle_on_stock(host, card)
