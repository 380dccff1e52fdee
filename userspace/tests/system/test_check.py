# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The one boot of `make check`: Ridge's module and provider move data on each kind of chip."""

import re

import pytest

from harness import Session

pytestmark = pytest.mark.check

CARDS = {"mlx4_0": "connectx3", "mthca0": "sinai", "mthca1": "tavor"}
TRAFFIC = Session("check", " ".join(f"--card {card}" for card in CARDS.values()),
                  {device: f"ridge-datacheck --device {device} --peer-device {device}" for device in CARDS})


@pytest.mark.parametrize("boot, device", [TRAFFIC.param(device) for device in CARDS])
def test_every_byte_arrives(boot, device):
    assert {"RC", "UC", "UD"} <= set(re.findall(r"^ok +(\w+)", boot.output(device), re.M))


@pytest.mark.parametrize("boot", [TRAFFIC.param()])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()
