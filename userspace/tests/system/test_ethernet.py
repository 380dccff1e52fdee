# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The stock mlx4_en certifies the model's Ethernet ports. test_network.py has Ridge's own tests."""

import re
import struct
import zlib

import pytest

from ethernet_steps import CHIPS, MIXED_TRAFFIC, SENSING, TOOL_STEPS, TRAFFIC_ON_EACH_CHIP
from ethernet_steps import assert_tools_show_the_card, ethernet_session, on_cards
from harness import lab

STOCK = "--driver stock --provider stock"
TWO_RINGS = "--cpus 2 --one-thread"
UNLOAD = "modprobe -r mlx4_en; modprobe -r mlx4_ib mlx4_core"


def session(name, options, steps):
    return ethernet_session(name, f"{STOCK} {options}", steps)


PAIR = f"--guests 2 {TWO_RINGS}"
FOREIGN = session("ethernet", f"{PAIR} --card connectx3,eth-only --foreign-nic", {
    "interface": "ip -brief address show $LAB_ETH; ip -brief link show $LAB_FOREIGN",
    "ping": "answers 198.51.100.$((2 - LAB_GUEST))",
    # Guest 0 adds a VLAN to its card, and guest 1 to its foreign NIC.
    "traffic": """
        answer_only_for_own_link; links=($LAB_ETH $LAB_FOREIGN); link=${links[LAB_GUEST]}
        { echo "link set $link up"; echo "link add link $link name tagged type vlan id 7"
          give_addresses tagged 7 $((LAB_GUEST + 1)); } | ip -batch -
        ((LAB_GUEST)) || echo_peer serve
        lab-barrier
        ((!LAB_GUEST)) || echo_peer check 198.51.100.1 10.0.7.1 fd00:7::1
        lab-barrier; no_checksum_errors""",
})

EACH_CHIP = session(
    "ethernet-chips",
    f"{PAIR} --hostile 3 " + " ".join(f"--card {chip},eth-only" for chip in CHIPS), {
        "traffic": TRAFFIC_ON_EACH_CHIP,
        "unload": UNLOAD,
    })

MIXED = session("ethernet-mixed", f"--guests 2 {SENSING}", {"traffic": MIXED_TRAFFIC})

# The parameter gives device-managed steering to the one card that offers it.
MANAGED = "--module-arg log_num_mgm_entry_size=-1"
MODES = "--card connectx3-pro,eth-only --card connectx2,eth-only --card connectx2,eth-only,a0-steering"
STEERING = session("ethernet-steering", f"{TWO_RINGS} {MODES} {MANAGED}", {
    "start": "split_cards 3; echo_peer check 10.0.{0..2}.2 fd00:{0..2}::2; dmesg",
    "offloads": on_cards(3, "with_offloads_off"),
    "vlans": on_cards(3, "in_vlans"),
    "jumbo": on_cards(3, "with_jumbo_frames"),
    "addresses": on_cards(3, "with_other_addresses"),
    "rules": """
        ethtool -K eth0 ntuple on
        ethtool -N eth0 flow-type ip4 src-ip 10.0.0.2 action -1 loc 1; is_silent 10.0.0.2
        ethtool -N eth0 delete 1; answers 10.0.0.2""",
    "checksums": "no_checksum_errors",
    "unload": UNLOAD,
})

MANAGED_IPOIB = session("managed-ipoib", f"--guests 2 --card connectx3 {MANAGED}", {
    "traffic": "answers 192.0.2.$((2 - LAB_GUEST)); ! card_has 0 flow_rules=0",
})

TOOLS = session(
    "ethernet-tools",
    "--iommu --card connectx3,eth-only,wake-on-lan --card connectx3,eth-only,sfp"
    " --capture build/lab/results/ethernet-tools/frames.pcap", TOOL_STEPS)

TRAFFIC = [FOREIGN, EACH_CHIP, MIXED, STEERING, MANAGED_IPOIB, TOOLS]


@pytest.mark.parametrize("boot, step", [boot.param(step) for boot in TRAFFIC for step in boot.steps])
def test_step(boot, step):
    boot.outputs(step)


@pytest.mark.parametrize("boot", [boot.param() for boot in TRAFFIC])
def test_no_rule_is_broken_and_no_command_refused(boot):
    assert [card["failed_commands"] for card in boot.counters() if card["failed_commands"]] == []


@pytest.mark.parametrize("boot", [FOREIGN.param()])
def test_the_lab_brings_up_the_first_port_and_leaves_the_foreign_nic_down(boot):
    for guest, output in enumerate(boot.outputs("interface")):
        assert re.search(rf"^eth0 +UP +198\.51\.100\.{guest + 1}/24 .*\neth2 +DOWN ", output)


@pytest.mark.parametrize("boot", [FOREIGN.param(), EACH_CHIP.param(), STEERING.param()])
def test_the_traffic_used_each_offload(boot):
    for card in boot.counters():
        for name in ("segmented_sends", "checksums_inserted", "checksums_verified", "blueflame_sends",
                     "doorbell_sends", "frames_spread"):
            assert card[name] > 0, name


@pytest.mark.parametrize("boot", [EACH_CHIP.param(), STEERING.param()])
def test_unloading_leaves_nothing_behind(boot):
    for card in boot.counters():
        assert not [name for name in card if name.startswith("leaked_") and card[name]]


@pytest.mark.parametrize("boot", [STEERING.param()])
def test_each_steering_mode_ran(boot):
    modes = dict(re.findall(r"(eth\d): Steering Mode (\d)", boot.output("start")))
    assert [modes[link] for link in ("eth0", "eth2", "eth4")] == ["2", "1", "0"]


@pytest.mark.parametrize("boot", [TOOLS.param()])
def test_ethtool_shows_what_the_card_holds(boot):
    assert_tools_show_the_card(boot)


@pytest.mark.parametrize("boot", [TOOLS.param()])
def test_the_capture_holds_each_frame_with_its_fcs(boot):
    sent = sum(card["frames_sent"] for card in boot.counters())
    rest, frames = (boot.folder / "frames.pcap").read_bytes()[24:], 0
    while rest:
        size, = struct.unpack_from("<I", rest, 8)
        record, rest = rest[16:16 + size], rest[16 + size:]
        assert record[8] == 2 and zlib.crc32(record[18:-4]).to_bytes(4, "little") == record[-4:]
        frames += 1
    assert frames >= sent > 0


def test_a_foreign_nic_needs_the_switch():
    result = lab("run", "--foreign-nic", "--topology", "direct", "--", "true")
    assert result.returncode == 125 and "--foreign-nic needs the switch" in result.stderr
