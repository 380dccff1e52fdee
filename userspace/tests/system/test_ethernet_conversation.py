# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The conversation diff on an Ethernet port: opening, filters, each change by ethtool, and closing."""

import functools
import json
from pathlib import Path

import pytest

from conversation import compare
from conversation.ethernet import EthernetRecord
from harness import Session

ALLOWANCES = [row for row in compare.allowances(Path("Documentation/conversation.md").read_text())
              if "ethernet" in row.families]
KEYS = [":".join([byte, "5a"] * 20) for byte in ("6d", "3c")]
FILTERS = {
    "open": "ip link set $link up",
    "unicast": "bridge fdb add 02:00:00:00:00:07 dev $link self",
    "multicast": "ip maddress add 01:00:5e:01:02:03 dev $link",
    "fewer": "bridge fdb del 02:00:00:00:00:07 dev $link self; ip maddress del 01:00:5e:01:02:03 dev $link",
    "all multicast": "ip link set $link allmulticast on; nap 1; ip link set $link allmulticast off",
    "promiscuous": "ip link set $link promisc on; nap 1; ip link set $link promisc off",
    "VLAN 0": "modprobe 8021q",
    "VLAN": "ip link add link $link name tagged type vlan id 70",
    "no VLAN": "ip link delete tagged",
    "address": "ip link set $link address 02:00:00:00:00:0$card",
    "rings": "ethtool -G $link rx 512 tx 256",
}
SETTINGS = {
    "coalescing": "ethtool -C $link rx-usecs 50 rx-frames 5 tx-usecs 30 tx-frames 3",
    "pause": "ethtool -A $link rx off",
    "RSS key": f"ethtool -X $link hkey {KEYS[1]}",
    "RSS function": "ethtool -X $link hfunc xor",
    "RSS table": "ethtool -X $link equal 1; nap 1; ethtool -X $link default",
    "stripping": "ethtool -K $link rxvlan off",
    "FCS": "ethtool -K $link rx-fcs on",
    "bad FCS": "ethtool -K $link rx-all on",
    "service tags": "ethtool -K $link tx-vlan-stag-hw-insert on",
    "loopback": "ethtool -K $link loopback on; nap 1; ethtool -K $link loopback off",
    "BlueFlame": "ethtool --set-priv-flags $link blueflame off",
    "link mode": "ethtool -s $link speed 10000 autoneg off",
    "wake": "ethtool -s $link wol g",
    "LED": "ethtool -p $link 1",
    "module": "ethtool -m $link hex on length 128",
    "self-test": "ethtool -t $link offline",
    "MTU": "ip link set $link mtu 3000",
    "channels": "ethtool -L $link rx 1 tx 1",
}
CLOSE = {"close": "ip link set $link down; rmmod 8021q"}
CARDS = {"connectx3,eth-only,wake-on-lan": FILTERS | SETTINGS | CLOSE,
         "connectx2,eth-only,a0-steering": FILTERS | CLOSE}


def script(card, steps):
    """Both drivers do some of a step's work a little later."""
    return "\n".join([
        f"card={card} link=eth{2 * card}",
        f"ethtool -C $link adaptive-rx off; ethtool -X $link hkey {KEYS[0]}; ethtool -G $link rx 256 tx 128",
        *(f"lab-fault mark {name.replace(' ', '_')} card=$card; {command}; nap 1"
          for name, command in steps.items())])


class Conversation(Session):
    def __init__(self, name, modules, options=""):
        steps = {f"card{card}": script(card, steps) for card, steps in enumerate(CARDS.values())}
        super().__init__(f"ethernet-conversation-{name}", "", {"load": f"modprobe -a {modules}", **steps},
                         soak=True)
        self.options = "".join(f"--card {card} " for card in CARDS) + (
            "--driver none --cpus 2 --one-thread --kernel-arg ipv6.disable=1 --kernel-arg init_on_alloc=1 "
            f"--trace {self.folder}/trace {options}")

    @functools.cache
    def record(self, card):
        index = list(CARDS).index(card)
        self.output(f"card{index}")
        self.assert_clean()
        with (self.folder / "trace").open() as trace:
            return EthernetRecord([json.loads(line) for line in trace
                                   if line.startswith(f'{{"card": {index},')])


def beside_stock(suffix, options=""):
    return (Conversation(f"stock{suffix}", "mlx4_core mlx4_en mlx4_ib", options),
            Conversation(f"ridge{suffix}", "ib_ridge", options))


PAIRS = {"plain": beside_stock(""), "checked": beside_stock("-checked", "--kernel debug --iommu")}
pytestmark = pytest.mark.soak


def differences(pair, card):
    return compare.differences(*(boot.record(card) for boot in PAIRS[pair]))


@pytest.mark.parametrize("boot", [boot.param() for boots in PAIRS.values() for boot in boots])
def test_the_steps_reach_the_card(boot):
    for card in CARDS:
        assert {"open", "promiscuous", "rings", "close"} <= {one.step for one in boot.record(card).messages}


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("card", CARDS)
def test_the_records_agree(pair, card):
    assert [str(difference) for difference in differences(pair, card)
            if not any(row.covers("ethernet", difference) for row in ALLOWANCES)] == []


def test_every_exception_in_the_manual_is_needed():
    found = [difference for pair in PAIRS for card in CARDS for difference in differences(pair, card)]
    assert ALLOWANCES
    assert [row for row in ALLOWANCES if not any(row.covers("ethernet", one) for one in found)] == []


@pytest.mark.parametrize("pair", PAIRS)
def test_ridge_sends_no_kind_of_command_that_stock_does_not(pair):
    stock, ridge = ({(one.name, one.fields["opcode modifier"]) for card in CARDS
                     for one in boot.record(card).messages} for boot in PAIRS[pair])
    assert ridge <= stock
