# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Every verb at and past its bounds, under the stock software and under Ridge."""

import re
from pathlib import Path

import pytest

from harness import Session

MACHINE = "--card connectx3 --card sinai --card tavor --timeout 3000"
DEVICES = ("mlx4_0", "mthca0", "mthca1")
STEPS = {device: f"ridge-tolerance {device}" for device in DEVICES}
# The stock providers pass some of these requests on, and break the card's rules.
STOCK = Session("tolerance-stock", f"{MACHINE} --driver stock --provider stock --no-strict", STEPS, soak=True)
RIDGE = Session("tolerance", MACHINE, STEPS, soak=True)

# What stock takes and Ridge refuses: the manual's words for it, and the names of its trials.
REFUSALS = {
    "A send in RESET": r"post_send \w+ in RESET",
    "A receive on a QP that has an SRQ": r"post_recv \w+ on an SRQ",
    "An opcode that the transport lacks": r"post_send (UC opcode [456]|UD opcode [014-9]) flags .*",
    "An inline read or atomic": r"post_send \w+ opcode [456] flags 0x8 entries 1",
    "An entry over 2 GiB": r"post_send .* entry over 2 GiB",
    "A negative number of entries": r"post_(srq_)?recv \w+ entries -1",
    "A send WQE of 1024 bytes": r"post_send (\w+ opcode 0 .* (entries 62|inline 9(13|28))"
                                r"|UD .* (entries 60|inline (885|900)))",
    "An address with a port or GID index beyond the device's": r"create_ah .* (port_num|grh.sgid_index) .*",
    "An alternate path's P_Key index beyond the table": r"modify_qp .* alt_pkey_index .*",
    "A raw packet QP": r"create_qp type 8\b.*",
}


def outcomes(boot, device):
    """The stock InfiniHost provider prints its error entries too."""
    lines = [line.split("\t") for line in boot.output(device).splitlines() if "\t" in line]
    assert len(dict(lines)) == len(lines) > 10_000
    return dict(lines)


def both(device):
    STOCK.start()
    ridge, stock = outcomes(RIDGE, device), outcomes(STOCK, device)
    assert ridge.keys() == stock.keys()
    return [(trial, stock[trial], ridge[trial]) for trial in stock]


def only_ridge_refuses(device):
    return [trial for trial, stock, ridge in both(device)
            if ridge.startswith("refused") and not stock.startswith("refused")]


@pytest.mark.parametrize("boot, device", map(RIDGE.param, DEVICES))
def test_what_works_on_stock_works_on_ridge(boot, device):
    working = {trial: ridge for trial, stock, ridge in both(device) if stock == "works"}
    assert len(working) > 1000
    assert not {trial: ridge for trial, ridge in working.items() if ridge != "works"}


@pytest.mark.parametrize("boot", [RIDGE.param()])
def test_the_manual_lists_exactly_what_only_ridge_refuses(boot):
    refused = [trial for device in DEVICES for trial in only_ridge_refuses(device)]
    assert not [trial for trial in refused if not re.fullmatch("|".join(REFUSALS.values()), trial)]
    manual = Path("Documentation/provider.md").read_text()
    for words, pattern in REFUSALS.items():
        assert f"| {words}" in manual and any(re.fullmatch(pattern, trial) for trial in refused), words


@pytest.mark.parametrize("boot", [RIDGE.param()])
def test_ridge_breaks_no_rule_for_any_of_it(boot):
    boot.assert_clean()
