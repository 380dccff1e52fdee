# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Device-managed steering and DCB on a network interface: on the stock drivers, and then on Ridge."""

import re

import pytest

from behaviours import behaviours
from harness import Session

RULES = "--module-arg log_num_mgm_entry_size=-1"
TWO_QUEUES = "--cpus 2 --one-thread"
PRO = "connectx3-pro,eth-only"

ON_BOTH = {
    "start": """
        ip link set $LAB_FOREIGN up; ip link set eth1 up; within 30 has_link eth1
        ethtool -G eth0 rx 256 tx 128; ethtool -G eth1 rx 256 tx 128; within 30 has_link eth0
        split_cards 1; echo_peer check 10.0.0.2 fd00:0::2""",
    "addresses": "in_vlans 0; with_other_addresses 0",
    "ntuples": """
        ethtool -N eth0 flow-type udp4 dst-port 7000 action 0 loc 1
        ethtool -N eth0 flow-type udp4 dst-ip 10.0.0.1 dst-port 7001 action 1 loc 2
        ethtool -N eth0 flow-type udp4 src-ip 10.0.0.2 dst-port 7002 action -1 loc 3
        ethtool -N eth0 flow-type ether dst 02:00:00:00:09:09 proto 0x88b5 vlan 9 m 0xf000 action 1 loc 4
        ethtool -N eth0 flow-type ip4 dst-ip 239.1.2.3 action 1 loc 255
        for wrong in 'udp6 dst-port 1 action 0 loc 5' 'tcp4 dst-port 1 m 0xff action 0 loc 5' \\
                'tcp4 dst-port 1 action 2 loc 5' 'tcp4 dst-port 1 action 0 loc 256' \\
                'tcp4 tos 4 action 0 loc 5'; do
            ! ethtool -N eth0 flow-type $wrong 2>/dev/null || exit 1
        done
        ethtool -N eth0 delete 4; ethtool -n eth0; for port in 700{0,1,2}; do arrivals $port; done""",
    "rfs": """
        ethtool -K eth0 ntuple on; echo 1024 >/proc/sys/net/core/rps_sock_flow_entries
        for irq in $(ls /sys/class/net/eth0/device/msi_irqs); do
            [[ ! -e /proc/irq/$irq ]] || echo $((irq % 2)) >/proc/irq/$irq/smp_affinity_list
        done
        for queue in 0 1; do echo 512 >/sys/class/net/eth0/queues/rx-$queue/rps_flow_cnt; done
        before=$(lab-fault state flow_rules)
        read_on_each_cpu() {
            for cpu in 0 1; do taskset -apc $cpu $stream >/dev/null; nap 2; done
            ! card_has 0 "$before"
        }
        echo_peer() { exec python3 -BS /ridge/userspace/tests/system/echo_peer.py "$@"; }
        while_streaming within 60 read_on_each_cpu""",
    "vxlan": """
        ethtool -K eth0 ntuple off
        ip link add tunnel type vxlan id 5 remote 10.0.0.2 dstport 4789
        give_addresses tunnel 5 1 | ip -batch -
        ip -n far link add tunnel type vxlan id 5 remote 10.0.0.1 dstport 4789
        give_addresses tunnel 5 2 | ip -n far -batch -
        echo_peer check 10.0.5.2 fd00:5::2
        ethtool -K eth0 rx off; far ethtool -K far0 rx off; echo_peer check 10.0.5.2 fd00:5::2
        ethtool -K eth0 rx on; no_checksum_errors
        export -f checksum_errors; [[ $(far bash -c checksum_errors) == 0 ]]""",
    # Each kind of pause turns the other off.
    "pause": """
        ip -n far link set far0 down; far ethtool -A far0 rx off tx off; ip -n far link set far0 up
        dcb pfc set dev eth0 prio-pfc 3:on; dcb pfc show dev eth0 prio-pfc; ethtool -a eth0
        card_has 0 paused_priorities=8; card_has 0 pausing_ports=0
        ethtool -A eth0 rx on tx on; dcb pfc show dev eth0 prio-pfc
        card_has 0 paused_priorities=0; card_has 0 pausing_ports=1
        dcb pfc set dev eth0 prio-pfc 5:on""",
    "classes": """
        dcb ets set dev eth0 tc-tsa all:strict 0:ets 1:ets tc-bw all:0 0:30 1:70 prio-tc all:0 3:1
        dcb maxrate set dev eth0 tc-maxrate 1:2Gbit
        ! dcb ets set dev eth0 tc-tsa 2:cbs 2>/dev/null || exit 1
        dcb ets show dev eth0 prio-tc tc-tsa tc-bw; dcb maxrate show dev eth0
        card_has 0 shared_classes=2; card_has 0 limited_classes=1""",
}
ONLY_RIDGE = {
    "lasting": """
        answers 10.0.0.2; change_queues '-G eth0 rx 128'; ! ethtool -L eth0 rx 1 2>/dev/null || exit 1
        while_streaming crash_card 1; ip link set eth0 down; ip link set eth0 up; answers 10.0.0.2 >/dev/null
        for port in 700{0,1,2}; do arrivals $port; done
        card_has 0 paused_priorities=32; card_has 0 shared_classes=2
        before=$(lab-fault state tunnelled_frames_sent); echo_peer check 10.0.5.2
        [[ $(lab-fault state tunnelled_frames_sent) != "$before" ]]""",
    "unload": "rmmod ib_ridge",
}

# testpmd answers ARP and pings for an address that the kernel does not have.
DPDK = {"testpmd": """
    echo 128 >/proc/sys/vm/nr_hugepages; mkdir -p /dev/hugepages; mount -t hugetlbfs none /dev/hugepages
    ip link set eth1 up; ip link set $LAB_FOREIGN up; within 30 has_link eth1; mkfifo /tmp/commands
    stdbuf -oL dpdk-testpmd -l 0,1 -m 200 --no-telemetry \\
        -d librte_net_mlx4.so.25 -d librte_mempool_ring.so.25 -a 01:00.0,port=0 -- \\
        --rxq 2 --txq 2 --rxd 64 --txd 64 --total-num-mbufs 2048 --forward-mode icmpecho \\
        </tmp/commands >testpmd.log 2>&1 & testpmd=$!
    exec 3>/tmp/commands; trap 'cat testpmd.log' EXIT
    ip address add 10.0.3.1/24 dev $LAB_FOREIGN; within 200 grep -q 'Press enter' testpmd.log
    ping -c 20 -i 0.2 -w 120 -s 1000 10.0.3.2; echo >&3; wait $testpmd"""}


def session(name, options, steps):
    prelude = ". /ridge/userspace/tests/system/roce.bash; "
    return Session(f"steering-{name}", f"{RULES} {options}",
                   {step: prelude + text for step, text in steps.items()}, soak=True)


MACHINE = f"{TWO_QUEUES} --card {PRO} --foreign-nic"
# In the lab mlx4_en adds no rule for RFS, for a reason that is not known. Such a rule is like ethtool's.
STOCK = session("stock", f"{MACHINE} --driver stock --provider stock",
                {name: step for name, step in ON_BOTH.items() if name != "rfs"})
RIDGE = session("ridge", f"{MACHINE} --module-arg health_poll_ms=200", ON_BOTH | ONLY_RIDGE)
TESTPMD = [session(f"dpdk-{driver}", f"{MACHINE} --driver {driver} --provider stock", DPDK)
           for driver in ("stock", "ridge")]
IPOIB_FLOWS = behaviours("connectx3", "rules")
GROUPS = "ridge-verbs-test --gtest_filter='*Multicast*' --without=slow,small_tables,ethernet"
INFINIBAND = [session(f"infiniband-{name}", f"--card connectx3 --driver {name} --provider {name}",
                      {"flows": IPOIB_FLOWS.command, "groups": GROUPS}) for name in ("stock", "ridge")]
BOOTS = [STOCK, RIDGE, *TESTPMD, *INFINIBAND]


def on(*boots):
    return pytest.mark.parametrize("boot", [boot.param() for boot in boots])


@pytest.mark.parametrize("boot, step", [boot.param(step) for boot in BOOTS for step in boot.steps])
def test_step(boot, step):
    boot.outputs(step)


@on(*BOOTS)
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()


@on(STOCK, RIDGE)
def test_filters_choose_the_queue_and_tunnels_are_offloaded(boot):
    assert "port 7000: 1 0\nport 7001: 0 1\nport 7002: 0 0" in boot.output("ntuples")
    assert "Total 4 rules" in boot.output("ntuples")
    (card,) = boot.counters()
    assert card["tunnelled_frames_sent"] > 100 and card["tunnelled_frames_received"] > 100


@on(RIDGE)
def test_ridge_shows_what_stock_shows_and_keeps_it(boot):
    for step in ("ntuples", "pause", "classes"):
        assert boot.output(step) == STOCK.output(step)
    assert "port 7000: 1 0\nport 7001: 0 1\nport 7002: 0 0" in boot.output("lasting")
    assert not [name for name, count in boot.counters()[0].items() if name.startswith("leaked_") and count]


@on(*TESTPMD)
def test_testpmd_answers_through_its_own_queues(boot):
    assert int(re.findall(r"TX-packets: (\d+)", boot.output("testpmd"))[-1]) >= 20
    assert boot.counters()[0]["frames_spread"] >= 20


@on(*INFINIBAND)
def test_a_flow_works_on_infiniband(boot):
    IPOIB_FLOWS.assert_passed(boot.output("flows"))
