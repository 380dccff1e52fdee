# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Ports and limits, under the stock drivers and then under Ridge in the same boot."""

import re

import pytest

from behaviours import behaviours
from harness import Session

RATES = {"connectx3": "56 Gb/sec (4X FDR)", "connectx2": "40 Gb/sec (4X QDR)", "sinai": "20 Gb/sec (4X DDR)",
         "arbel": "20 Gb/sec (4X DDR)", "arbel-compat": "10 Gb/sec (4X SDR)", "tavor": "10 Gb/sec (4X SDR)",
         "connectx3,fdr10": "40 Gb/sec (4X FDR10)", "connectx2,1x": "10 Gb/sec (1X QDR)"}
ONE_OF_EACH_KIND = ("connectx3", "connectx2", "sinai", "tavor")
SMALL_TABLES = "num_qp=2048 num_cq=256 num_srq=128 num_mpt=4096 num_mtt=16384 num_mcg=16"
# On these ib_mthca reports an SRQ as long as the card's ring, and cannot create it: one entry stays free.
OVERSTATED_SRQ = ("sinai", "arbel")
LOAD = {"stock": "modprobe -a mlx4_ib ib_mthca ib_uverbs ib_umad",
        "ridge": "modprobe -r mlx4_ib ib_mthca; modprobe ib_ridge",
        "small": f"modprobe -r ib_ridge; modprobe ib_ridge {SMALL_TABLES}"}
MANAGE = "opensm --once --timeout 2000 --log_file /tmp/opensm.log"
DESCRIBE = "cat ports/*/{state,rate}; ibv_devinfo --verbose --ib-dev ${PWD##*/}"


class Comparison(Session):
    """`kinds` has the markers of the behaviours that run under which software."""

    def __init__(self, name, cards, kinds, soak=False):
        self.cards = cards
        self.behaviours = {}
        steps = {}
        for software, software_kinds in kinds.items():
            provider = "stock" if software == "stock" else "ridge"
            environment = "export RDMAV_DRIVERS=$LAB_PROVIDER; " * (provider == "ridge")
            steps[software] = f"{environment}{LOAD[software]}; lab-check-provider {provider}; {MANAGE}"
            enter = {card: f"{environment}cd /sys/bus/pci/devices/0000:0{number}:00.0/infiniband/*"
                     for number, card in enumerate(cards, 1)}
            if software != "small":
                steps |= {f"{software}_{card}": f"{enter[card]}; {DESCRIBE}" for card in cards}
            for card in [card for card in cards if software_kinds and card in ONE_OF_EACH_KIND]:
                step = f"{software}_{card}_verbs"
                without = ["longest_srq"] * (software == "stock" and card in OVERSTATED_SRQ)
                self.behaviours[step] = behaviours(card, *software_kinds, without=without)
                steps[step] = f"{enter[card]}; RIDGE_TEST_DEVICE=${{PWD##*/}} {self.behaviours[step].command}"
        options = " ".join(f"--card {card}" for card in cards)
        super().__init__(name, f"{options} --driver none --provider stock", steps, soak)


SLOW = ("slow", "unmanaged")
SESSIONS = [
    Comparison("parity-quick", ["connectx3", "connectx2", "tavor"], {"stock": (), "ridge": ("unmanaged",)}),
    Comparison("parity-long", [card for card in RATES if card != "connectx2"],
               {"stock": SLOW, "ridge": SLOW, "small": ("small_tables",)}, soak=True),
]
EACH_CARD = [boot.param(card) for boot in SESSIONS for card in boot.cards]


def limits(devinfo):
    rows = re.findall(r"^\s+(\w+):\s+(0x[0-9a-fA-F]+|\d+)\b", devinfo, re.M)
    return {name: int(value, 0) for name, value in rows if re.match(r"max_|.*_tbl_len|num_comp", name)}


@pytest.mark.parametrize("boot, card", EACH_CARD)
def test_ports_become_active_at_their_rate(boot, card):
    for software in ("stock", "ridge"):
        ports = boot.output(f"{software}_{card}").split("hca_id")[0]
        assert set(ports.splitlines()) == {"4: ACTIVE", RATES[card]}, software


@pytest.mark.parametrize("boot, card", EACH_CARD)
def test_no_limit_is_lower_than_stocks(boot, card):
    stock, ridge = (limits(boot.output(f"{software}_{card}")) for software in ("stock", "ridge"))
    assert len(stock) > 25
    stock["max_srq_wr"] -= card in OVERSTATED_SRQ
    assert not {name: (ridge.get(name), most) for name, most in stock.items() if ridge.get(name, 0) < most}


@pytest.mark.parametrize("boot, card", EACH_CARD)
def test_no_capability_of_stocks_is_missing(boot, card):
    stock, ridge = (set(re.findall(r"^\t+([A-Z][A-Z_0-9]+)$", boot.output(f"{software}_{card}"), re.M))
                    for software in ("stock", "ridge"))
    assert stock and stock - ridge <= {"RAW_IP_CSUM"}  # which is for Ethernet ports


@pytest.mark.parametrize("boot, step", [boot.param(step) for boot in SESSIONS for step in boot.behaviours])
def test_verbs_behaviour(boot, step):
    boot.behaviours[step].assert_passed(boot.output(step))


@pytest.mark.parametrize("boot", [boot.param() for boot in SESSIONS])
def test_no_broken_rule_or_kernel_report(boot):
    for software in LOAD.keys() & boot.steps.keys():
        boot.output(software)
    boot.assert_clean()
