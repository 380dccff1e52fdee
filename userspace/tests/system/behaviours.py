# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Chooses among the tests of ridge-verbs-test."""

from googletest import Choice

# A test with one of these runs only where that is asked for.
SPECIAL = ("slow", "unmanaged", "small_tables", "own_boot", "kernel_path", "dma_buf", "rules")


def behaviours(card, *kinds, driver="ridge", provider="ridge", without=()):
    """The tests of some special kinds, or else all the others, as far as they hold for this software."""
    unwanted = [*without, *["ridge_module"] * (driver != "ridge"),
                *["ridge_provider"] * (provider != "ridge")]
    if kinds:
        return Choice("ridge-verbs-test", ",".join(kinds), without=unwanted, card=card)
    return Choice("ridge-verbs-test", without=[*SPECIAL, *unwanted], card=card)
