# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The conversation diff over RoCE: a GID's coming, every verb, and its going, in both versions."""

import functools
import json
from pathlib import Path

import pytest

from conversation import compare
from conversation.ethernet import RoceRecord
from harness import Session

ALLOWANCES = [row for row in compare.allowances(Path("Documentation/conversation.md").read_text())
              if "roce" in row.families]
# Each card's version of RoCE, and of IP. The address is on a VLAN if it is of IPv6.
CARDS = [("connectx3-pro", 2, 4), ("connectx3-pro", 2, 6), ("connectx3", 1, 4)]

SCRIPT = """
    . /ridge/userspace/tests/system/roce.bash
    export GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=1
    link=eth$((2 * {card})); mark() {{ nap 1; lab-fault mark $1 card={card}; }}
    ethtool -C $link adaptive-rx off; ip link set $link mtu 4200 up; within 30 has_link $link
    if (({ip} == 6)); then
        ip link add link $link name tagged up type vlan id 70 egress 0:3; link=tagged
        address="fd00:{card}::1/64 nodad"
    else
        address=10.0.{card}.1/24
    fi
    mark address; ip address add $address dev $link; own_gid mlx4_{card} {card} {ip} {version}
    nap 1; ridge-conversation mlx4_{card} {card} $gid
    mark no_address; ip address del ${{address% *}} dev $link; mark end"""


class Conversation(Session):
    def __init__(self, driver, load):
        marks = "".join(f"lab-fault mark probe card={card}; " for card in range(len(CARDS)))
        steps = {f"card{card}": SCRIPT.format(card=card, version=version, ip=ip)
                 for card, (_, version, ip) in enumerate(CARDS)}
        start = f"echo 1 >/proc/sys/vm/nr_hugepages; modprobe -a ib_uverbs ib_umad ridge_consumer; {marks}"
        super().__init__(f"roce-conversation-{driver}", "", {"load": start + load, **steps}, soak=True)
        self.options = "".join(f"--card {card},eth-only " for card, *_ in CARDS) + (
            f"--driver none --provider {driver} --kernel-arg init_on_alloc=1 --trace {self.folder}/trace")

    @functools.cache
    def record(self, card):
        self.output(f"card{card}")
        self.assert_clean()
        with (self.folder / "trace").open() as trace:
            return RoceRecord([json.loads(line) for line in trace if line.startswith(f'{{"card": {card},')])


STOCK = Conversation("stock", "modprobe -a mlx4_core mlx4_en mlx4_ib")
RIDGE = Conversation("ridge", "modprobe ib_ridge")
pytestmark = pytest.mark.soak


def differences(card):
    return compare.differences(STOCK.record(card), RIDGE.record(card))


@pytest.mark.parametrize("boot", [STOCK.param(), RIDGE.param()])
def test_the_steps_reach_the_card(boot):
    for card in range(len(CARDS)):
        steps = {message.step for message in boot.record(card).messages}
        assert {"address", "QP1", "connect RC", "UD", "multicast", "XRC", "no address"} <= steps


@pytest.mark.parametrize("card", range(len(CARDS)))
def test_the_records_agree(card):
    assert [str(difference) for difference in differences(card)
            if not any(row.covers("roce", difference) for row in ALLOWANCES)] == []


def test_every_exception_in_the_manual_is_needed():
    found = [difference for card in range(len(CARDS)) for difference in differences(card)]
    assert ALLOWANCES
    assert [row for row in ALLOWANCES if not any(row.covers("roce", one) for one in found)] == []
