# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The conversation diff: from probe to removal, Ridge tells each card what the stock software tells it."""

import functools
import json
import re
from pathlib import Path

import pytest

from conversation import compare
from conversation.record import Record
from harness import RESULTS, Session
from mutants import build_mutant

# Each card's hardware interface. The cards of a stock driver are neighbours on the bus.
CARDS = {"connectx3": "connectx", "connectx2": "connectx", "sinai": "arbel", "arbel": "arbel",
         "tavor": "tavor", "arbel-compat,hidden-ddr": "tavor"}
GROUPS = {"mlx4_": "0 1", "mthca": "2 3 4 5"}
STOCK_SIZES = ("num_qp=262144 num_cq=65536 num_srq=65536 num_mpt=524288 num_mtt=131072 num_mcg=8192",
               "num_qp=65536 num_cq=65536 num_mpt=131072 num_mtt=1048576 num_mcg=8192 num_udav=32768")
ALLOWANCES = [row for row in compare.allowances(Path("Documentation/conversation.md").read_text())
              if set(row.families) & set(CARDS.values())]

SCRIPT = """
    echo 1 >/proc/sys/vm/nr_hugepages
    export GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=1
    cards=({cards})
    mark() {{ for card in ${{cards[@]}}; do lab-fault mark $1 card=$card; done; }}
    for override in /sys/bus/pci/devices/0000:0[1-9]:00.0/driver_override; do echo none >$override; done
    for card in ${{cards[@]}}; do echo >/sys/bus/pci/devices/0000:0$((card + 1)):00.0/driver_override; done
    modprobe -a ib_uverbs ib_umad ridge_consumer
    mark probe; {load}
    for index in ${{!cards[@]}}; do ridge-conversation {prefix}$index ${{cards[index]}}; done
    mark remove; rmmod {modules}"""


class Conversation(Session):
    def __init__(self, name, provider, loads, options="", soak=False):
        modules = ("mlx4_ib mlx4_core", "ib_mthca") if provider == "stock" else ("ib_ridge",) * 2
        steps = {prefix: SCRIPT.format(cards=cards, prefix=prefix, load=load, modules=module)
                 for (prefix, cards), load, module in zip(GROUPS.items(), loads, modules)}
        super().__init__(f"conversation-{name}", "", steps, soak)
        self.options = "".join(f"--card {card} " for card in CARDS) + (
            f"--driver none --provider {provider} --kernel-arg init_on_alloc=1 "
            f"--trace {self.folder}/trace {options}")

    @functools.cache
    def events(self, card):
        prefix = f'{{"card": {list(CARDS).index(card)},'
        self.assert_clean()
        with (self.folder / "trace").open() as trace:
            return [json.loads(line) for line in trace if line.startswith(prefix)]

    @functools.cache
    def record(self, card, hide_sizes=False):
        return Record(self.events(card), CARDS[card], hide_sizes)


STOCK = Conversation("stock", "stock", ["modprobe mlx4_ib", "modprobe ib_mthca"])
RIDGE = Conversation("ridge", "ridge", [f"modprobe ib_ridge {sizes}" for sizes in STOCK_SIZES])
DEFAULTS = Conversation("defaults", "ridge", ["modprobe ib_ridge"] * 2, "--memory 6G")


def unexplained(card, stock, ridge):
    return [str(difference) for difference in compare.differences(stock, ridge)
            if not any(allowance.covers(CARDS[card], difference) for allowance in ALLOWANCES)]


@pytest.mark.parametrize("boot", [STOCK.param(), RIDGE.param(), DEFAULTS.param()])
def test_the_workload_runs_to_its_end(boot):
    for step in boot.steps:
        boot.output(step)
    for card in CARDS:
        assert {"probe", "SRQ", "close", "remove"} <= {message.step for message in boot.record(card).messages}


@pytest.mark.parametrize("card", CARDS)
def test_the_records_agree(card):
    assert unexplained(card, STOCK.record(card), RIDGE.record(card)) == []


@pytest.mark.parametrize("card", CARDS)
def test_ridges_defaults_differ_only_in_sizes(card):
    assert unexplained(card, STOCK.record(card, True), DEFAULTS.record(card, True)) == []


def test_every_exception_in_the_manual_is_needed():
    found = [(family, difference) for card, family in CARDS.items()
             for difference in compare.differences(STOCK.record(card), RIDGE.record(card))]
    assert ALLOWANCES
    assert [allowance for allowance in ALLOWANCES if not any(allowance.covers(*one) for one in found)] == []


def drop(events, step, kind, key, offset):
    """The events, with one dword zeroed in the step's first message of that kind."""
    start = events.index(next(event for event in events if event.get("name") == step.replace(" ", "_")))
    at = next(at for at in range(start, len(events)) if kind in (events[at]["kind"], events[at].get("name")))
    text = events[at][key]
    assert int(text[2 * offset:][:8], 16)
    damaged = events[at] | {key: text[:2 * offset] + "0" * 8 + text[2 * offset + 8:]}
    return [*events[:at], damaged, *events[at + 1:]]


@pytest.mark.parametrize("card", ["connectx3", "sinai", "tavor"])
@pytest.mark.parametrize("step, kind, key, offset", [
    ("register", "SW2HW_MPT", "input_mailbox", 0x0c),  # the PD
    ("register", "SW2HW_MPT", "input_mailbox", 0x30),  # the translations' address
    ("connect RC", "INIT2RTR_QP", "input_mailbox", 0x78),  # how often to ask for an acknowledgement
    ("atomics", "send_wqe", "data", 0x18),  # the R_Key
])
def test_a_field_dropped_from_the_record_is_found(card, step, kind, key, offset):
    damaged = Record(drop(RIDGE.events(card), step, kind, key, offset), CARDS[card])
    findings = unexplained(card, STOCK.record(card), damaged)
    assert findings and all(finding.startswith(f"{step}: ") for finding in findings)


@pytest.mark.soak
def test_a_field_dropped_from_the_module_is_found():
    """The model ignores this field, so no other test would notice."""
    folder = RESULTS / "dropped-field"
    build_mutant(folder, "chips/connectx/contexts.cpp", r"\w+::usual_log_ack_request_interval", "0")
    loads = [f"insmod {folder}/ib_ridge.ko {sizes}" for sizes in STOCK_SIZES]
    planted = Conversation("planted", "ridge", loads)
    findings = unexplained("connectx3", STOCK.record("connectx3"), planted.record("connectx3"))
    assert findings
    assert all(re.search(r"_QP .*: 0x78 is 8\w+ in stock, 0\w+ in Ridge", one) for one in findings)
