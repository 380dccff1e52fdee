# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Objects and pages beyond the first chunk of their tables, under the stock drivers and under Ridge."""

import pytest

import googletest
from harness import Session

CARDS = "--card connectx3 --card sinai --card tavor"
# Tavor's tables are in its own memory, and have no chunks. Sinai's SRQs all fit in one.
CASES = [*((device, kind) for device in ("mlx4_0", "mthca0") for kind in ("Qps", "Cqs")), ("mlx4_0", "Srqs"),
         *((device, "PagesInARegion") for device in ("mlx4_0", "mthca0", "mthca1"))]
STEPS = {f"{device}-{kind}": f"RIDGE_TEST_DEVICE={device} ridge-verbs-test --gtest_filter=Thousands.Of{kind}"
         for device, kind in CASES}
SESSIONS = [Session(f"thousands-{software}", f"{CARDS} --driver {software} --provider {software}", STEPS,
                    soak=True) for software in ("stock", "ridge")]


@pytest.mark.parametrize("boot, device, kind", [boot.param(*case) for boot in SESSIONS for case in CASES])
def test_the_last_of_thousands_works(boot, device, kind):
    googletest.assert_passed(boot.output(f"{device}-{kind}"), f"Thousands.Of{kind}")


@pytest.mark.parametrize("boot", [boot.param() for boot in SESSIONS])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()
