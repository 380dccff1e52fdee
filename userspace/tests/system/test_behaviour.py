# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The verbs' behaviour on each kind of chip, in one guest with the debug kernel."""

import re

import pytest

from behaviours import behaviours
from harness import Session

CARDS = {"mlx4_0": "connectx3", "mthca0": "sinai", "mthca1": "tavor"}
MANAGED = {device: behaviours(card) for device, card in CARDS.items()}
UNMANAGED = {device: behaviours(card, "unmanaged") for device, card in CARDS.items()}


def on_each_device(step, suites):
    return {f"{step}-{device}": f"RIDGE_TEST_DEVICE={device} {suites[device].command}" for device in CARDS}


BOOT = Session("behaviour", " ".join(f"--card {card}" for card in CARDS.values()) + " --kernel debug", {
    **{f"data-{device}": f"ridge-datacheck --device {device} --peer-device {device}" for device in CARDS},
    **on_each_device("managed", MANAGED),
    "no_manager": "pkill -KILL opensm",
    **on_each_device("unmanaged", UNMANAGED),
}, soak=True)


@pytest.mark.parametrize("boot, device", [BOOT.param(device) for device in CARDS])
def test_verbs_behaviour(boot, device):
    assert re.search(r"^ok +UD", boot.output(f"data-{device}"), re.M)
    MANAGED[device].assert_passed(boot.output(f"managed-{device}"))
    UNMANAGED[device].assert_passed(boot.output(f"unmanaged-{device}"))


@pytest.mark.parametrize("boot", [BOOT.param()])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()
