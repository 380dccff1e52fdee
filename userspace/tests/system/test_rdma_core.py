# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""rdma-core's own Python tests. They skip what a device lacks, so the lists of passes are asserted."""

import re
from pathlib import Path

import pytest

from harness import Session

CONSUMERS = Path("userspace/tests/consumers")
DEVICES = {"connectx3": "mlx4_0", "sinai": "mthca0", "tavor": "mthca0", "connectx3-pro,eth-only": "mlx4_0"}
ROWS = [line.split() for line in (CONSUMERS / "rdma_core_passes.txt").read_text().splitlines()
        if not line.startswith("#")]
# With either driver, one of the tests gives its raw QP a buffer that is shorter than the port's frames.
HARMLESS = re.compile("lab: (BROKEN RULE 49: .* a receive WQE holds 1024 bytes|status |the model's log)")
# It shrinks a CQ while its sends complete. If the card is the one to refuse, stock gives the wrong errno.
STOCK_RACE = re.compile(r"AssertionError: 12 != 22\nfail (test_cq.CQTest.test_resize_cq)$", re.M)


class Suite(Session):
    def __init__(self, card, software):
        marks, self.software = ("both", software), software
        self.passes = [name for *by_card, name in ROWS if dict(zip(DEVICES, by_card))[card] in marks]
        command = f"""
            echo 32 >/proc/sys/vm/nr_hugepages
            python3 -B /ridge/{CONSUMERS}/rdma_core_suite.py {DEVICES[card]}"""
        options = f"--card {card} --driver {software} --provider {software}"
        options += " --module-arg log_num_mgm_entry_size=-1" * ("eth-only" in card)
        super().__init__(f"rdma-core-{card.partition(',')[0]}-{software}", options, {"suite": command},
                         soak=True)


SESSIONS = [Suite(card, software) for software in ("ridge", "stock") for card in DEVICES]


@pytest.mark.parametrize("boot", [boot.param() for boot in SESSIONS])
def test_exactly_the_listed_tests_pass(boot):
    passed = re.findall(r"^pass (\S+)$", boot.output("suite"), re.M)
    if boot.software == "stock":
        passed += set(STOCK_RACE.findall(boot.output("suite"))) & set(boot.passes)
    assert boot.passes and set(passed) == set(boot.passes), f"see {boot.folder}"
    findings = [line for line in boot.outcome.stderr.splitlines() if not HARMLESS.match(line)]
    assert boot.outcome.returncode == 0 or findings == []
