# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Each kind of chip on arm64, with each size of page. `make test-kernels` runs it."""

import re

import pytest

from behaviours import behaviours
from ethernet_steps import ethernet_session

CARDS = {"mlx4_0": "connectx3", "mthca0": "sinai", "mthca1": "tavor"}
MACHINE = " ".join(f"--card {card}" for card in [*CARDS.values(), "connectx3,eth-only"])
STEPS = {
    "page": "python3 -BSc 'import mmap; print(mmap.PAGESIZE // 1024)'",
    **{f"data-{device}": f"ridge-datacheck --device {device} --peer-device {device}"
       for device in [*CARDS, "mlx4_1"]},
    **{f"verbs-{device}": f"RIDGE_TEST_DEVICE={device} {behaviours(card).command}"
       for device, card in CARDS.items()},
    "ethernet": """
        split_cards 1; echo_peer check 10.0.0.2 fd00:0::2; with_jumbo_frames 0; no_checksum_errors""",
    "unload": "pkill opensm; rmmod ib_ridge",
}
BOOTS = {ethernet_session(f"arm64-{size}k", f"--kernel arm64-{size}k {MACHINE} --memory 2G --timeout 3000",
                          STEPS): size for size in (4, 16, 64)}
pytestmark = pytest.mark.parametrize("boot", [boot.param() for boot in BOOTS])


def test_the_pages_have_that_size(boot):
    assert int(boot.output("page")) == BOOTS[boot]


@pytest.mark.parametrize("device", [*CARDS, "mlx4_1"])
def test_traffic_arrives_whole(boot, device):
    assert re.search(r"^ok +UD", boot.output(f"data-{device}"), re.M)


@pytest.mark.parametrize("device", CARDS)
def test_verbs_behaviour(boot, device):
    behaviours(CARDS[device]).assert_passed(boot.output(f"verbs-{device}"))


def test_ethernet(boot):
    boot.output("ethernet")


def test_no_broken_rule_or_kernel_report(boot):
    boot.output("unload")
    boot.assert_clean()
