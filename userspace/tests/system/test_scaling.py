# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Each verb's instructions, among N objects of every kind and among 10N."""

import pytest

from harness import Session

# An InfiniHost has 960 SRQs, and both crowds are there at once.
OBJECTS = 80
# Each run ends with its card's failure, so the card with the subnet manager comes last.
CARDS = {"mthca1": 2, "mthca0": 1, "mlx4_0": 0}
BOOT = Session("scaling", "--card connectx3 --card sinai --card tavor --icount --memory 2G --timeout 3000",
               {device: f"ridge-scaling {device} {card} {OBJECTS}" for device, card in CARDS.items()},
               soak=True)
# The kernel keeps objects and mappings in trees, which grow by a level.
GROWTH = 1.25
# A firmware command costs this much more if its caller has to sleep.
SLEEP = 4000


@pytest.mark.parametrize("boot, device", map(BOOT.param, CARDS))
def test_cost_is_flat(boot, device):
    costs = {}
    for line in boot.output(device).splitlines():
        verb, objects, cost = line.split("\t")
        costs.setdefault(verb, {})[int(objects)] = int(cost)
    assert len(costs) >= 28 and all(cost[OBJECTS] > 0 for cost in costs.values()), costs
    assert not {verb: cost for verb, cost in costs.items()
                if cost[10 * OBJECTS] > GROWTH * cost[OBJECTS] + SLEEP * (cost[OBJECTS] > SLEEP)}


@pytest.mark.parametrize("boot", [BOOT.param()])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()
