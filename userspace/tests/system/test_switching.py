# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ridgectl on a real kernel. The second card senses Ethernet on its port 2."""

import json
import re

import pytest

from harness import Session

RIDGECTL = "/opt/ridge/ridgectl/ridgectl"
CHECKOUT = "/ridge/userspace/ridgectl/ridgectl"
CARD, ETHERNET_CARD = "/sys/bus/pci/devices/0000:01:00.0", "/sys/bus/pci/devices/0000:02:00.0"
DRIVERS = "for c in /sys/bus/pci/devices/*:0[123]:00.0; do basename $(readlink $c/driver || echo -); done"
OVERHEATED, BAD_CABLE = 105 << 16 | 108, 2

OPTIONS = "--guests 2 --driver stock --provider stock --no-sm --card connectx3 --card connectx3,sense-eth"

SWITCHING = Session("switching", OPTIONS, soak=True, steps={
    "enable": f"""
        provider=/opt/ridge/rdma-core-$(cut -sd '"' -f 2 ${{LAB_PROVIDER%/*}}/include/config.h)
        mkdir -p $provider; cp $LAB_PROVIDER-*.so $provider; cp -r /ridge/userspace/ridgectl /opt/ridge
        cp /ridge/include/ridge/hw/products.hpp /opt/ridge/ridgectl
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
    "unbound": f"""
        echo 0000:02:00.0 >{ETHERNET_CARD}/driver/unbind
        {RIDGECTL} enable; {RIDGECTL} disable 02:00.0; echo 0000:02:00.0 >{ETHERNET_CARD}/driver/unbind""",
    "rollback": f"""
        lab-fault fail on=INIT_HCA card=1
        {RIDGECTL} enable 02:00.0 2>&1 || echo "status $?"; cat {ETHERNET_CARD}/driver_override""",
    "forced": f"{RIDGECTL} disable 01:00.0 --force; lab-check-provider stock; test ! -e /sys/module/ib_ridge",
})
on_two_guests = pytest.mark.parametrize("boot", [SWITCHING.param()])


@on_two_guests
def test_enable_takes_the_infiniband_card_and_its_provider_follows(boot):
    assert "Leaving 0000:02:00.0 alone: it is in use by eth0" in boot.output("enable")
    for status in map(json.loads, boot.outputs("status")):
        assert [(card["driver"], card["provider"]) for card in status["cards"]] == [
            ("ib_ridge", "ridge"), ("mlx4_core", "stock")]
        assert "no-subnet-manager" in {trouble["kind"] for trouble in status["troubles"]}


@on_two_guests
def test_selftest_between_two_hosts_records_the_conversation(boot):
    assert boot.output("selftest").count("Selftest passed") == 2
    for guest in range(2):
        report = (boot.folder / f"report.{guest}").read_text()
        assert "QUERY_FW" in report and "RST2INIT_QP" in report


@on_two_guests
def test_a_card_in_use_moves_only_by_force(boot):
    first, second = map(json.loads, boot.outputs("busy"))
    assert first["exit_status"] == second["exit_status"] == 4
    assert "opensm" in first["errors"][0] and "interface that is up" in second["errors"][0]
    boot.outputs("forced")
    boot.assert_clean()


@on_two_guests
def test_a_failed_probe_is_explained_and_undone(boot):
    for output in boot.outputs("rollback"):
        assert "INIT_HCA" in output and output.endswith("status 1\n(null)\n")


@on_two_guests
def test_an_ethernet_card_without_a_driver_is_taken(boot):
    for output in boot.outputs("unbound"):
        assert "0000:02:00.0 (ConnectX-3) is now on ib_ridge" in output


def occupied(occupy, release):
    return f"""
        modprobe ib_ipoib; within 60 test -d {CARD}/net; link=$(ls {CARD}/net | head -n 1)
        {occupy}
        {CHECKOUT} enable 01:00.0 --json || true
        {release}"""


CHILD = "ip link add link $link name child type ipoib pkey 0x8001"
IN_USE = {
    "child (an interface that is up)": occupied(f"{CHILD}; ip link set child up", "ip link delete child"),
    "namespace (it has an interface)": occupied(
        "ip netns add b; ip link set $link netns b; ip -n b link set $link up",
        "ip -n b link set $link netns 1"),
    "(it has an interface)": occupied(
        f"ip netns add c; {CHILD}; ip link set child netns c; ip -n c link set child up",
        "ip -n c link delete child"),
    "busybox (process": occupied(f"""
        mkdir -p /tmp/jail/dev; cp /bin/busybox /tmp/jail; cp -a /dev/null /tmp/jail/dev
        cp -a /dev/infiniband/$(ls {CARD}/infiniband_mad | tail -n 1) /tmp/jail/dev/card
        chroot /tmp/jail /busybox sh -c 'exec 3<>/dev/card; exec /busybox sleep 900' &
        jailed=$!; within 60 test -e /proc/$jailed/fd/3""", "kill $jailed; wait $jailed 2>&- || true"),
    "cannot tell": occupied("mount --bind /bin/false $(type -P rdma)", "umount $(type -P rdma)")}

# The third card is never named, and must stay as it is.
THREE_CARDS = ("--driver stock --provider stock --no-sm --card connectx3,short-port-tables"
               + " --card connectx3,sense-eth,short-port-tables" * 2)
HARMLESS = Session("harmless", THREE_CARDS, soak=True, steps={
    "selection": """
        echo "driver $LAB_PROVIDER" >>/etc/libibverbs.d/mlx4.driver
        for setting in LD_PRELOAD=libbridge.so RDMAV_DRIVERS=bridge IBV_DRIVERS=/opt/ridge/libother \\
            "LD_PRELOAD=libm.so.6 $(echo $LAB_PROVIDER-*.so)" "RDMAV_DRIVERS=other;$LAB_PROVIDER" \\
            IBV_DRIVERS=$LAB_PROVIDER:other; do
            env "$setting" lab-check-provider neither 2>&1 | grep '^mlx4_0 is served' || true
        done
        sed -i '$d' /etc/libibverbs.d/mlx4.driver""",
    "prepare": "rdma system set netns exclusive; [[ ! ${LAB_ETH-} ]] || ip link set $LAB_ETH down",
    **{f"busy{number}": step for number, step in enumerate(IN_USE.values())},
    "report": f"{CHECKOUT} status 01:00.0 --report stock.txt; ibv_devinfo -v -d mlx4_0",
    "settings": f"""
        echo ib >{ETHERNET_CARD}/mlx4_port2; echo 2048 >{ETHERNET_CARD}/mlx4_port1_mtu
        lab-fault fail on=INIT_HCA card=1
        {CHECKOUT} enable 02:00.0 >/dev/null 2>&1 || echo "status $?"
        cat {ETHERNET_CARD}/mlx4_port2 {ETHERNET_CARD}/mlx4_port1_mtu""",
    "blacklist": f"""
        mkdir /etc/ridge; echo 01:00.0 >/etc/ridge/cards; echo blacklist ib_ridge >/etc/modprobe.d/ridge.conf
        {CHECKOUT} boot; rm -r /etc/ridge; test ! -e /sys/module/ib_ridge""",
    "types": f"""
        echo 'options ib_ridge force_ib=1' >/etc/modprobe.d/ridge.conf
        {CHECKOUT} enable >/dev/null; {DRIVERS}""",
    # With mlx4_core gone, only Ridge is there to answer.
    "reprobe": f"""
        modprobe -r mlx4_ib mlx4_en mlx4_core
        echo 0000:01:00.0 >{CARD}/driver/unbind
        for card in 1 3; do echo 0000:0$card:00.0 >/sys/bus/pci/drivers_probe; done
        {DRIVERS}""",
    "health": f"""
        lab-fault catastrophic
        recovered() {{ devlink health show pci/0000:01:00.0 reporter fw_fatal | grep -q 'recover 1'; }}
        within 120 recovered
        lab-fault event type=27 number={OVERHEATED}; lab-fault event type=62 number={BAD_CABLE}
        {CHECKOUT} status 01:00.0 --json --report ridge.txt""",
    # Under Ridge, because mlx4_ib panics when it is unloaded after such a move.
    "moved": f"ip netns add d; rdma dev set mlx4_0 netns d; {CHECKOUT} disable 01:00.0 --json || true",
})
on_one_guest = pytest.mark.parametrize("boot", [HARMLESS.param()])


@on_one_guest
@pytest.mark.parametrize("number, user", enumerate(IN_USE))
def test_a_hidden_user_is_found(boot, number, user):
    answer = json.loads(boot.output(f"busy{number}"))
    assert answer["exit_status"] == 4 and user in answer["errors"][0]


@on_one_guest
def test_only_its_own_name_asks_for_the_provider(boot):
    assert re.findall(r"by the (\w+) provider", boot.output("selection")) == ["stock"] * 3 + ["ridge"] * 3


@on_one_guest
def test_the_boot_heeds_a_blacklist(boot):
    assert "blacklisted" in boot.output("blacklist")


@on_one_guest
def test_a_device_in_another_namespace_is_in_use(boot):
    assert "it has its RDMA device" in json.loads(boot.output("moved"))["errors"][0]


@on_one_guest
def test_a_failed_enable_restores_the_owners_port_settings(boot):
    assert boot.output("settings").split() == ["status", "1", "ib", "2048"]


@on_one_guest
def test_a_card_that_was_not_named_keeps_its_ethernet_port_and_is_not_taken_later(boot):
    assert boot.output("types").split() == ["ib_ridge", "ib_ridge", "mlx4_core"]
    assert boot.output("reprobe").split() == ["ib_ridge", "ib_ridge", "-"]
    boot.assert_clean()


@on_one_guest
def test_status_shows_heat_cables_and_recoveries(boot):
    health = json.loads(boot.output("health"))["cards"][0]["health"]
    assert [health[name] for name in ("failures", "recoveries", "overheated_celsius")] == [1, 1, 105]
    assert "catastrophic error" in health["last_failure"] and list(health["cable_faults"]) == ["2"]


@on_one_guest
def test_a_report_has_the_cards_limits_and_answers_but_not_its_guid(boot):
    devinfo = dict(re.findall(r"(\w+):\s+(\S+)", boot.output("report")))
    boot.output("health")
    texts = [(boot.folder / name).read_text() for name in ("stock.txt", "ridge.txt")]
    stock, ridge = (json.loads(text.rpartition("\n==== Data\n")[2])["cards"][0] for text in texts)
    limits = stock["limits"] | stock["ports"][0]["limits"]
    for name in ("max_mr_size", "max_qp", "max_srq_sge", "phys_port_cnt", "max_msg_sz", "pkey_tbl_len"):
        assert limits[name] == int(devinfo[name], 0)
    assert {"QUERY_FW", "QUERY_DEV_CAP", "QUERY_PORT"} <= {answer["command"] for answer in ridge["answers"]}
    for text in texts:
        assert devinfo["node_guid"].replace(":", "") not in re.sub("[:-]", "", text)
