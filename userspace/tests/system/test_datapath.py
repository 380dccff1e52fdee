# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The provider's instruction counts, independence between threads and barriers; and the profiler."""

import functools
import platform
import re
import subprocess

import pytest

from bench import datapath, job_costs

count = functools.cache(datapath.count)

# The counts on x86-64, for each of these cards. A new compiler or a clearer line may add the slack.
FAMILIES = ["connectx", "arbel", "tavor"]
COUNTS = {
    "send": (84, 94, 89),
    "inline": (154, 121, 112),
    "datagram": (105, 105, 102),
    "send_list": (60, 65, 73),
    "receive": (55, 56, 66),
    "receive_list": (32, 31, 41),
    "srq": (55, 55, 65),
    "poll_send": (86, 87, 96),
    "poll_receive": (102, 111, 120),
    "poll_srq": (127, 134, 143),
    "poll_many": (48, 55, 56),
    "poll_empty": (26, 25, 25),
    "one_qp": (172, 183, 187),
    "many_qps": (172, 183, 187),
    "thread_domain": (165, 176, 180),
    "extended": (199, 215, 221),
    "extended_batch": (197, 205, 215),
}
SLACK = 1.1


@pytest.mark.parametrize("row", datapath.ROWS)
@pytest.mark.parametrize("card", FAMILIES)
def test_instructions_stay_under_the_ceiling(card, row):
    assert platform.machine() == "x86_64"
    measured = count(card, "ridge")[row]
    ceiling = SLACK * COUNTS[row][FAMILIES.index(card)]
    assert 10 < measured.instructions <= ceiling, measured.by_function


@pytest.mark.parametrize("row", datapath.ROWS)
def test_roce_costs_at_most_a_tenth_more_than_infiniband(row):
    assert 10 < count("roce", "ridge")[row].instructions <= 1.1 * count("connectx", "ridge")[row].instructions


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


@pytest.mark.soak
def test_a_profile_agrees_with_the_guests_own_count():
    """The guest gives the cost of one region in 200, and leaves out the interrupts."""
    [profile], output = job_costs.profile_marked("ridge-object-costs region mlx4_0", "ridge")
    own_count = 200 * int(output.split("|")[-1])
    assert own_count < profile.total() < 1.5 * own_count
    assert 200 * 20 < profile["ib_uverbs", "ib_umem_get"] < 200 * 1000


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
