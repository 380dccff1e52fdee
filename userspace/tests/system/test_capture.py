# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""tshark, a stranger to the model, decodes what the stock drivers send through it."""

import subprocess

import pytest

from harness import RESULTS, Session

CAPTURE = RESULTS / "capture" / "fabric.pcap"
# In a namespace of its own, the second card's link is reached only through the fabric.
IPOIB = """
link=$(ls /sys/class/infiniband/mthca0/device/net)
ip netns add far
ip link set $link netns far
ip -n far address add 192.0.2.2/24 dev $link
ip -n far link set $link up
ping -c 1 -w 60 192.0.2.2
echo out >/dev/udp/192.0.2.2/9
ip netns exec far bash -c 'echo back >/dev/udp/192.0.2.1/9'
"""
CONNECTION = """
rping -s -C 1 &
until rdma resource show cm_id | grep 'LISTEN.* pid '; do sleep 0.2; done
rping -c -C 1 -a 192.0.2.1
wait
"""
CARDS = "--card connectx3 --card sinai,checksums"
BOOT = Session("capture", f"{CARDS} --driver stock --provider stock --capture {CAPTURE}", {
    "management": "perfquery 1 1; echo renamed >/sys/class/infiniband/mlx4_0/node_desc",
    "ipoib": IPOIB,
    "connection": CONNECTION,
    "data": "ridge-datacheck --device mlx4_0 --peer-device mthca0",
    "extensions": "RIDGE_TEST_DEVICE=mlx4_0 ridge-verbs-test --with=rare_packets",
}, soak=True)
pytestmark = pytest.mark.parametrize("boot", [BOOT.param()])

RC, UC, UD, XRC = 0x00, 0x20, 0x60, 0xa0
SEND_ONLY, SEND_ONLY_WITH_INVALIDATE = 0x04, 0x17
OPCODES = {*range(RC, RC + 0x15), RC + SEND_ONLY_WITH_INVALIDATE, *range(UC, UC + 0x0c), UD + SEND_ONLY,
           XRC + SEND_ONLY}
CLASSES = {"subnet": 0x01, "administration": 0x03, "performance": 0x04, "connection": 0x07, "directed": 0x81}
TRAP, TRAP_REPRESS = 0x05, 0x07
DAMAGED = "(_ws.malformed || _ws.expert.severity == error)"
# tshark guesses at the protocol in each payload, and calls test data malformed where it has guessed wrong.
NO_GUESSES = [f"--disable-heuristic={name}" for name in (
    "eth_over_ib", "fc_infiniband", "iser_infiniband", "lnet_ib", "mellanox_eoib", "nvme_rdma",
    "rpcrdma_infiniband", "sdp_infiniband", "smb_direct_infiniband", "smcr_infiniband")]


def decoded(boot, field, condition, options=NO_GUESSES):
    for step in boot.steps:
        boot.output(step)
    boot.assert_clean()
    command = ["tshark", "-nr", CAPTURE, *options, "-Y", condition, "-Tfields", "-Eoccurrence=f", "-e", field]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_no_packet_is_malformed(boot):
    assert decoded(boot, "frame.number", f"{DAMAGED} || !infiniband.bth") == []


def test_every_kind_of_data_packet_is_there(boot):
    assert {int(opcode) for opcode in decoded(boot, "infiniband.bth.opcode", "infiniband")} >= OPCODES


def test_every_class_of_management_is_there(boot):
    found = {int(number, 16) for number in decoded(boot, "infiniband.mad.mgmtclass", "infiniband.mad")}
    assert found >= set(CLASSES.values())


def test_an_adapters_trap_reaches_the_subnet_manager(boot):
    methods = decoded(boot, "infiniband.mad.method", "infiniband.notice.trapnumberdeviceid == 144")
    assert {int(method, 16) for method in methods} == {TRAP, TRAP_REPRESS}
    assert boot.counters()[0]["trap_represses"]


def test_both_families_insert_right_checksums(boot):
    checking = ["-o", "ip.check_checksum:true", "-o", "udp.check_checksum:true"]
    right = f'udp && !icmp && ip.checksum.status == "Good" && udp.checksum.status == "Good" && !{DAMAGED}'
    assert sorted(decoded(boot, "ip.src", right, checking)) == ["192.0.2.1", "192.0.2.2"]
    assert all(card["checksums_inserted"] and card["checksums_verified"] for card in boot.counters())
