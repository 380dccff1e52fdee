# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The kernel's own tests of network drivers. They skip what a driver lacks, so the passes are asserted."""

import re
from pathlib import Path

import pytest

from ethernet_steps import ethernet_session

CONSUMERS = Path("userspace/tests/consumers")
# The last takes the link down, and its IPv6 address with it.
WITH_PEER = "ping.py queues.py hw/csum.py stats.py"
ON_PORTS = "hw/ethtool.sh hw/loopback.sh"
MACHINE = "--card connectx3,eth-only --topology direct --cpus 2 --one-thread --timeout 3000"
PRELUDE = f". /ridge/{CONSUMERS}/kernel_selftests.bash; ethtool -G eth0 rx 256; ethtool -G eth1 rx 256"
ROWS = [line.split(maxsplit=2) for line in (CONSUMERS / "kernel_selftest_passes.txt").read_text().splitlines()
        if not line.startswith("#")]


def session(name, options, adaptation=":"):
    return ethernet_session(f"selftests-{name}", f"{MACHINE} {options}", {
        "on_ports": f"{PRELUDE}; {adaptation}; run_on_ports {ON_PORTS}",
        "with_peer": f"{PRELUDE}; run_with_peer {WITH_PEER}"})


STOCK = session("stock", "--driver stock --provider stock")
RIDGE = session("ridge", "--kernel debug --iommu", "let_ping_bind_to_vrfs")


def passes(boot):
    parts = re.split(r"^=== (\S+)\n", "".join(map(boot.output, boot.steps)), flags=re.M)
    verdict = r"^ok \d+ ([^#\n]+)$|^TEST: (.*?) *\[ OK \]$"
    return {(program, "".join(name)) for program, output in zip(parts[1::2], parts[2::2])
            for name in re.findall(verdict, output, re.M)}


def listed(*marks):
    return {(program, name) for mark, program, name in ROWS if mark in marks}


@pytest.mark.parametrize("boot", [STOCK.param()])
def test_the_list_has_all_that_pass_on_stock(boot):
    assert passes(boot) == listed("both")


@pytest.mark.parametrize("boot", [RIDGE.param()])
def test_they_pass_on_ridge(boot):
    assert listed("both", "ridge") - passes(boot) == set()
    boot.assert_clean()
