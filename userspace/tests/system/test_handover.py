# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A switch keeps the network that stands on a card, and a card that then reaches less goes back."""

import re

import pytest

from harness import Session

STOCK = "--driver stock --provider stock --foreign-nic --card connectx3,eth-only --card connectx2,eth-only"

# The third card runs the subnet manager, and stays with stock. When mlx4_core takes the fourth back, the
# model's port is active before mlx4_ib listens for that, and IPoIB then gets no link.
BY_HAND = {
    "start": """
        undo_the_labs_network; start_gateway; modprobe ib_ipoib; echo connected >/sys/class/net/ib2/mode
        ip -batch - <<END
link add bond type bond mode active-backup miimon 100
link set eth1 master bond
link set eth0 master bond
link add span type bridge
link set bond master span up
$(give_addresses span 0 1)
route add default via 10.0.0.2
link set eth2 name storage mtu 9000 address 02:00:00:00:00:42 alias "to the disks; rack 2"
$(give_addresses storage 2 1)
address add 10.0.3.1 peer 10.0.3.9/32 dev storage label storage:1
link add link storage name tagged type vlan id 7 egress 0:3
$(give_addresses tagged 7 1)
link add link tagged name small up mtu 1400 type macvlan mode bridge
link add tunnel up type vxlan id 5 remote 10.0.2.2 dstport 4789 dev storage
route add 10.9.0.0/16 via 10.0.2.2 metric 7 mtu 1300 table 9
route add 10.8.0.0/16 nexthop via 10.0.2.2 weight 2 nexthop via 10.0.7.2
route add 10.7.0.0/16 via 10.0.2.2 proto kernel onlink dev storage
route add fd09::/32 via fd00:7::2 src fd00:7::1
link add guests up type bridge vlan_filtering 1
link set eth3 master guests up
link set eth3 type bridge_slave isolated on
link set ib2 mtu 9000
$(give_addresses ib2 4 1)
link add link ib2 name child type ipoib pkey 0x8001
END
        bridge vlan add dev eth3 vid 10-20; bridge vlan add dev eth3 vid 30 pvid untagged
        bridge vlan del dev eth3 vid 1; sysctl -q net.ipv4.conf.tagged.forwarding=1
        ethtool -A storage rx off""",
    "switch": """
        works() {
            all_answer 10.0.{0,2,7}.2 fd00:7::2 && ethtool -a storage | grep -q 'RX:.*off' &&
                { ! is_on 4 ib_ridge || has_link ib2; }
        }
        within 120 has_link ib2; switch_both_ways works 1 2 4""",
    "failed_probe": """
        lab-fault fail on=INIT_HCA; ! ridgectl enable 01:00.0 --force || exit 1
        is_on 1 mlx4_core; is_as_before; answers 10.0.0.2""",
    "way_back": """
        setsid ridgectl enable 01:00.0 --force >said 2>&1 & enabling=$!
        within 120 test ! -e /sys/class/net/eth0; ip -n far address del 10.0.0.2/24 dev far0
        within 120 is_on 1 ib_ridge; kill -HUP $enabling; ! wait $enabling || exit 1
        ip -n far address add 10.0.0.2/24 dev far0
        cat said; is_on 1 mlx4_core; is_as_before; answers 10.0.0.2; test ! -e /etc/ridge/cards""",
}


def session(name, options, steps):
    prelude = ". /ridge/userspace/tests/system/handover.bash; "
    return Session(f"handover-{name}", f"{STOCK} {options}",
                   {step: prelude + text for step, text in steps.items()}, soak=True)


PLAIN = session("by-hand", "--card connectx3 --card connectx3", BY_HAND)
MANAGED = [session(manager, "", {
    "start": f"undo_the_labs_network; start_gateway; start_{manager}",
    "switch": """
        far tcpdump -lni far0 'udp dst port 67' >requests 2>/dev/null & listener=$!
        within 120 managed_network_works; nap 5; : >requests
        switch_both_ways managed_network_works 1 2; kill $listener; cat requests"""})
    for manager in ("networkd", "network_manager", "ifupdown")]


@pytest.mark.parametrize("boot", [boot.param() for boot in (PLAIN, *MANAGED)])
def test_the_network_is_the_same_under_both_drivers(boot):
    boot.output("start")
    said = boot.output("switch")
    assert not re.search("failed|not come back", said), said
    assert said.count("is now on ib_ridge") == said.count("is now on mlx4_core") >= 2
    boot.assert_clean()


@pytest.mark.parametrize("boot", [boot.param() for boot in MANAGED])
def test_the_manager_goes_on_with_its_lease(boot):
    assert boot.output("switch").count("BOOTP/DHCP, Request") >= 2


@pytest.mark.parametrize("boot", [PLAIN.param()])
def test_it_is_back_after_a_failed_probe(boot):
    boot.output("failed_probe")


@pytest.mark.parametrize("boot", [PLAIN.param()])
def test_a_silent_gateway_sends_the_card_back_though_the_terminal_has_gone(boot):
    assert "the gateway 10.0.0.2 does not answer, so 0000:01:00.0 goes back" in boot.output("way_back")
