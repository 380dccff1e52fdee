# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where a stock driver carries on safely after a firmware command has failed, Ridge does too."""

import re

import pytest

import googletest
from harness import Session

CARDS = ("connectx3", "sinai", "tavor")
MACHINE = " ".join([*(f"--card {card},short-port-tables" for card in CARDS), "--no-sm --timeout 3000",
                    "--kernel-arg ib_core.recv_queue_size=64 --kernel-arg ib_core.send_queue_size=64"])
SURVEY = "Survey.EachCommandFails"
RUNS = [f"RIDGE_TEST_CARD={index} ridge-fault-test --gtest_filter={SURVEY} >{card}.txt &"
        for index, card in enumerate(CARDS)]
STEPS = {"survey": "\n".join([*RUNS, "wait"])}
STOCK = Session("survey-stock", f"{MACHINE} --driver stock --provider stock", STEPS, soak=True)
RIDGE = Session("survey-ridge", MACHINE, STEPS, soak=True)


def outcomes(boot, card):
    boot.output("survey")
    text = (boot.folder / f"{card}.txt").read_text()
    googletest.assert_passed(text, SURVEY)
    return dict(re.findall(r"^fail on=(.*): (.*)$", text, re.M))


@pytest.mark.parametrize("boot, card", [boot.param(card) for boot in (STOCK, RIDGE) for card in CARDS])
def test_a_refused_port_is_survived_and_a_refused_teardown_is_not(boot, card):
    found = outcomes(boot, card)
    assert found["INIT_PORT nth=1"] == found["CLOSE_PORT nth=1"] == "carried on"
    assert found["HW2SW_CQ nth=1"] == found["2RST_QP nth=1"] == "did not"


@pytest.mark.parametrize("boot, card", [RIDGE.param(card) for card in CARDS])
def test_ridge_carries_on_wherever_stock_does(boot, card):
    stock, ridge = outcomes(STOCK, card), outcomes(boot, card)
    # ib_mthca frees the pages that the card has refused to give back, which the survey cannot see.
    safe = [fault for fault in stock if stock[fault] == "carried on" and not fault.startswith("UNMAP_ICM ")]
    assert [fault for fault in safe if ridge.get(fault) == "did not"] == []
    assert ridge.get("UNMAP_ICM nth=1") != "carried on"
    boot.assert_clean()
