# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Steps that both drivers must pass on Ethernet ports. ethernet.bash has the functions that they call."""

import re

from harness import Session

CHIPS = ("connectx2", "connectx3", "connectx3-pro", "connectx3,fw-2.33")
SENSING = " ".join(f"--card {chip},sense-eth" for chip in CHIPS[:3])

TRAFFIC_ON_EACH_CHIP = """
    answer_only_for_own_link
    for n in {0..3}; do give_addresses eth$((2 * n)) $n $((LAB_GUEST + 1)); done | ip -batch -
    ((LAB_GUEST)) || echo_peer serve
    lab-barrier
    ((!LAB_GUEST)) || echo_peer check 10.0.{0..3}.1 fd00:{0..3}::1
    lab-barrier; no_checksum_errors"""
MIXED_TRAFFIC = """
    answer_only_for_own_link
    for card in 0 1 2; do give_addresses eth$card $card $((LAB_GUEST + 1)); done | ip -batch -
    ((LAB_GUEST)) || echo_peer serve
    lab-barrier
    ((!LAB_GUEST)) || echo_peer check 192.0.2.1 198.51.100.1 10.0.{0..2}.1
    lab-barrier; no_checksum_errors"""

# Guest 1 turns each offload off by itself, and then all together. Guest 0 keeps its own.
EACH_OFFLOAD = """
    answer_only_for_own_link
    { echo "link add link eth0 name tagged type vlan id 7"; give_addresses eth0 8 $((LAB_GUEST + 1))
      give_addresses tagged 7 $((LAB_GUEST + 1)); } | ip -batch -
    ((LAB_GUEST)) || echo_peer serve
    lab-barrier
    ((!LAB_GUEST)) || echo_peer offloads 10.0.8.1 fd00:8::1 10.0.7.1
    lab-barrier; no_checksum_errors"""

# For a card that can wake, and a second with SFP cables.
TOOL_STEPS = {
    "start": "split_cards 1; ip link set eth2 up; echo_peer check 10.0.0.2",
    "speeds": """
        for speed in 1000 10000 56000 40000; do
            ethtool -s eth0 speed $speed autoneg off; answers 10.0.0.2; ethtool eth0 | grep Speed
        done""",
    "modules": "ethtool -m eth0; ethtool -m eth2",
    "beacon": """
        ethtool -p eth0 & blinker=$!
        within 30 card_has 0 blinking_ports=1; kill $blinker; wait $blinker || true
        card_has 0 blinking_ports=0""",
    "wake": "ethtool -s eth0 wol g; card_has 0 waking_ports=1; ethtool eth0 | grep 'Wake-on: g'",
    "selftest": "ethtool -t eth0 offline",
    "timestamps": "python3 -BS /ridge/userspace/tests/system/timestamps.py eth0 10.0.0.2",
    # Each CPU sends by a queue of its own, and one of those shares its interrupt with the answers.
    "moderation": """
        ethtool -C eth0 adaptive-rx off rx-usecs 60000 rx-frames 1000
        for cpu in $(seq $(nproc)); do taskset -c $((cpu - 1)) ping -qc 100 -i 0.003 -W 30 10.0.0.2; done
        ethtool -C eth0 adaptive-rx on rx-usecs 16 rx-frames 44""",
    "controller": """
        lab-fault controller port=1; within 30 card_has 0 controller_requests=1
        ip -n far neighbour flush all; far ping -qc 1 -w 30 10.0.0.1
        lab-fault controller port=1 leave=1; within 30 card_has 0 controller_requests=2""",
    "unplug": """
        lab-fault unplug port=1; within 30 lacks_link eth0
        lab-fault clear; within 30 has_link eth0; answers 10.0.0.2""",
    "runts": "loses_two_frames runt rx_errors",
    "damage": "loses_two_frames damage rx_crc_errors",
    "full": "loses_two_frames ring-full rx_fifo_errors",
    # The watchdog waits for a queue that has stopped, as its byte limit does after this much.
    "stall": """
        lab-fault stall-sends port=1; is_silent -s 65000 10.0.0.2
        within 90 answers 10.0.0.2; ethtool -S eth0 | grep 'tx_timeout: [1-9]'""",
    "statistics": "ethtool -S eth0",
}


def ethernet_session(name, options, steps, soak=True):
    prelude = ". /ridge/userspace/tests/system/ethernet.bash; "
    return Session(name, options, {step: prelude + text for step, text in steps.items()}, soak)


def on_cards(count, function):
    return "; ".join(f"{function} {card}" for card in range(count))


def assert_tools_show_the_card(boot):
    assert re.findall(r"Speed: (\d+)", boot.output("speeds")) == ["1000", "10000", "56000", "40000"]
    assert re.findall(r"Vendor PN\s*: (\S+)", boot.output("modules")) == ["QSFP-DAC-1M", "SFP-DAC-1M"]
    assert "result is PASS" in boot.output("selftest")
    # An answer waits for half of rx-usecs on average, however many sends complete meanwhile.
    assert min(map(float, re.findall(r"mdev = [\d.]+/([\d.]+)", boot.output("moderation")))) > 20
    counts = {name: int(count) for name, count in re.findall(r"(\w+): (\d+)", boot.output("statistics"))}
    for way in ("rx", "tx"):
        assert counts[f"{way}_novlan_bytes"] == counts[f"{way}_bytes_phy"]
        assert counts[f"{way}_bytes_phy"] >= 64 * counts[f"{way}_packets_phy"] > 0
    assert boot.counters()[0]["controller_frames"] > 0
