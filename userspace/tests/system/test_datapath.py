# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The provider's instruction counts, its independence between threads, and its barriers."""

import functools
import platform
import re
import subprocess

import pytest

from bench import datapath

count = functools.cache(datapath.count)

# The counts reached on x86-64, rounded up, for each of datapath.CARDS.
CEILINGS = {
    "send": (85, 95, 90),
    "inline": (156, 122, 113),
    "datagram": (104, 106, 104),
    "send_list": (61, 67, 72),
    "receive": (56, 57, 67),
    "receive_list": (31, 30, 42),
    "srq": (56, 56, 66),
    "poll_send": (85, 87, 96),
    "poll_receive": (101, 112, 121),
    "poll_srq": (126, 136, 145),
    "poll_many": (47, 54, 54),
    "poll_empty": (25, 24, 24),
    "one_qp": (170, 182, 186),
    "many_qps": (170, 182, 186),
    "thread_domain": (163, 175, 179),
    "extended": (187, 204, 208),
}


@pytest.mark.parametrize("row", datapath.ROWS)
@pytest.mark.parametrize("card", datapath.CARDS)
def test_instructions_stay_under_the_ceiling(card, row):
    assert platform.machine() == "x86_64"
    measured = count(card, "ridge")[row]
    assert 10 < measured.instructions <= CEILINGS[row][list(datapath.CARDS).index(card)], measured.by_function


@pytest.mark.parametrize("card", datapath.CARDS)
def test_cost_is_flat_up_to_10000_qps(card):
    counts = count(card, "ridge")
    assert counts["many_qps"].instructions == pytest.approx(counts["one_qp"].instructions, abs=1)


@pytest.mark.parametrize("card", datapath.CARDS)
def test_a_thread_domain_needs_no_atomic_instruction(card):
    counts = count(card, "ridge")
    assert [counts[row].atomics for row in ("one_qp", "thread_domain", "extended")] == [2, 0, 0]


@pytest.mark.parametrize("card", datapath.CARDS)
def test_two_thread_domains_write_no_common_cache_line(card):
    assert datapath.run(card, "ridge", 1, "threads")["shared_lines"] == 0


def test_the_search_for_common_cache_lines_finds_stocks():
    assert datapath.run("connectx", "stock", 1, "threads")["shared_lines"] > 0


BARRIERS = {
    "writes_before_writes": {"x86_64": [], "aarch64": ["dmb oshst"]},
    "reads_before_reads": {"x86_64": [], "aarch64": ["dmb oshld"]},
    "reads_before_writes": {"x86_64": [], "aarch64": ["dmb oshld"]},
    "writes_before_doorbell": {"x86_64": [], "aarch64": ["dmb oshst"]},
    "writes_before_blueflame": {"x86_64": ["sfence"], "aarch64": ["dsb st"]},
    "lock_before_blueflame": {"x86_64": [], "aarch64": ["dsb st"]},
    "flush_blueflame": {"x86_64": ["sfence"], "aarch64": ["dsb st"]},
}


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_each_barrier_is_its_instruction_between_two_stores(architecture):
    """The first store is dead unless the barrier holds the compiler back too."""
    source = '#include "userspace/provider/ordering.hpp"\n' + "".join(
        f'extern "C" void {name}(int *p, int a, int b)'
        f"{{ *p = a; ridge::provider::Order::{name}(); *p = b; }}\n" for name in BARRIERS)
    compiler = ["clang++-22", f"--target={architecture}-linux-gnu", "-O2", "-S", "-I.", "-xc++", "-", "-o-"]
    listing = subprocess.check_output(compiler, input=source, text=True)
    for name, expected in BARRIERS.items():
        body = listing.split(f"\n{name}:")[1].split("\tret")[0]
        first, *between, last = [" ".join(line.split()) for line in re.findall(r"^\t([a-z].*)", body, re.M)]
        assert {first.split()[0], last.split()[0]} <= {"movl", "str"}, body
        assert between == expected[architecture], name
