# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Ridge's network driver: against itself, the stock driver, and a NIC that is not the model's."""

import re

import pytest

from ethernet_steps import EACH_OFFLOAD, MIXED_TRAFFIC, SENSING, TOOL_STEPS
from ethernet_steps import assert_tools_show_the_card, ethernet_session, on_cards

TWO_QUEUES = "--cpus 2 --one-thread"
ONE_CARD = "--card connectx3,eth-only --foreign-nic --module-arg health_poll_ms=200"
DEBUG = "--kernel debug --iommu --timeout 3000"
CARD = "/sys/bus/pci/devices/0000:01:00.0"
FOREIGN_UP = "ip link set $LAB_FOREIGN up"
UNLOAD = "rmmod ib_ridge"
SMALL_RINGS = "for link in /sys/bus/pci/devices/*/net/eth*; do ethtool -G ${link##*/} rx 256 tx 128; done"

BASICS = {
    "traffic": f"{FOREIGN_UP}; split_cards 1; echo_peer check 10.0.0.2 fd00:0::2",
    "frames": "frames eth0 $LAB_FOREIGN sizes one_more_address",
    "changes": """
        changes() { change_queues '-G eth0 rx 64 tx 64' '-L eth0 rx 1 tx 1'; crash_card 1; }
        while_streaming changes; no_checksum_errors""",
}
QUICK = ethernet_session("network", f"{TWO_QUEUES} {ONE_CARD}", BASICS | {"unload": UNLOAD}, soak=False)

# The foreign NIC has no offloads, so Linux checks each checksum that the card makes.
TO_FOREIGN = """
    before=$(checksum_errors)
    ip netns add abroad; ip link set $LAB_FOREIGN netns abroad
    give_addresses $LAB_FOREIGN 9 2 | ip -n abroad -batch -; give_addresses eth0 9 1 | ip -batch -
    ip netns exec abroad python3 -BS /ridge/userspace/tests/system/echo_peer.py serve
    echo_peer offloads 10.0.9.2 fd00:9::2
    [[ $(checksum_errors) == "$before" ]]
    export -f checksum_errors; [[ $(ip netns exec abroad bash -c checksum_errors) == 0 ]]"""

XDP = """
    ip link set eth1 up; within 30 has_link eth1
    ip link set eth0 xdpdrv object /ridge/build/lab/obeying.bpf section xdp
    ! ip link set eth0 mtu 9000 || exit 1
    frames eth0 $LAB_FOREIGN xdp
    ip link set eth0 xdpdrv off; ip link set eth0 mtu 9000
    ! ip link set eth0 xdpdrv object /ridge/build/lab/obeying.bpf section xdp || exit 1
    ip link set eth0 mtu 1500; within 30 has_link eth0"""

CHECKED = ethernet_session("network-checked", f"{TWO_QUEUES} {ONE_CARD} {DEBUG} --can-sleep", {
    # Mapping a buffer is slow behind the emulated IOMMU.
    "start": f"{FOREIGN_UP}; ethtool -G eth0 rx 128 tx 128; ethtool -G eth1 rx 128 tx 128",
    "xdp": XDP,
    "clock": "frames eth0 $LAB_FOREIGN clock",
    **BASICS,
    "input": """
        ethtool -K eth0 gro off; within 30 has_link eth0
        frames eth0 $LAB_FOREIGN bad_input odd_checksums filters; ethtool -L eth0 rx 2 tx 2""",
    "foreign": TO_FOREIGN,
    "jumbo": "with_jumbo_frames 0",
    "sleep": "while_streaming sleep_and_wake",
    "unload": f"{UNLOAD}; cat /sys/kernel/debug/dma-api/dump",
})

MODES = "--card connectx3-pro,eth-only --card connectx2,eth-only --card connectx2,eth-only,a0-steering"
STEERING = ethernet_session("network-steering", f"{TWO_QUEUES} {MODES} --foreign-nic --hostile 5", {
    "filters": f"""
        {FOREIGN_UP}; ip link set eth4 up; within 30 has_link eth4
        frames eth4 $LAB_FOREIGN sizes filters; ethtool -L eth4 rx 1; frames eth4 $LAB_FOREIGN sizes""",
    "start": "split_cards 3; echo_peer check 10.0.{0..2}.2 fd00:{0..2}::2",
    "vlans": on_cards(3, "in_vlans"),
    "jumbo": on_cards(3, "with_jumbo_frames"),
    "addresses": on_cards(3, "with_other_addresses"),
    "checksums": "no_checksum_errors",
    "unload": UNLOAD,
})

BAD_SETTINGS = ("-G eth0 rx 9000", "-L eth0 rx 3", "-C eth0 rx-usecs 70000", "-A eth0 autoneg on",
                "-X eth0 weight 0 1", "-X eth0 hfunc crc32", "-s eth0 speed 25000 autoneg off",
                "-s eth0 wol u")
SETTINGS = "for what in -g -l -c -a -x -k --show-priv-flags; do ethtool $what eth0; done"
TOOLS = ethernet_session(
    "network-tools",
    f"{TWO_QUEUES} --card connectx3,eth-only,wake-on-lan --card connectx3,eth-only,sfp"
    " --module-arg health_poll_ms=200", TOOL_STEPS | {
        "health": "has_recovered tx 1",
        "groups": "ethtool -S eth0 --all-groups; ethtool -I -a eth0; ethtool -i eth0",
        "refusals": f"""
            before=$({SETTINGS})
            for setting in {' '.join(map(repr, BAD_SETTINGS))}; do ethtool $setting || true; done
            [[ $({SETTINGS}) == "$before" ]]; ethtool eth0 | grep 'Speed: 40000'""",
        "changes": f"""
            while_streaming change_queues '-G eth0 rx 8192 tx 200' \\
                '-C eth0 adaptive-rx off rx-usecs 50 tx-frames 3' \\
                '-X eth0 hkey {":".join(["6d", "5a"] * 20)}' '-X eth0 equal 1' \\
                '-X eth0 hfunc xor' '-A eth0 rx off' \\
                '--set-priv-flags eth0 blueflame off' '-K eth0 rxvlan off rx-all on' '-L eth0 tx 1'
            ethtool -s eth0 speed 10000 autoneg off; within 30 has_link eth0; {SETTINGS}""",
        "crash": f"""
            lab-fault controller port=1; before=$(</sys/class/net/eth0/statistics/rx_crc_errors)
            while_streaming crash_card 1; {SETTINGS}
            ethtool eth0 | grep -q 'Speed: 10000'; count_is eth0 rx_crc_errors $before""",
        "crash_during_recovery": """
            lab-fault catastrophic on=INIT_PORT; crash_card 2; answers 10.0.0.2""",
        "idle": """
            ip link set eth2 down; began=$SECONDS
            lab-fault state commands; sleep 10; lab-fault state commands
            echo seconds=$((SECONDS - began + 1))""",
        "netconsole": """
            far python3 -BSc 'from socket import *; heard = socket(type=SOCK_DGRAM); heard.bind(("", 6666))
while b"by netpoll" not in heard.recv(2000): pass' & listener=$!
            modprobe netconsole netconsole=@10.0.0.1/eth0,6666@10.0.0.2/
            while kill -0 $listener 2>/dev/null; do echo '<2>by netpoll' >/dev/kmsg; nap 0.5; done
            wait $listener; rmmod netconsole""",
        "unload": UNLOAD,
    })

# Both ports of the first card are in one bond under a bridge, and the second card is far away.
STACKED = ethernet_session("network-stacked", f"{ONE_CARD} --card connectx2,eth-only {DEBUG}", {
    "rings": SMALL_RINGS,
    "start": """
        ip netns add far; ip link set eth2 netns far; ip address flush eth0; ip link set eth0 down
        ip link add bond type bond mode active-backup miimon 100
        ip link set eth0 master bond; ip link set eth1 master bond
        ip link add span type bridge vlan_filtering 1
        ip link set bond master span up; ip link set span up
        bridge vlan add dev bond vid 2-4094; bridge vlan add dev span vid 4094 self
        ip link add link span name last type vlan id 4094; give_addresses last 0 1 | ip -batch -
        ip -n far link set eth2 up; ip -n far link add link eth2 name last type vlan id 4094
        give_addresses last 0 2 | ip -n far -batch -
        far python3 -BS /ridge/userspace/tests/system/echo_peer.py serve; echo_peer check 10.0.0.2""",
    "vxlan": """
        ip link add tunnel type vxlan id 5 remote 10.0.0.2 dstport 4789
        give_addresses tunnel 5 1 | ip -batch -
        ip -n far link add tunnel type vxlan id 5 remote 10.0.0.1 dstport 4789
        give_addresses tunnel 5 2 | ip -n far -batch -; echo_peer check 10.0.5.2 fd00:5::2""",
    "failover": """
        active() { [[ $(</sys/class/net/bond/bonding/active_slave) == $1 ]]; }
        pull() { lab-fault unplug port=1; within 30 active eth1; }
        echo eth0 >/sys/class/net/bond/bonding/active_slave; while_streaming pull; lab-fault clear""",
    "crash": """
        state() { ip -brief address; ip route; bridge link | cut -d ' ' -f 1,2; bridge vlan | md5sum; }
        links() { has_link eth0 && has_link eth1 && [[ $(state) == "$1" ]]; }
        within 30 has_link eth0; sleep 2; before=$(state)
        while_streaming crash_card 1; within 30 links "$before"; no_checksum_errors""",
    "in_use": "ridgectl disable 01:00.0 2>&1 || echo status $?",
    "unload": UNLOAD,
})

DESCRIBE = """
    cd /sys/bus/pci/devices; grep . */mlx4_port[12] */net/*/{address,dev_port,phys_port_id,mtu,type}
    for link in */net/*; do
        udevadm test-builtin net_id $PWD/$link 2>/dev/null | grep ^ID_NET_NAME_
        ethtool -g ${link##*/}; ethtool -l ${link##*/}
    done
    devlink port | cut -d ' ' -f 1-5; grep . 0000:01:00.0/infiniband/*/ports/*/link_layer"""
NAMES = "ethtool -S eth0 | sed -n 's/^ *\\(.*\\): .*/\\1/p'"
TYPES = ethernet_session(
    "network-types",
    f"--driver none --card connectx3,sense-eth-1 --card connectx2,eth-only,device={0x6750} {DEBUG}", {
        "stock": f"modprobe -a mlx4_core mlx4_en mlx4_ib; {DESCRIBE}",
        "stock_names": NAMES,
        "switch": "ridgectl enable 01:00.0 --once; ridgectl enable 02:00.0 --once; ridgectl status",
        "ridge": DESCRIBE,
        "ridge_names": NAMES,
        "verbs": """
            modprobe -a ib_umad ib_ipoib rdma_ucm; ibstat >/dev/null; ibv_devinfo -v >/dev/null; rdma link
            opensm --once --log_file /tmp/opensm.log >/dev/null
            grep ACTIVE /sys/class/infiniband/mlx4_0/ports/2/state""",
        "sysfs": f"""
            cd {CARD}; index=$(<net/eth0/ifindex)
            echo eth >mlx4_port2; cat mlx4_port2 infiniband/mlx4_0/ports/2/link_layer
            [[ $(<net/eth0/ifindex) == $index ]]
            devlink port set pci/0000:01:00.0/1 type ib; cat mlx4_port1 infiniband/mlx4_0/ports/*/link_layer
            echo auto >mlx4_port1; cat mlx4_port1
            ! echo token-ring >mlx4_port1 || exit 1; ! echo ib >../../*/0000:02:00.0/mlx4_port1 || exit 1""",
        "back": f"""
            ridgectl disable --once; cat {CARD}/mlx4_port[12]; ls {CARD}/net
            modprobe -r mlx4_en mlx4_ib""",
        "named": f"""
            modprobe ib_ridge force_ib=1 port_type_array=0,2; cat {CARD}/mlx4_port[12]; {UNLOAD}
            ! modprobe ib_ridge port_type_array=3 || exit 1""",
        "late_cable": f"""
            lab-fault unplug port=1; modprobe ib_ridge; cat {CARD}/mlx4_port1
            lab-fault clear; within 30 grep eth {CARD}/mlx4_port1; within 30 test -e {CARD}/net/eth2""",
    })

KDUMP = ethernet_session(
    "network-kdump", f"{TWO_QUEUES} --card connectx3,eth-only --kernel-arg elfcorehdr=0x1000000", {
        "traffic": "split_cards 1; echo_peer check 10.0.0.2; ethtool -l eth0; lab-fault state host_pages"})

PAIRS = [ethernet_session(f"network-{name}", f"--guests 2 --card connectx3,eth-only {DEBUG} {software}",
                          {"rings": SMALL_RINGS, "offloads": EACH_OFFLOAD})
         for name, software in [("ridge-to-ridge", ""),
                                ("ridge-to-stock", "--driver stock,ridge --provider stock,ridge")]]
MIXED = ethernet_session("network-mixed", f"--guests 2 {SENSING} --driver stock,ridge --provider stock,ridge",
                         {"traffic": MIXED_TRAFFIC})
MIXED_CHECKED = ethernet_session("network-mixed-checked", f"--guests 2 --card connectx3,sense-eth {DEBUG}", {
    "traffic": f"""
        {SMALL_RINGS}; ((LAB_GUEST)) || echo_peer serve
        lab-barrier
        if ((LAB_GUEST)); then echo_peer check 192.0.2.1 & echo_peer check 198.51.100.1; wait $!; fi
        lab-barrier; no_checksum_errors""",
})

# The mistakes that mlx4_en once made, where no other session has them. Its CPUs really race.
TRAPS = ethernet_session("network-traps", f"--cpus 2 {ONE_CARD} {DEBUG} --hostile 7", {
    "start": f"{FOREIGN_UP}; ethtool -G eth0 rx 64 tx 64; ethtool -G eth1 rx 64 tx 64",
    **{trap: f"pressure eth0 $LAB_FOREIGN {trap}" for trap in (
        "blueflame_beside_completions", "ring_that_fills_during_open", "ring_without_memory",
        "sends_that_race_with_close")},
    "stale_carrier": """
        for round in 1 2 3; do
            lab-fault unplug port=1; lab-fault clear; lab-fault unplug port=1; within 30 lacks_link eth0
            ip link set eth0 down; lab-fault clear; lab-fault unplug port=1; ip link set eth0 up
            nap 1; lacks_link eth0; lab-fault clear; within 30 has_link eth0
        done""",
    "longest_wqe": """
        ethtool -G eth0 rx 128 tx 128; split_cards 1; answers 10.0.0.2; pressure fragments 10.0.0.2""",
    # Netpoll polls a queue that is full, with a budget of 0.
    "netpoll": """
        modprobe netconsole netconsole=@10.0.0.1/eth0,6666@10.0.0.2/
        lab-fault stall-sends port=1
        for line in {1..70}; do echo "<2>line $line" >/dev/kmsg; printf '<2>%0120d\\n' 0 >/dev/kmsg; done
        lab-fault clear; rmmod netconsole; answers 10.0.0.2
        ethtool -S eth0 | grep 'queue_stopped: [1-9]'""",
    "service_tags": """
        ethtool -K eth0 tx-vlan-stag-hw-insert on; in_vlans 0; no_checksum_errors""",
    "unload": UNLOAD,
})

# The card is taken to be on the second node, and all else runs on the first.
FREE = "sed -n 's/.*MemFree: *\\([0-9]*\\).*/\\1/p' /sys/devices/system/node/node[01]/meminfo"
NUMA = ethernet_session("network-numa", f"{TWO_QUEUES} --numa --card connectx3,eth-only --driver none", {
    "open": f"""
        taskset -pc 0 $BASHPID >/dev/null; echo 1 >{CARD}/numa_node; modprobe ib_ridge
        ethtool -G eth0 rx 8192; {FREE}; ip link set eth0 up; {FREE}""",
    "cpus": f"""
        cat /sys/class/net/eth0/queues/tx-[01]/xps_cpus
        for irq in $(ls {CARD}/msi_irqs | sort -n | sed -n 2,3p); do cat /proc/irq/$irq/smp_affinity; done""",
    # A bulk stream makes the kernel's DIM choose other values than the first.
    "stack": """
        split_cards 1; before=$(lab-fault state moderation_changes); echo_peer check 10.0.0.2
        adapts() { ping -fqc 300 -s 20000 10.0.0.2; ! card_has 0 "$before"; }
        within 200 adapts; cat /sys/class/net/eth0/queues/tx-*/byte_queue_limits/limit
        ethtool -S eth0 | grep -E ' rx[01]_packets'""",
})

BOOTS = [QUICK, CHECKED, STEERING, TOOLS, STACKED, TYPES, KDUMP, *PAIRS, MIXED, MIXED_CHECKED, TRAPS, NUMA]


def on(*boots):
    return pytest.mark.parametrize("boot", [boot.param() for boot in boots])


@pytest.mark.parametrize("boot, step", [boot.param(step) for boot in BOOTS for step in boot.steps])
def test_step(boot, step):
    boot.outputs(step)


@on(*BOOTS)
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()


@on(QUICK, CHECKED, STEERING, STACKED, KDUMP, *PAIRS, MIXED, MIXED_CHECKED, TRAPS)
def test_no_command_is_refused(boot):
    assert not any(card["failed_commands"] for card in boot.counters())


@on(QUICK, CHECKED, STEERING)
def test_the_traffic_used_each_offload(boot):
    for card in boot.counters():
        for name in ("segmented_sends", "checksums_inserted", "checksums_verified", "blueflame_sends",
                     "doorbell_sends", "frames_spread"):
            assert card[name] > 0, name


@on(QUICK, CHECKED, STEERING, TOOLS, STACKED)
def test_unloading_leaves_nothing_in_the_card(boot):
    for card in boot.counters():
        assert not [name for name in card if name.startswith("leaked_") and card[name]]


@on(CHECKED)
def test_unloading_leaves_nothing_mapped(boot):
    assert "0000:01:00.0" not in boot.output("unload")


@on(CHECKED)
def test_xdp_says_why_it_refuses_jumbo_frames(boot):
    assert "XDP needs an MTU whose frames fit in one page" in boot.output("xdp")


@on(TOOLS)
def test_ethtool_shows_what_the_card_holds(boot):
    assert_tools_show_the_card(boot)
    for line in ("eth-mac-FrameCheckSequenceErrors: 2", "rx-rmon-etherStatsPkts1024to1518Octets: [1-9]",
                 "tx_pause_frames: 0", "driver: ib_ridge", "firmware-version: 2.42.5000"):
        assert re.search(line, boot.output("groups")), line


@on(TOOLS)
def test_impossible_settings_are_refused_with_a_reason(boot):
    for reason in ("at most 65535 frames", "ring size exceeds maximum", "channel count exceeds maximum"):
        assert reason in boot.output("refusals")


@on(TOOLS)
def test_settings_take_effect_and_outlive_a_crash(boot):
    settings = boot.output("crash")
    assert settings and boot.output("changes").endswith(settings)
    for line in (r"RX:\s+8192\n(.*\n){2}TX:\s+256", r"RX:\s+2\nTX:\s+1", r"rx-usecs:\s+50", r"RX:\s+off",
                 "6d:5a:6d", r"0:\s+0\s+0\n", "xor: on", "blueflame: off", "rx-all: on"):
        assert re.search(line, settings), line


@on(TOOLS)
def test_an_idle_port_costs_at_most_one_command_a_second(boot):
    before, after, seconds = map(int, re.findall(r"(?:commands|seconds)=(\d+)", boot.output("idle")))
    open_ports = 2
    assert after - before <= (seconds + 1) * open_ports


@on(STACKED)
def test_a_bond_counts_as_use(boot):
    assert "bond (which stands on eth0)" in boot.output("in_use") and "status 4" in boot.output("in_use")


@on(TYPES)
def test_types_addresses_and_names_are_stocks(boot):
    assert boot.output("ridge") == boot.output("stock")
    for line in ("mlx4_port1:auto (eth)", "ID_NET_NAME_PATH=enp2s0d1", "ports/2/link_layer:InfiniBand"):
        assert line in boot.output("ridge")
    assert set(boot.output("stock_names").split()) <= set(boot.output("ridge_names").split())
    assert boot.output("switch").count("is now on ib_ridge") == 2
    assert "Ethernet, eth0, down" in boot.output("switch")


@on(TYPES)
def test_a_type_can_be_named_or_sensed_later(boot):
    assert boot.output("sysfs").startswith("eth\nEthernet\nib\nInfiniBand\nEthernet\nauto (eth)\n")
    assert "\nauto (eth)\neth\neth" in boot.output("back")
    assert boot.output("named").startswith("ib\neth\n")
    assert boot.output("late_cable") == "auto (ib)\nauto (eth)\n"


@on(KDUMP)
def test_a_kdump_kernel_gets_small_tables_and_one_channel(boot):
    assert re.search(r"Current hardware settings:\nRX:\s+1\nTX:\s+1\n", boot.output("traffic"))
    assert int(re.search(r"host_pages=(\d+)", boot.output("traffic"))[1]) * 4096 < 20 << 20


@on(TRAPS)
def test_the_traps_were_reached(boot):
    (card,) = boot.counters()
    gather_entry, most_fragments, headers = 16, 17, 14 + 60 + 32
    assert card["largest_frame_wqe"] >= headers + most_fragments * gather_entry
    assert card["blueflame_sends"] > 400 and card["early_starts"] > 0 and card["service_tags_inserted"] > 0


@on(NUMA)
def test_queues_are_near_the_card(boot):
    far_before, near_before, far_after, near_after = map(int, boot.output("open").split())
    buffers = 2 * 8192 * 2
    assert near_before - near_after > 0.9 * buffers > 4 * (far_before - far_after)
    assert boot.output("cpus").split() == ["2", "1"] * 2


@on(NUMA)
def test_byte_limits_and_both_receive_queues_are_in_use(boot):
    limits = re.findall(r"^\d+$", boot.output("stack"), re.M)
    assert len(limits) == 2 and max(map(int, limits)) > 0
    assert len(re.findall(r"rx[01]_packets: [1-9]", boot.output("stack"))) == 2
