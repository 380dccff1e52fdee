# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The programs that owners run, between two guests, in each pairing of module and provider."""

import re

import pytest

from behaviours import behaviours
from harness import Session

ITERATIONS = 40
PATIENCE = "timeout 120"
CLIENT_ONLY = "((LAB_GUEST == 0)) ||"
PINGPONG_RESULT = rf"^{ITERATIONS} iters in [\d.]+ seconds"
PERFTEST_RESULT = rf"^ *\d+ +{ITERATIONS} +\d+\.\d+ +\d+\.\d+"

CONDITIONS = {"plain": "", "hostile": "--kernel debug --cpus 2 --hostile 1", "iommu": "--iommu",
              "intx": "--intx"}

# Each step's command, and what the client must print.
PROGRAMS = {
    "ibstat": (f"{CLIENT_ONLY} ibstat", r"State: Active\s+Physical state: LinkUp"),
    "ibnetdiscover": (f"{CLIENT_ONLY} ibnetdiscover", r"(?s)^Switch\s.*^Ca\s.*^Ca\s"),
    **{f"ibv_{kind}_pingpong{suffix}": (
        f"lab-pair '{PATIENCE} ibv_{kind}_pingpong -n {ITERATIONS}{flag}'", PINGPONG_RESULT)
       for kind in ("rc", "uc", "ud", "srq") for suffix, flag in (("", ""), ("_events", " -e"))},
    **{f"ib_{verb}_{figure}": (
        f"lab-perftest {PATIENCE} ib_{verb}_{figure} -F -n {ITERATIONS}", PERFTEST_RESULT)
       for verb in ("send", "write", "read", "atomic") for figure in ("bw", "lat")},
    "rping": (f"lab-pair '{PATIENCE} rping -s -V -C 10' '{PATIENCE} rping -c -V -v -C 10 -a 192.0.2.1'",
              r"ping data: rdma-ping-9:"),
    "perfquery": (f"{CLIENT_ONLY} perfquery 1 1", r"PortXmitPkts:\.+[1-9]"),
    "datacheck": (f"lab-pair '{PATIENCE} ridge-datacheck'", r"\bUD\b"),
}


class Pairing(Session):
    """Every program, then the verbs' behaviour as far as this module and provider promise it."""

    def __init__(self, card, driver="ridge", provider="ridge", condition="plain", soak=False):
        self.behaviours = behaviours(card, driver=driver, provider=provider)
        steps = {step: command for step, (command, _) in PROGRAMS.items()}
        steps["verbs"] = f"{CLIENT_ONLY} timeout 400 {self.behaviours.command}"
        name = f"{card.replace(',', '-')}-{driver}-module-{provider}-provider-{condition}"
        options = f"--guests 2 --card {card} --driver {driver} --provider {provider} {CONDITIONS[condition]}"
        super().__init__(name, options, steps, soak)


RIDGE = Pairing("connectx3")
INTX = Pairing("connectx3", condition="intx", soak=True)
SESSIONS = [
    Pairing("connectx3", "stock", "stock"),
    Pairing("connectx3", "stock", "ridge"),
    Pairing("connectx3", "ridge", "stock"),
    RIDGE,
    Pairing("connectx2", "stock", "stock", soak=True),
    Pairing("connectx2", soak=True),
    Pairing("connectx3", condition="hostile", soak=True),
    Pairing("connectx3", condition="iommu", soak=True),
    INTX,
    *(Pairing(card, driver, provider, soak="stock" in (driver, provider)) for card in ("sinai", "tavor")
      for driver in ("stock", "ridge") for provider in ("stock", "ridge")),
    *(Pairing(card, software, software, soak=True) for card in ("arbel", "arbel-compat", "tavor,hidden-ddr")
      for software in ("stock", "ridge")),
    *(Pairing(card, software, software, soak=True) for card in ("connectx3-pro", "connectx3,fw-2.33")
      for software in ("stock", "ridge")),
    *(Pairing(card, condition="hostile", soak=True) for card in ("sinai", "arbel", "arbel-compat", "tavor")),
]


@pytest.mark.parametrize("boot, program", [boot.param(program) for boot in SESSIONS for program in PROGRAMS])
def test_program(boot, program):
    client_output = boot.outputs(program)[1]
    assert re.search(PROGRAMS[program][1], client_output, re.M), client_output


@pytest.mark.parametrize("boot", [boot.param() for boot in SESSIONS])
def test_verbs_behaviour(boot):
    boot.behaviours.assert_passed(boot.output("verbs"))


@pytest.mark.parametrize("boot", [boot.param() for boot in SESSIONS])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()


def test_blueflame_carries_small_sends():
    for counters in RIDGE.counters():
        assert counters["blueflame_sends"] >= 2 * ITERATIONS


@pytest.mark.soak
def test_intx_alone_carries_the_events():
    for counters in INTX.counters():
        assert counters["msix_interrupts"] == 0 and counters["intx_interrupts"] > ITERATIONS
