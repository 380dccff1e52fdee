# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The programs that owners run, between two guests, in each pairing of module and provider."""

import re

import pytest

from harness import Session

ITERATIONS = 40
PATIENCE = "timeout 120"
PINGPONG_RESULT = rf"^{ITERATIONS} iters in [\d.]+ seconds"
PERFTEST_RESULT = rf"^ *\d+ +{ITERATIONS} +\d+\.\d+ +\d+\.\d+"

# Each step's command, and what the client must print.
PROGRAMS = {
    "ibstat": ("ibstat", r"State: Active\s+Physical state: LinkUp"),
    "ibnetdiscover": ("ibnetdiscover", r"(?s)^Switch\s.*^Ca\s.*^Ca\s"),
    **{f"ibv_{kind}_pingpong{suffix}": (
        f"lab-pair '{PATIENCE} ibv_{kind}_pingpong -n {ITERATIONS}{flag}'", PINGPONG_RESULT)
       for kind in ("rc", "uc", "ud", "srq") for suffix, flag in (("", ""), ("_events", " -e"))},
    **{f"ib_{verb}_{figure}": (
        f"lab-perftest {PATIENCE} ib_{verb}_{figure} -F -n {ITERATIONS}", PERFTEST_RESULT)
       for verb in ("send", "write", "read", "atomic") for figure in ("bw", "lat")},
    "rping": (f"lab-pair '{PATIENCE} rping -s -V -C 10' '{PATIENCE} rping -c -V -v -C 10 -a 192.0.2.1'",
              r"ping data: rdma-ping-9:"),
    "perfquery": ("perfquery; perfquery 1 1", r"PortXmitPkts:\.+[1-9]"),
    "datacheck": (f"lab-pair '{PATIENCE} ridge-datacheck'", r"\bUD\b"),
}


def session(name, options, soak=False):
    steps = {step: command for step, (command, _) in PROGRAMS.items()}
    return Session(name, f"--guests 2 {options}", steps, soak)


def pairing(card, driver, provider, soak=False):
    options = f"--card {card} --driver {driver} --provider {provider}"
    return session(f"{card}-{driver}-module-{provider}-provider", options, soak)


RIDGE = pairing("connectx3", "ridge", "ridge")
IOMMU = session("connectx3-iommu", "--iommu")
INTX = session("connectx3-intx", "--intx")
HOSTILE = session("connectx3-debug-hostile", "--kernel debug --cpus 2 --hostile 1")
SESSIONS = [
    pairing("connectx3", "stock", "stock"),
    pairing("connectx3", "stock", "ridge"),
    pairing("connectx3", "ridge", "stock"),
    RIDGE,
    pairing("connectx2", "ridge", "ridge"),
    HOSTILE,
    IOMMU,
    INTX,
]


@pytest.mark.parametrize("boot, program", [boot.param(program) for boot in SESSIONS for program in PROGRAMS])
def test_program(boot, program):
    client_output = boot.outputs(program)[1]
    assert re.search(PROGRAMS[program][1], client_output, re.M), client_output


@pytest.mark.parametrize("boot", [boot.param() for boot in SESSIONS])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()


def test_blueflame_carries_small_sends():
    for counters in RIDGE.counters():
        assert counters["blueflame_sends"] >= 2 * ITERATIONS
