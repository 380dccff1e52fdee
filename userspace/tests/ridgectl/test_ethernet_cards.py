# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ridgectl and cards with Ethernet ports."""

import itertools

import pytest

from fake_host import FIRST, SECOND
from fake_usage import reboot, troubles
from ridgectl import network, rebuilding
from ridgectl.host import Ran, read
from ridgectl.main import main
from ridgectl.outcome import Exit

STOCK_PLAN = "insmod /a/mlx4_core.ko.xz "


def with_roce(host, *gids, mtu=1500):
    """Port 1 is up, with these GIDs of both versions."""
    port, link = host.devices / FIRST / "infiniband/mlx4_0/ports/1", host.devices / FIRST / "net/eth1"
    host.add_card(ethernet=(1,))
    host.put(link / "mtu", mtu)
    host.put(link / "flags", "0x1003")
    for index, (gid, kind) in enumerate(itertools.product(["fe80::1", *gids], ["IB/RoCE v1", "RoCE v2"])):
        host.put(port / f"gids/{index}", gid)
        host.put(port / f"gid_attrs/types/{index}", kind)
    return port


@pytest.mark.parametrize("bound", [True, False])
def test_a_plain_enable_takes_an_idle_card(host, ridgectl, bound):
    host.add_card(ethernet=(2,), bound=bound)
    ridgectl("enable")
    reboot(host, ridgectl)
    assert host.driver_of() == "ib_ridge"
    ridgectl("disable")
    assert ("modprobe", "mlx4_en") in host.commands


def test_one_whose_interface_is_up_needs_force_but_no_name(host, ridgectl):
    with_roce(host)
    assert "give --force" in ridgectl("enable", expect=Exit.IN_USE)["errors"][0]
    assert host.driver_of() == "mlx4_core"
    ridgectl("enable", "--force")
    assert host.driver_of() == "ib_ridge"


def test_it_holds_up_no_other_card(host, capsys):
    with_roce(host)
    host.add_card(SECOND)
    assert main(["enable"], host) == Exit.OK
    assert f"Leaving {FIRST} alone: it is in use by eth1" in capsys.readouterr().out
    assert (host.driver_of(), host.driver_of(SECOND)) == ("mlx4_core", "ib_ridge")


@pytest.mark.parametrize("is_stacked", [False, True])
def test_loopback_under_a_bond_uses_the_ports_own_gid(host, ridgectl, tmp_path, is_stacked):
    with_roce(host, "::ffff:10.0.0.1")
    if is_stacked:
        (host.devices / FIRST / "net/eth1/upper_bond0").symlink_to(host.root)
    ridgectl("selftest", "--port", "1", "--report", str(tmp_path / "report"))
    (command,) = (" ".join(command) for command in host.commands if command[0] == "ridge-datacheck")
    assert command.endswith("--gid 0 --peer-gid 0 --no-ud") == is_stacked


@pytest.mark.parametrize("mtu, for_roce", [(1500, 1024), (4191, 2048), (4192, 4096), (300, 256)])
def test_status_shows_the_versions_and_the_mtu(host, ridgectl, capsys, mtu, for_roce):
    with_roce(host, "::ffff:10.0.0.1", mtu=mtu)
    assert not troubles(ridgectl) and ridgectl("status")["cards"][0]["roce"][0]["addresses"] == ["10.0.0.1"]
    assert main(["status"], host) == Exit.OK
    assert f"eth1, down; RoCE v1 and v2, MTU {for_roce}\n" in capsys.readouterr().out


def test_an_interface_that_is_down_is_explained(host, ridgectl):
    host.add_card(ethernet=(1, 2), ports=("DOWN", "DOWN"))
    assert troubles(ridgectl) == {"interface-down": "eth1 and eth2 are down, and RoCE works only on an "
                                                    "interface that is up. Run `ip link set eth1 up`."}
    host.put(host.devices / FIRST / "net/eth2/flags", "0x1003")
    assert set(troubles(ridgectl)) == {"no-link"}


def test_so_is_one_without_an_address(host, ridgectl):
    with_roce(host)
    assert set(troubles(ridgectl)) == {"no-address"}


@pytest.mark.parametrize("pause, priority, is_off", [("off", "off", True), ("on", "off", False),
                                                     ("off", "on", False)])
def test_so_is_flow_control_that_is_off(host, ridgectl, pause, priority, is_off):
    with_roce(host, "fd00::1")
    host.answers |= {"ethtool": Ran(0, f"Autonegotiate:\toff\nRX:\t\t{pause}\nTX:\t\t{pause}"),
                     "dcb": Ran(0, f"pfc-cap 8\nprio-pfc 0:off 3:{priority} 7:off")}
    assert ("no-flow-control" in troubles(ridgectl)) == is_off


def test_so_are_requests_that_got_no_answer(host, ridgectl):
    host.put(with_roce(host, "fd00::1") / "hw_counters/sq_num_tree", 2)
    (trouble,) = ridgectl("status")["troubles"]
    assert "differ in version or MTU. This one has RoCE v1 and v2, MTU 1024" in trouble["problem"]


@pytest.mark.parametrize("size, is_passed", [("-1", True), ("12", True), ("3", False)])
def test_the_choice_of_steering_goes_to_ridge(host, ridgectl, size, is_passed):
    host.add_card()
    host.stock_plan = f"{STOCK_PLAN}log_num_mgm_entry_size={size}"
    assert bool(ridgectl("status")["cards"][0]["ignored_by_ridge"]) != is_passed
    ridgectl("enable")
    loading = "modprobe", "ib_ridge", "only_chosen=1", f"log_num_mgm_entry_size={size}"
    assert (loading in host.commands) == is_passed


@pytest.mark.parametrize("upper", ["vmbr0", "bond0"])
def test_a_bridge_or_bond_is_use_even_while_down(host, ridgectl, upper):
    host.add_card(ethernet=(1,))
    (host.devices / FIRST / f"net/eth1/upper_{upper}").symlink_to(host.root)
    assert f"{upper} (which stands on eth1)" in ridgectl("enable", FIRST, expect=Exit.IN_USE)["errors"][0]


@pytest.mark.parametrize("options, stays",
                         [("num_vfs=4", True), ("num_vfs=0,0,8", True), ("num_vfs=0", False)])
def test_a_card_with_virtual_functions_stays_with_stock(host, ridgectl, options, stays):
    host.add_card(ethernet=(1,))
    host.stock_plan = STOCK_PLAN + options
    assert ("SR-IOV" in (ridgectl("status")["cards"][0]["objection"] or "")) == stays
    ridgectl("enable", FIRST, "--force", expect=Exit.NO_CARD if stays else Exit.OK)
    assert (("ib_ridge", FIRST) not in host.probes) == stays


def test_so_does_a_card_that_has_some_already(host, ridgectl):
    host.add_card()
    host.put(host.devices / FIRST / "virtfn0/x", "")
    assert "SR-IOV" in ridgectl("enable", FIRST, "--force", expect=Exit.NO_CARD)["errors"][0]


@pytest.mark.parametrize("own_options, is_passed",
                         [("", True), ("force_ib=1", False), ("port_type_array=1", False)])
def test_port_type_array_goes_to_ridge(host, ridgectl, own_options, is_passed):
    host.add_card(ethernet=(1, 2))
    host.stock_plan, host.module_options = STOCK_PLAN + "port_type_array=2,2", own_options
    ridgectl("enable", FIRST)
    assert (("modprobe", "ib_ridge", "only_chosen=1", "port_type_array=2,2") in host.commands) == is_passed


def test_a_type_that_was_named_goes_both_ways(host, ridgectl):
    host.add_card()
    first, second = (host.devices / FIRST / f"mlx4_port{port}" for port in (1, 2))
    host.put(first, "eth")
    ridgectl("enable", FIRST)
    assert (host.driver_of(), read(first), read(second)) == ("ib_ridge", "eth", "auto (ib)")
    host.put(second, "eth")
    ridgectl("disable")
    assert (host.driver_of(), read(first), read(second)) == ("mlx4_core", "eth", "eth")


@pytest.mark.parametrize("deaf, stays",
                         [((), True), (("ib_ridge",), False), (("ib_ridge", "mlx4_core"), True)])
def test_a_gateway_that_answered_must_answer_again(host, ridgectl, deaf, stays):
    host.add_card(ethernet=(1,))
    host.put("sys/class/net/eth1/operstate", "up")
    host.routes, host.deaf = [{"dst": "default", "gateway": "10.0.0.2"}], deaf
    answer = ridgectl("enable", expect=Exit.OK if stays else Exit.FAILED)
    assert host.driver_of() == ("ib_ridge" if stays else "mlx4_core")
    assert answer["cards"][0]["enabled_at_boot"] == stays
    assert stays or "the gateway 10.0.0.2 does not answer" in answer["errors"][0]


@pytest.mark.parametrize("route, comes_back", [
    ({"gateway": "10.0.0.2"}, True), ({"gateway": "10.0.0.2", "protocol": "kernel"}, True),
    ({"protocol": "kernel"}, False), ({"gateway": "10.0.0.2", "protocol": "bgp"}, False)])
def test_only_the_owners_routes_are_added_again(host, route, comes_back):
    link = network.Link("eth1", {}, [{"dst": "default", "family": "-4", **route}], {}, [], [], None)
    host.add_card(ethernet=(1,))
    assert len(rebuilding.routing(host, link)) == comes_back


def test_a_network_that_cannot_be_read_stops_enable_but_not_disable(host, ridgectl):
    host.add_card(ethernet=(1,))
    ridgectl("enable")
    host.answers["ip"] = Ran(127, "ip is not installed")
    ridgectl("disable")
    assert "ip is not installed" in ridgectl("enable", expect=Exit.FAILED)["errors"][0]
    assert host.driver_of() == "mlx4_core"


@pytest.mark.parametrize("with_connectx", [False, True])
def test_an_infinihosts_table_sizes_go_to_ridge_but_to_no_connectx(host, ridgectl, with_connectx):
    host.add_card(product="6274")
    if with_connectx:
        host.add_card(SECOND)
    host.stock_plan = "insmod /a/ib_mthca.ko.xz num_qp=4096 num_cq=-1"
    ignored = str(ridgectl("status")["cards"][0]["ignored_by_ridge"])
    assert "num_cq" in ignored and ("num_qp" in ignored) == with_connectx
    ridgectl("enable")
    assert (("modprobe", "ib_ridge", "only_chosen=1", "num_qp=4096") in host.commands) != with_connectx
