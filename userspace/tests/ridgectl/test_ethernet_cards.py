# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ridgectl and cards with Ethernet ports."""

import pytest

from fake_host import FIRST, SECOND
from fake_usage import reboot, troubles
from ridgectl.host import read
from ridgectl.main import main
from ridgectl.outcome import Exit

STOCK_PLAN = "insmod /a/mlx4_core.ko.xz "


@pytest.mark.parametrize("bound", [True, False])
def test_a_plain_enable_leaves_it_alone(host, ridgectl, capsys, bound):
    host.add_card(SECOND)
    host.add_card(ethernet=(2,), bound=bound)
    before = host.driver_of()
    assert main(["enable"], host) == Exit.OK
    assert f"Leaving {FIRST} alone: port 2 is Ethernet, and Ridge has no RoCE" in capsys.readouterr().out
    assert (host.driver_of(), host.override_of(), host.driver_of(SECOND)) == (before, "(null)", "ib_ridge")
    reboot(host, ridgectl)
    assert host.driver_of() == "mlx4_core"


def test_a_card_that_is_named_is_taken_and_loses_roce(host, ridgectl, capsys):
    host.add_card(ethernet=(1, 2))
    assert f"ridgectl enable {FIRST}" in troubles(ridgectl)["ethernet-port"]
    assert main(["enable", FIRST], host) == Exit.OK
    assert "RoCE stops" in capsys.readouterr().out
    reboot(host, ridgectl)
    assert host.driver_of() == "ib_ridge" and "ethernet-port" not in troubles(ridgectl)
    assert main(["status"], host) == Exit.OK
    assert "Ethernet, eth2, down; no RoCE under Ridge" in capsys.readouterr().out
    ridgectl("disable")
    assert ("modprobe", "mlx4_en") in host.commands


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
