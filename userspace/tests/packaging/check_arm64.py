# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Each kind of chip on arm64, with the smallest and the largest pages. `make test-kernels` runs it."""

import re

import pytest

from behaviours import behaviours
from ethernet_steps import ethernet_session

CARDS = {"mlx4_0": "connectx3", "mthca0": "sinai", "mthca1": "tavor"}
MACHINE = " ".join(f"--card {card}" for card in [*CARDS.values(), "connectx3,eth-only"])
TRAFFIC = {f"data-{device}": f"ridge-datacheck --device {device} --peer-device {device}"
           for device in [*CARDS, "mlx4_1"]}


def verbs_tests(size, device):
    """The kernel with 64 KiB pages has no huge ones."""
    return behaviours(CARDS[device], without=["huge_pages"] * (size == 64))


def session(size):
    return ethernet_session(f"arm64-{size}k", f"--kernel arm64-{size}k {MACHINE} --memory 2G", {
        "page": "python3 -BSc 'import mmap; print(mmap.PAGESIZE // 1024)'",
        **TRAFFIC,
        **{f"verbs-{device}": f"RIDGE_TEST_DEVICE={device} {verbs_tests(size, device).command}"
           for device in CARDS},
        "ethernet": """
            split_cards 1; echo_peer check 10.0.0.2 fd00:0::2; with_jumbo_frames 0; no_checksum_errors""",
        "unload": "pkill opensm; rmmod ib_ridge"})


BOOTS = {session(size): size for size in (4, 64)}
# It vouches for the model's large doorbell pages. At this page size ib_mthca breaks rule 10 on a mem-free
# card, and on Tavor it crashes the kernel as a datagram test frees its memory.
STOCK = ethernet_session("arm64-64k-stock", "--kernel arm64-64k --card tavor --driver stock --provider stock",
                         {"data": TRAFFIC["data-mthca0"] + " --no-ud"})
on_ridge = pytest.mark.parametrize("boot", [boot.param() for boot in BOOTS])


@on_ridge
def test_the_pages_have_that_size(boot):
    assert int(boot.output("page")) == BOOTS[boot]


@pytest.mark.parametrize("device", [*CARDS, "mlx4_1"])
@on_ridge
def test_traffic_arrives_whole(boot, device):
    assert re.search(r"^ok +UD", boot.output(f"data-{device}"), re.M)


@pytest.mark.parametrize("device", CARDS)
@on_ridge
def test_verbs_behaviour(boot, device):
    verbs_tests(BOOTS[boot], device).assert_passed(boot.output(f"verbs-{device}"))


@on_ridge
def test_ethernet(boot):
    boot.output("ethernet")


@on_ridge
def test_no_broken_rule_or_kernel_report(boot):
    boot.output("unload")
    boot.assert_clean()


@pytest.mark.parametrize("boot", [STOCK.param()])
def test_ib_mthca_passes_traffic(boot):
    assert re.search(r"^ok +UC SRQ GRH", boot.output("data"), re.M)
    boot.assert_clean()
