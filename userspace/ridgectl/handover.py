# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Moves a card together with its network. The card may be the only way into the host."""

from . import binding, module, network, reach, rebuilding
from .cards import RIDGE, Card
from .host import Host, Unanswered
from .network import Network
from .outcome import Exit, Failure


def put_back(host: Host, card: Card, before: Network) -> list[str]:
    try:
        return rebuilding.put_back(host, card, before)
    except Unanswered as why:
        return [f"The network of {card.address} may not be whole: {why}"]


def look(host: Host, card: Card, with_ethernet: bool) -> tuple[Network, reach.Reach]:
    try:
        before = network.of(host, card, with_ethernet)
        return before, reach.of(host, card, before)
    except Unanswered as why:
        raise Failure(Exit.FAILED, f"cannot read the network of {card.address} ({why}), "
                                   "so it stays where it is.") from why


def to_ridge(host: Host, card: Card) -> list[str]:
    """Returns a line for each thing that was lost. A card that no longer reaches what it did goes back."""
    if card.driver != card.stock_driver:
        binding.to_ridge(host, card)
        return []
    before, reached = look(host, card, not module.forces_infiniband(host))
    try:
        binding.to_ridge(host, card)
        lines = put_back(host, card, before)
        if loss := reach.loss(host, reached):
            raise Failure(Exit.FAILED, "\n  ".join([
                f"under Ridge {loss}, so {card.address} goes back to {card.stock_driver}.", *lines]))
        return lines
    except BaseException:
        if card.driver == RIDGE:
            binding.to_stock(host, card)
        put_back(host, card, before)
        raise


def to_stock(host: Host, card: Card) -> list[str]:
    """This is the way back, so nothing stops it."""
    try:
        before, lines = network.of(host, card), []
    except Unanswered as why:
        before, lines = Network(), [f"Configure the interfaces of {card.address} again: {why}"]
    try:
        lines += binding.to_stock(host, card)
    finally:
        lines += put_back(host, card, before)
    return lines
