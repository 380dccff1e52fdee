# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""enable and disable, and the commands that the boot and the packages run."""

import contextlib
import fcntl
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from signal import SIGHUP, SIGTERM

from . import binding, boot_guard, cards, choices, handover, module, provider, stock_settings, users, veto
from .cards import RIDGE, Card
from .host import Host, Unanswered
from .outcome import Exit, Failure, Outcome


@contextlib.contextmanager
def exclusively(host: Host) -> Iterator[None]:
    """A switch outlives its terminal, which may be behind the card, and rolls back if it is told to stop."""
    host.runtime.mkdir(parents=True, exist_ok=True)
    lock = os.open(host.runtime / "lock", os.O_CREAT | os.O_WRONLY, 0o600)  # any reader could hold it
    with contextlib.ExitStack() as restore:
        restore.callback(os.close, lock)
        restore.callback(signal.signal, SIGHUP, signal.signal(SIGHUP, signal.SIG_IGN))
        restore.callback(signal.signal, SIGTERM, signal.signal(SIGTERM, signal.default_int_handler))
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def boot_failure_file(host: Host, card: Card) -> Path:
    return host.runtime / f"boot-{card.address}"


def objection_to(host: Host, card: Card) -> str | None:
    """Why Ridge would not take the card."""
    if card.in_flash_recovery:
        return "it is in flash-recovery mode"
    if not card.is_known:
        return "it is not a card that Ridge drives"
    if card.driver != RIDGE and stock_settings.asks_for_virtual_functions(host, card):
        return "mlx4_core is set up to give it virtual functions, and Ridge has no SR-IOV"
    return None


def is_held_by_stranger(card: Card) -> bool:
    return card.driver not in (None, RIDGE, card.stock_driver)


def reason_to_pass_over(host: Host, card: Card) -> str | None:
    """Why an enable that names no card leaves this one. force_ib is for all cards, but was set for one."""
    if objection := objection_to(host, card):
        return objection
    if is_held_by_stranger(card):
        return f"{card.driver} holds it"
    may_change_type = card.ethernet_ports or card.hides_port_types
    if may_change_type and card.address not in choices.load(host) and module.forces_infiniband(host):
        which = f"port {card.ethernet_ports[0]} is" if card.ethernet_ports else "a port may be"
        return f"{which} Ethernet, and force_ib would make it InfiniBand. Name the card if you want that"
    return None


def is_busy_with_ethernet(host: Host, card: Card) -> bool:
    return bool(card.ethernet_ports and card.driver != RIDGE and users.of_interfaces(host, card))


def suitable_ones(host: Host, found: list[Card], force: bool, outcome: Outcome) -> list[Card]:
    """For an enable that names no card. A host's own link is always in use, so it holds up no other card."""
    reasons = {card: reason_to_pass_over(host, card) for card in found}
    busy = [card for card in found if not force and not reasons[card] and is_busy_with_ethernet(host, card)]
    if any(not reasons[card] and card not in busy for card in found):
        reasons |= {card: f"it is in use by {users.of_interfaces(host, card)[0]}. "
                          "--force moves it with its network" for card in busy}
    outcome.lines += [f"Leaving {card.address} alone: {why}." for card, why in reasons.items() if why]
    if all(reasons.values()):
        raise Failure(Exit.NO_CARD, " ".join(["Ridge can take no card.", *outcome.lines]))
    return [card for card in found if not reasons[card]]


def require_suitable(host: Host, card: Card) -> None:
    if objection := objection_to(host, card):
        raise Failure(Exit.NO_CARD, f"Ridge cannot take {card.address}: {objection}. See `ridgectl status`.")


def require_idle(host: Host, card: Card, force: bool = False) -> None:
    try:
        holders = [f"the driver {card.driver}"] if is_held_by_stranger(card) else users.of(host, card)
    except Unanswered as why:
        if force:
            return
        raise Failure(Exit.IN_USE, f"cannot tell whether {card.address} is in use ({why}). "
                                   "Mend that, or give --force.") from why
    if holders and not force:
        raise Failure(Exit.IN_USE,
                      f"{card.address} is in use by {', '.join(holders)}. Stop that, or give --force.")
    if holders and card.driver == "ib_mthca":
        print("ridgectl: ib_mthca lets go only when verbs programs have closed the card", file=sys.stderr)


def refresh(host: Host, withdraws: bool = False) -> Outcome:
    """Offers the provider for as long as a card is Ridge's, now or at the next boot."""
    is_wanted = bool(choices.load(host)) or any(card.driver == RIDGE for card in cards.find_all(host))
    provider.offer(host, is_wanted and not withdraws)
    return Outcome()


def conclude(host: Host, chosen: list[Card], before: list[str | None], outcome: Outcome) -> Outcome:
    refresh(host)
    at_boot, moved = choices.load(host), [card.driver != old for card, old in zip(chosen, before)]
    module.unload_if_idle(host)
    host.wait_for_udev()
    outcome.data["cards"] = []
    for card, changed in zip(chosen, moved):
        enabled = card.address in at_boot
        outcome.data["cards"].append({"address": card.address, "device": card.device, "driver": card.driver,
                                      "changed": changed, "enabled_at_boot": enabled})
        outcome.lines.append(f"{card.address} ({card.chip}) is {'now' if changed else 'still'} on "
                             f"{card.driver or 'no driver'}; at boot it goes to "
                             f"{'Ridge' if enabled else 'the stock driver'}.")
    if any(moved):
        outcome.lines.append("If opensm ran here, start it again.")
    outcome.lines += choices.mistakes(host)
    return outcome


def enable(host: Host, name: str | None, once: bool, force: bool) -> Outcome:
    outcome, chosen = Outcome(), cards.select(host, name)
    if not once and choices.is_wide_text(host):
        raise Failure(Exit.FAILED, choices.mistakes(host)[0])
    if name is None:
        chosen = suitable_ones(host, chosen, force, outcome)
    before = [card.driver for card in chosen]
    for card in chosen:
        if card.driver != RIDGE:
            require_suitable(host, card)
            require_idle(host, card, force)
            for setting in stock_settings.without_effect(host, card):
                print(f"ridgectl: under Ridge, {setting} has no effect on {card.address}", file=sys.stderr)
    module.load(host)
    for card in chosen:
        try:
            outcome.lines += handover.to_ridge(host, card)
        except Failure as failure:
            outcome.fail(failure)
            continue
        boot_failure_file(host, card).unlink(missing_ok=True)
        if not once:
            choices.save(host, choices.load(host) | {card.address})
    if not provider.matching(host) and any(card.driver == RIDGE for card in chosen):
        outcome.lines.append("Ridge's provider is not installed for this rdma-core, so the stock one serves.")
    if not once and module.is_blacklisted(host):
        outcome.lines.append(f"{RIDGE} is blacklisted, so every card will boot on the stock driver.")
    return conclude(host, chosen, before, outcome)


def disable(host: Host, name: str | None, once: bool, force: bool) -> Outcome:
    """A card that has left the machine can still be struck off the list."""
    listed = choices.load(host)
    struck = listed if name is None else listed & {cards.as_address(name)}
    present = [card for card in cards.find_all(host) if card.is_known]
    if name is None:
        chosen = present
    else:
        chosen = [card for card in present if card.address in struck] if struck else cards.select(host, name)
    outcome, before = Outcome(), [card.driver for card in chosen]
    for card in chosen:
        if card.driver == RIDGE:
            require_idle(host, card, force)
    if not once:
        choices.save(host, listed - struck - {card.address for card in chosen})
    for card in chosen:
        try:
            if card.driver == RIDGE or (not card.driver and card.override == RIDGE):
                outcome.lines += handover.to_stock(host, card)
        except Failure as failure:
            outcome.fail(failure)
    return conclude(host, chosen, before, outcome)


def take_at_boot(host: Host, card: Card, is_cautious: bool) -> None:
    if is_cautious:
        raise Failure(Exit.FAILED, boot_guard.UNFINISHED)
    if card.driver != RIDGE:
        require_suitable(host, card)
        require_idle(host, card)  # the root file system may be behind it
    module.load(host)
    binding.to_ridge(host, card)


def boot(host: Host, is_guarded: bool) -> Outcome:
    """Takes the listed cards, also from the initramfs's stock driver. The root may be read-only."""
    if reason := veto.reason(host):
        return Outcome(lines=[reason])
    outcome, listed = Outcome(), choices.load(host)
    for mistake in choices.mistakes(host):
        outcome.fail(Failure(Exit.FAILED, mistake))
    outcome.lines += [f"{address} is listed, but holds no card." for address in choices.vacant(host)]
    is_cautious = is_guarded and boot_guard.mark_of(host).exists()
    if is_guarded and listed:
        boot_guard.arm(host)
        with contextlib.suppress(OSError):
            refresh(host)  # the list may have been written by hand
    for card in cards.find_all(host):
        if card.address not in listed:
            continue
        try:
            take_at_boot(host, card, is_cautious)
            outcome.lines.append(f"{card.address} is on {RIDGE}.")
        except Failure as failure:
            outcome.fail(failure)
            boot_failure_file(host, card).write_text(f"{failure}\n")
            if card.is_known and not card.driver:
                with contextlib.suppress(Failure):
                    binding.to_stock(host, card)
    module.unload_if_idle(host)
    host.wait_for_udev()
    return outcome


def forget(host: Host, keeps_list: bool) -> Outcome:
    """Before Ridge is removed. A card that is in use keeps working, and is stock's from the next boot."""
    outcome = Outcome()
    boot_guard.disarm(host)
    if not keeps_list:
        choices.delete(host)
    module.keep_to_chosen_cards(host)
    provider.offer(host, False)
    for card in cards.find_all(host):
        if card.driver == RIDGE:
            try:
                require_idle(host, card)
                outcome.lines += handover.to_stock(host, card)
            except Failure as failure:
                host.control(card.folder / "driver_override", "")
                outcome.lines.append(f"{card.address} stays on {RIDGE} until the next boot: {failure}")
    module.unload_if_idle(host)
    for file in host.runtime.iterdir():
        file.unlink()
    host.runtime.rmdir()
    return outcome
