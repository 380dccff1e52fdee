# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""RoCE: the stock drivers first, then Ridge against itself, against them, and against Linux's rxe."""

import re
import subprocess

import pytest

from behaviours import behaviours
from harness import RESULTS, Session

PRO, OLDER = "connectx3-pro,eth-only", ("connectx3,eth-only", "connectx2,eth-only")
RULES = "--module-arg log_num_mgm_entry_size=-1"
UNLOAD = "rmmod ib_ridge"
PERFTESTS = [f"ib_{verb}_bw{manager}" for verb in ("send", "write", "read", "atomic")
             for manager in ("", " -R")]


def session(name, options, steps, soak=True):
    prelude = ". /ridge/userspace/tests/system/roce.bash; "
    return Session(f"roce-{name}", options, {step: prelude + text for step, text in steps.items()}, soak)


class Behaviour(Session):
    """The verbs' behaviour on one port, and with rules that of raw QPs."""

    def __init__(self, card, driver="ridge", provider="ridge", has_rules=False, soak=True):
        software = {"driver": driver, "provider": provider}
        self.choices = {"verbs": behaviours(card, **software)}
        if has_rules:
            self.choices["rules"] = behaviours(card, "rules", **software)
        if driver == provider == "ridge":
            self.choices["kernel_path"] = behaviours(card, "kernel_path")
        name = f"roce-{card.replace(',', '-')}-{driver}-{provider}{'-rules' * has_rules}"
        steps = {"ports": "ip link set eth1 up; "
                          "within 30 grep -q ACTIVE /sys/class/infiniband/*/ports/2/state",
                 **{step: f"timeout 400 {choice.command}" for step, choice in self.choices.items()}}
        super().__init__(name, f"--card {card} --driver {driver} --provider {provider} {RULES * has_rules} "
                               "--kernel-arg ipv6.autoconf=0", steps, soak)


BEHAVIOURS = [Behaviour(PRO, has_rules=True, soak=False), Behaviour(PRO, "stock", "stock", has_rules=True),
              Behaviour(PRO, "stock", "ridge", has_rules=True),
              Behaviour(PRO, "ridge", "stock", has_rules=True),
              *map(Behaviour, OLDER)]

# Network N joins the two guests' cards N. Network 7 is a VLAN.
BETWEEN_GUESTS = {
    "addresses": """
        answer_only_for_own_link
        { for card in 0 1 2; do give_addresses eth$((2 * card)) $card $OWN; done
          echo link add link eth0 name tagged type vlan id 7 egress 0:3; give_addresses tagged 7 $OWN
        } | ip -batch -
        own_gid mlx4_0 7 6 2; own_gid mlx4_0 7 4 2""",
    **{f"v{version}_ipv{ip}": f"check_data mlx4_0 0 {ip} {version}" for version in (1, 2) for ip in (4, 6)},
    "vlan": "check_data mlx4_0 7 4 2",
    "older_cards": "check_data mlx4_1 1 4 1; check_data mlx4_2 2 6 1",
    "pingpongs": "pingpongs mlx4_0 0 2; pingpongs mlx4_2 2 1",
    "manager_v2": "connection_manager_uses mlx4_0 'RoCE v2' 104; rping_to 10.0.7.1; rping_to fd00:0::1",
    "manager_v1": "connection_manager_uses mlx4_0 'IB/RoCE v1' 0; rping_to 10.0.0.1; rping_to 10.0.2.1",
    "multicast": """
        connection_manager_uses mlx4_0 'RoCE v2' 0
        if ((LAB_GUEST)); then nap 5; sender=-s; else sender=; fi
        timeout 120 mckey -m 239.1.2.3 -b 10.0.0.$OWN -C 10 $sender""",
    "perftest": "own_gid mlx4_0 0 4 2; export LAB_SERVER=10.0.0.1\n" + "\n".join(
        f"lab-perftest timeout 120 {test} -d mlx4_0 -x $gid -F -n 20 -s {8 if 'atomic' in test else 8192}"
        for test in PERFTESTS),
    "counters": "grep . /sys/class/infiniband/mlx4_0/ports/1/counters/port_{xmit,rcv}_{data,packets}",
}
CAPTURE = RESULTS / "roce-ridge-stock" / "capture.pcapng"
CARDS = " ".join(f"--card {card}" for card in (PRO, *OLDER))
PAIRS = {name: session(name, f"--guests 2 {CARDS} {software}", BETWEEN_GUESTS) for name, software in {
    "stock-stock": "--driver stock --provider stock", "ridge-ridge": "",
    "ridge-stock": f"--driver stock,ridge --provider stock,ridge --capture {CAPTURE}",
    "crossed": "--driver ridge,stock --provider stock,ridge"}.items()}


def with_rxe(network):
    """On network 1 the server has the card, and on network 2 the client."""
    device = f"device=$( ((OWN == {network})) && echo mlx4_0 || echo rxe0)"
    return {f"datacheck_{network}": f"{device}; for ip in 4 6; do check_data $device {network} $ip 2; done",
            f"programs_{network}": f"{device}; pingpongs $device {network} 2; rping_to 10.0.{network}.1"}


RXE = session("rxe", f"--guests 2 --card {PRO} --foreign-nic", {
    "start": """
        answer_only_for_own_link; modprobe rdma_rxe
        { give_addresses eth0 $OWN $OWN; give_addresses $LAB_FOREIGN $((3 - OWN)) $OWN; } | ip -batch -
        rdma link add rxe0 type rxe netdev $LAB_FOREIGN""",
    **with_rxe(1), **with_rxe(2),
    "counters": "grep -r . /sys/class/infiniband/rxe0/ports/1/hw_counters"})

BONDED = {
    "bond": "make_bond active-backup; check_data mlx4_0 0 4 2",
    "failover": """
        own_gid mlx4_0 0 4 2; pingpong="timeout 300 ibv_rc_pingpong -g $gid -c -n 1500"
        pull() { nap 5; lab-fault unplug port=1; within 30 card_has 0 bonded_cable=2; }
        on_client pull & puller=$!
        lab-pair "$pingpong" "$pingpong 10.0.0.1"; wait $puller
        check_data mlx4_0 0 4 2; rping_to 10.0.0.1; lab-fault clear""",
    "apart": "ip link delete bond; ip link set eth0 up; within 120 has_ports 2; card_has 0 bonded_cable=0",
    "both_cables": "make_bond balance-xor; ip link delete bond; ip link set eth0 up; within 120 has_ports 2",
}
BONDS = [session(f"bond-{name}", f"--guests 2 --card {PRO} {software}", BONDED) for name, software in {
    "stock": "--driver stock --provider stock", "ridge": RULES}.items()]

GIDS = "grep -r . /sys/class/infiniband/mlx4_0/ports/1/{gids,gid_attrs/{types,ndevs}} 2>/dev/null | sort"
PORT = "ibv_devinfo -v | grep -E 'flags|mtu|tbl|active_|state|rss|table_size|hash|max_mcast|max_vl|link_l'"
TABLES = {
    "same_gid_on_two_vlans": """
        for id in 7 8; do
            echo link add link eth0 name v$id type vlan id $id; give_addresses v$id $id 1
        done | ip -batch -
        own_gid mlx4_0 8 4 2; ridge-datacheck --gid $gid --peer-device mlx4_0 --peer-gid $gid
        cd /sys/class/infiniband/mlx4_0/ports/1/gids; (($(grep -l "$(<0)" * | wc -l) > 2))
        ip link delete v7; ip link delete v8""",
    "full": """
        for host in {1..70}; do echo address add 10.0.9.$host/32 dev eth0; done | ip -batch -
        within 120 card_has 0 roce_gids=130; dmesg | grep 'unable to add gid.*error=-28'
        ridge-datacheck --peer-device mlx4_0 >/dev/null
        ip address flush eth0 to 10.0.9.0/24; within 120 card_has 0 roce_gids=6""",
    "port": f"""
        ip link set eth1 up; within 30 grep -q ACTIVE /sys/class/infiniband/mlx4_0/ports/2/state
        {PORT}; {GIDS} | grep -v ':0000:0000:0000:0000:0000:0000:0000:0000$' || true
        ip link set eth1 down""",
}
STOCK_TABLES = session("tables-stock", f"--card {PRO} --driver stock --provider stock",
                       {"port": TABLES["port"]})
RIDGE_TABLES = session("tables-ridge", f"--card {PRO} --kernel debug", {
    "first": TABLES["port"], **TABLES,
    "counted": "(($(</sys/class/infiniband/mlx4_0/ports/1/counters/port_xmit_packets) > 0))",
    "ridgectl": "ridgectl selftest --report /tmp/report; ridgectl status", "unload": UNLOAD})

BOOTS = [*BEHAVIOURS, *PAIRS.values(), RXE, *BONDS, STOCK_TABLES, RIDGE_TABLES]


def on(*boots):
    return pytest.mark.parametrize("boot", [boot.param() for boot in boots])


@pytest.mark.parametrize("boot, step", [boot.param(step) for boot in BOOTS for step in boot.steps])
def test_step(boot, step):
    output = boot.output(step)
    if step in getattr(boot, "choices", ()):
        boot.choices[step].assert_passed(output)


@on(*BOOTS)
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()


@on(*PAIRS.values())
def test_each_card_carried_its_versions(boot):
    for number, card in enumerate(boot.counters()):
        assert card["roce_v1_packets"] > 0 and card["rdma_writes"] > 0 and card["roce_bad_icrcs"] == 0
        assert (card["roce_v2_packets"] > 0) == (number % 3 == 0)
    assert len(re.findall(r"^ *\d+ +20 +\d+\.\d+", boot.outputs("perftest")[1], re.M)) == len(PERFTESTS)
    assert len(re.findall(r":[1-9]\d{3}", boot.output("counters"))) == 8


@on(PAIRS["ridge-stock"])
def test_tshark_decodes_both_versions(boot):
    def count(condition):
        payloads = "rpcordma", "smb_direct", "iser", "nvme-rdma", "lnet", "fcoib", "infiniband_sdp"
        guesses = [word for name in payloads for word in ("--disable-protocol", name)]
        return len(subprocess.check_output(["tshark", "-r", CAPTURE, *guesses, "-Y", condition]).splitlines())

    boot.assert_clean()
    for layers in ("eth.type == 0x8915", "ip && udp.dstport == 4791", "ipv6 && udp.dstport == 4791"):
        assert count(f"{layers} && infiniband.reth") and count(f"{layers} && infiniband.cm.req"), layers
    assert count("vlan.id == 7 && ip.dsfield == 104 && infiniband.reth")


@on(RXE)
def test_rxe_and_the_card_accept_each_others_icrcs(boot):
    assert len(re.findall(r"rcvd_pkts:[1-9]\d{3}", boot.output("counters"))) == 2
    assert all(card["roce_v2_packets"] > 1000 and card["roce_bad_icrcs"] == 0 for card in boot.counters())


@on(RIDGE_TABLES)
def test_the_port_and_its_gids_are_stocks(boot):
    assert boot.output("first") == STOCK_TABLES.output("port") == boot.output("port")
    assert "Selftest passed" in boot.output("ridgectl")
    assert "RoCE v1 and v2, MTU 1024" in boot.output("ridgectl")
