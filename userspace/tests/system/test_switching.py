# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ridgectl on a real kernel, in two guests. The second card senses Ethernet on its port 2."""

import json

import pytest

from harness import Session

RIDGECTL = "/opt/ridge/ridgectl/ridgectl"
ETHERNET_CARD = "/sys/bus/pci/devices/0000:02:00.0"

OPTIONS = "--guests 2 --driver stock --provider stock --no-sm --card connectx3 --card connectx3,sense-eth"

SWITCHING = Session("switching", OPTIONS, soak=True, steps={
    "enable": f"""
        provider=/opt/ridge/rdma-core-$(cut -sd '"' -f 2 ${{LAB_PROVIDER%/*}}/include/config.h)
        mkdir -p $provider; cp $LAB_PROVIDER-*.so $provider; cp -r /ridge/userspace/ridgectl /opt/ridge
        {RIDGECTL} enable""",
    "status": f"{RIDGECTL} status --json",
    "selftest": f"""
        ((LAB_GUEST)) || setsid --fork opensm --timeout 2000 --log_file /tmp/opensm.log >/dev/null
        card=(/sys/bus/pci/devices/0000:01:00.0)
        modprobe ib_ipoib; link=$(ls $card/net | head -n 1)
        ip address add 192.0.2.$((LAB_GUEST + 1))/24 dev $link; ip link set $link up
        within 180 grep -q 1 $card/net/$link/carrier
        lab-pair '{RIDGECTL} selftest 01:00.0 --report report.0 --listen' \
            '{RIDGECTL} selftest 01:00.0 --report report.1 --peer 192.0.2.1'""",
    "busy": f"{RIDGECTL} disable --json || true",
    # With the card unbound, only the probe can find that its port is Ethernet.
    "rollback": f"""
        echo 0000:02:00.0 >{ETHERNET_CARD}/driver/unbind
        {RIDGECTL} enable 02:00.0 2>&1 || echo "status $?"; cat {ETHERNET_CARD}/driver_override""",
    "forced": f"{RIDGECTL} disable 01:00.0 --force; lab-check-provider stock; test ! -e /sys/module/ib_ridge",
})
pytestmark = pytest.mark.parametrize("boot", [SWITCHING.param()])


def test_enable_takes_the_infiniband_card_and_its_provider_follows(boot):
    assert "Leaving 0000:02:00.0 alone: port 2 is Ethernet" in boot.output("enable")
    for status in map(json.loads, boot.outputs("status")):
        assert [(card["driver"], card["provider"]) for card in status["cards"]] == [
            ("ib_ridge", "ridge"), ("mlx4_core", "stock")]
        assert {"no-subnet-manager", "ethernet-port"} <= {trouble["kind"] for trouble in status["troubles"]}


def test_selftest_between_two_hosts_records_the_conversation(boot):
    assert boot.output("selftest").count("Selftest passed") == 2
    for guest in range(2):
        report = (boot.folder / f"report.{guest}").read_text()
        assert "QUERY_FW" in report and "RST2INIT_QP" in report


def test_a_card_in_use_moves_only_by_force(boot):
    first, second = map(json.loads, boot.outputs("busy"))
    assert first["exit_status"] == second["exit_status"] == 4
    assert "opensm" in first["errors"][0] and "interface that is up" in second["errors"][0]
    boot.outputs("forced")
    boot.assert_clean()


def test_a_failed_probe_is_explained_and_undone(boot):
    for output in boot.outputs("rollback"):
        assert "port 2 is Ethernet" in output and output.endswith("status 1\n(null)\n")
