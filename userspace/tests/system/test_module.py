# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The module as an administrator meets it: loading, unloading, sysfs, and the cards that it takes."""

import re
import subprocess
from pathlib import Path

import pytest

import googletest
from harness import Session
from ridgelab import kernels, paths

KUNIT_CASES = [case for source in sorted(Path("kunit").glob("*_test.cpp"))
               for case in re.findall(r"\bCASE\((\w+)\)", source.read_text())]

DESCRIBE = """
    ibv_devinfo -v -d mlx4_0
    cd /sys/class/infiniband
    grep -H . */{board_id,fw_ver,hca_type,hw_rev,node_guid,node_type,sys_image_guid}
    grep -H . */ports/*/{rate,link_layer}"""
PORTS = """
    modprobe ib_ipoib
    devlink port | grep mlx4_; rdma link | grep mlx4_ | grep -o '^link [^ ]*\\|netdev [^ ]*'
    modprobe -r ib_ipoib"""
# The SMP of attribute 0xff90, and a MAD of the congestion class, each to a device's own port. If the SMP is
# left for an agent on the host, smpdump waits without end.
VENDOR_MADS = """
    opensm --once --timeout 2000 --log_file /tmp/opensm.log >/dev/null
    mount -t tracefs none /sys/kernel/tracing; cd /sys/kernel/tracing
    echo ridge_command >set_event
    for device in /sys/class/infiniband/*; do
        timeout 3 smpdump -C ${device##*/} -P 1 -t 300 -D 0 0xff90 >/dev/null 2>&1 || true
        ibccquery -C ${device##*/} -P 1 -t 300 CI $(($(<$device/ports/1/lid))) >/dev/null 2>&1 || true
    done
    echo >set_event; cat trace"""
LOAD_RIDGE = "modprobe -a ib_ridge ib_umad"
BINDINGS = """
    for card in /sys/bus/pci/devices/0000:0[1-9]:00.0; do
        basename "$(readlink $card/driver || echo none)"
    done"""
ONE_OF_EACH = "--card connectx3 --card sinai --card tavor"


def loopback_checks(devices):
    return {device: f"ridge-datacheck --device {device} --peer-device {device}" for device in devices}


SIDE_BY_SIDE = Session("side-by-side", f"{ONE_OF_EACH} --driver none --provider stock", {
    "stock": f"modprobe -a mlx4_ib ib_mthca\n{DESCRIBE}",
    "stock_ports": PORTS,
    "bound": f"{LOAD_RIDGE}; {BINDINGS}; modprobe -r ib_ridge mlx4_ib ib_mthca",
    "ridge": f"{LOAD_RIDGE}\n{DESCRIBE}",
    "flash_tool": "python3 -IS /ridge/userspace/tests/system/flash_tool.py",
    "ridge_ports": PORTS,
    "vendor_mads": VENDOR_MADS,
    "provider_check": """
        lab-check-provider ridge && exit 1
        RDMAV_DRIVERS=$LAB_PROVIDER lab-check-provider ridge""",
})

ETHERNET_CARDS = "--card connectx3,sense-eth --card connectx3,eth-only"
TYPES = "cat /sys/bus/pci/devices/0000:0[1-3]:00.0/mlx4_port[12]"
PORT_TYPES = Session("port-types", f"--driver none {ETHERNET_CARDS} --card connectx3,narrow-pcie", {
    "sensed": f"{LOAD_RIDGE}; {TYPES}",
    "log": "dmesg; rmmod ib_ridge",
    "forced": f"modprobe ib_ridge force_ib=1; {TYPES}",
    "chosen": f"""
        cd /sys/bus/pci
        echo 1 >/sys/module/ib_ridge/parameters/only_chosen
        echo ib_ridge >devices/0000:03:00.0/driver_override
        for card in 0000:0{{1,3}}:00.0; do
            echo $card >drivers/ib_ridge/unbind; echo $card >drivers_probe
        done
        {BINDINGS}""",
})

DEVICES = ("mlx4_0", "mthca0", "mthca1")
LOST_MSIX = Session("lost-msix", "--card connectx3,lost-msix --card sinai,lost-msix --card tavor,lost-msix", {
    "log": "dmesg",
    **loopback_checks(DEVICES),
})

ODD_CARDS = {"mlx4_0": "connectx2,few-vls,many-blueflames,flash-busy", "mthca0": "arbel,local-memory",
             "mthca1": "arbel-compat,hidden-ddr"}
ODDITIES = Session("oddities", " ".join(f"--card {card}" for card in ODD_CARDS.values()),
                   loopback_checks(ODD_CARDS))

# Each card has a pair of processes in mid-traffic, stopped, when the module goes.
HELD = Session("removal-while-held", ONE_OF_EACH, {
    "removal": f"""
        port=18600
        for device in {' '.join(DEVICES)}; do
            pingpong="ibv_rc_pingpong --events --iters 100000000 --ib-dev $device --port $((++port))"
            $pingpong >/dev/null 2>&1 &
            until [[ $(ss -Hltn sport = $port) ]]; do sleep 0.2; done
            $pingpong localhost >/dev/null 2>&1 &
            until (($(rdma resource show qp link $device/1 | grep -c 'RC state RTS') == 2)); do :; done
            kill -STOP $(jobs -p)
        done
        pkill opensm
        timeout 100 rmmod ib_ridge
        ls /sys/class/infiniband
        ps -o state= -C ibv_rc_pingpong
        kill -CONT $(jobs -p); sleep 1; kill $(jobs -p) 2>/dev/null || true""",
})

KUNIT = Session("kunit", "--driver none --kernel debug --cpus 2", {
    "kunit": "modprobe ib_ridge_kunit; cat /sys/kernel/debug/kunit/*/results; rmmod ib_ridge_kunit",
})

QUICK_FAULTS = googletest.Choice("ridge-fault-test", "quick")
TRAP_TEST = "UnmanagedPort.TakesNewCapabilitiesAndSendsATrap"


class Reloading(Session):
    """The last round also opens the ports and moves data."""

    def __init__(self, card, rounds, soak=False):
        self.rounds = rounds
        options = f"--card {card} --driver none --kernel debug --cpus 2 --kernel-arg kmemleak=on"
        options += " --kernel-arg ib_core.netns_mode=0"
        super().__init__(f"reloading-{card}-{rounds}", options, {
            "rounds": f"""
                for round in $(seq {rounds}); do
                    {LOAD_RIDGE}
                    device=$(ls /sys/class/infiniband)
                    echo "loaded $device"
                    if ((round == {rounds})); then
                        opensm --once --timeout 2000 --log_file /tmp/opensm.log
                        ridge-datacheck --device $device --peer-device $device
                    fi
                    rmmod ib_ridge
                done""",
            "container": f"""
                . {paths.GUEST_FILES}/waiting.bash
                {LOAD_RIDGE}
                device=$(ls /sys/class/infiniband)
                ip netns add pod; rdma dev set $device netns pod; ip netns delete pod
                within 60 test -e /sys/class/infiniband_mad/issm0
                ridge-verbs-test --gtest_filter={TRAP_TEST}
                rmmod ib_ridge""",
            # A few error paths, which cannot afford a boot of their own.
            "faults": ":" if soak else f"""
                {LOAD_RIDGE}; {QUICK_FAULTS.command}; rmmod ib_ridge""",
            # kmemleak reports an object once it is five seconds old and has been seen unchanged.
            "kmemleak": """
                cd /sys/kernel/debug; sleep 5
                echo scan >kmemleak; echo scan >kmemleak; cat kmemleak""",
            "held": "cat /sys/kernel/debug/dma-api/dump /proc/interrupts /proc/iomem",
        }, soak)


RELOADING = [Reloading("connectx3", 1), Reloading("connectx3", 10, soak=True),
             Reloading("sinai", 2, soak=True), Reloading("tavor", 2, soak=True)]


def limits(devinfo):
    return dict(re.findall(r"^\t(\w+):\s+(.*)$", devinfo, re.M))


def assert_nothing_leaked(counters):
    leaks = {name: count for name, count in counters.items() if name.startswith("leaked_")}
    assert leaks and not any(leaks.values()), leaks


def test_the_model_shows_stock_a_real_connectx3():
    real_card = {"max_qp": "131000", "max_qp_wr": "16351", "max_cq": "65408", "max_mr": "524032",
                 "max_pd": "32764", "max_srq": "65472", "max_sge": "32", "max_mcast_qp_attach": "248",
                 "vendor_part_id": "4099", "phys_port_cnt": "2", "max_qp_init_rd_atom": "128",
                 "local_ca_ack_delay": "15"}
    reported = limits(SIDE_BY_SIDE.output("stock"))
    assert {name: reported[name] for name in real_card} == real_card


def test_names_and_sysfs_match_stock():
    stock, ridge = (re.findall(r"^m\w+/.*", SIDE_BY_SIDE.output(step), re.M) for step in ("stock", "ridge"))
    assert ridge == stock and len(stock) == 31


def test_devlink_lists_the_ports_and_rdma_names_their_netdevs_as_under_stock():
    stock, ridge = (SIDE_BY_SIDE.output(f"{driver}_ports") for driver in ("stock", "ridge"))
    assert ridge == stock
    assert "pci/0000:01:00.0/2: type ib ibdev mlx4_0" in stock and "link mlx4_0/2\nnetdev ib1" in stock


def test_only_a_connectx_is_passed_vendor_attributes_and_the_congestion_class():
    mads = re.findall(r"(0000:\S+) MAD_IFC.* 01(\w\w)\w{28}(\w{4})", SIDE_BY_SIDE.output("vendor_mads"))
    assert len({card for card, _, _ in mads}) == 3
    assert {card for card, kind, _ in mads if kind == "21"} == {"0000:01:00.0"}
    assert {card for card, kind, attribute in mads if (kind, attribute) == ("81", "ff90")} == {"0000:01:00.0"}


def test_a_bound_card_is_left_alone():
    assert SIDE_BY_SIDE.output("bound") == "mlx4_core\nib_mthca\nib_mthca\n"


def test_the_lab_can_tell_the_providers_apart():
    assert "served by the stock provider" in SIDE_BY_SIDE.output("provider_check")


def test_a_flash_tool_reaches_the_registers_of_a_bound_card():
    assert "CONFIG_IO_STRICT_DEVMEM=y" in (kernels.find("6.12").headers / ".config").read_text()
    mad_ifc = "0x24"
    assert SIDE_BY_SIDE.output("flash_tool").split() == [mad_ifc] * 3


def test_there_is_no_alias_to_race_stock_at_boot():
    module = paths.BUILD / "module" / kernels.find("6.12").release / "ib_ridge.ko"
    fields = subprocess.check_output(["modinfo", module], text=True)
    assert "license:" in fields and "alias:" not in fields


def test_each_port_gets_the_type_that_it_senses_or_must_have():
    types = PORT_TYPES.output("sensed").splitlines()
    assert types == ["auto (ib)", "auto (eth)", "eth", "eth", *["auto (ib)"] * 2]


def test_force_ib_makes_infiniband_of_ports_that_can_be():
    assert PORT_TYPES.output("forced").split() == ["ib", "ib", "eth", "eth", "ib", "ib"]


def test_only_chosen_declines_a_card_whose_override_does_not_name_ridge():
    assert PORT_TYPES.output("chosen").split() == ["none", "ib_ridge", "ib_ridge"]


def test_a_pcie_link_that_is_slower_than_the_card_is_logged():
    log = PORT_TYPES.output("log")
    assert re.search(r"ib_ridge 0000:03:00.0: .* limited by .* x4 link .*capable of", log)


@pytest.mark.parametrize("device", DEVICES)
def test_intx_takes_over_when_msix_is_never_delivered(device):
    assert LOST_MSIX.output("log").count("MSI-X interrupts do not arrive") == len(DEVICES)
    assert re.search(r"^ok +UD", LOST_MSIX.output(device), re.M)
    assert LOST_MSIX.counters()[DEVICES.index(device)]["intx_interrupts"] > 100


@pytest.mark.parametrize("boot, device", [ODDITIES.param(device) for device in ODD_CARDS])
def test_odd_firmware_carries_data(boot, device):
    assert re.search(r"^ok +UD", boot.output(device), re.M)
    boot.assert_clean()


def test_removal_does_not_wait_for_a_process():
    assert HELD.output("removal").split() == ["T"] * 2 * len(DEVICES)
    for counters in HELD.counters():
        assert_nothing_leaked(counters)


@pytest.mark.parametrize("case", KUNIT_CASES)
def test_kunit(case):
    results = KUNIT.output("kunit")
    assert re.search(rf"^ +ok \d+ {case}$", results, re.M), results


@pytest.mark.parametrize("boot, name", [RELOADING[0].param(name) for name in QUICK_FAULTS.names])
def test_a_failed_verb_leaves_nothing_behind(boot, name):
    googletest.assert_passed(boot.output("faults"), name)


@pytest.mark.parametrize("boot", [boot.param() for boot in RELOADING])
def test_traps_are_sent_after_a_stay_in_a_container(boot):
    googletest.assert_passed(boot.output("container"), TRAP_TEST)


@pytest.mark.parametrize("boot", [boot.param() for boot in RELOADING])
def test_reloading_leaks_nothing_in_the_kernel(boot):
    assert len(re.findall(r"^loaded (mlx4_0|mthca0)$", boot.output("rounds"), re.M)) == boot.rounds
    assert boot.output("kmemleak") == ""
    assert not re.search(r"ridge|0000:01:00.0 .*(coherent|single|scatter)", boot.output("held"))


@pytest.mark.parametrize("boot", [boot.param() for boot in RELOADING])
def test_reloading_leaks_nothing_in_the_card(boot):
    (counters,) = boot.counters()
    assert_nothing_leaked(counters)
    assert counters["resets"] >= boot.rounds and counters["unclean_resets"] == 0


@pytest.mark.parametrize("boot", [SIDE_BY_SIDE.param(), PORT_TYPES.param(), LOST_MSIX.param(), HELD.param(),
                                  KUNIT.param()])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()
