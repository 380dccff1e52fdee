# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Without building them: each mutant still fits the sources, and only a real failure counts as a catch."""

import pytest

import hunt
from catalogue import MUTANTS
from kinds import Module, Mutant, broken_rule

PASSED = "[       OK ] A.B (1 ms)\n"
ASSERTED = "a_test.cpp:7: Failure\n[  FAILED  ] A.B\n"
WAITED = 'unknown file: Failure\nC++ exception with description "a completion never came"\n[  FAILED  ] A.B\n'
BREACH = "BROKEN RULE 14: [1.0] card 0 (connectx3): stale\n"
GOOD, BAD = "trial ended with status 0\n", "trial ended with status 1\n"


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_a_mutant_fits_its_source_and_its_test_exists(mutant):
    """After changing such a line, change its entry in catalogue.py, and run `make mutants MUTANTS=NAME`."""
    mutant.check()
    assert mutant.changed_text() != mutant.file.read_text()


def test_each_mutant_has_its_own_name():
    assert len({mutant.name for mutant in MUTANTS}) == len(MUTANTS)


@pytest.mark.parametrize("test, clean, changed, is_caught", [
    (Module("A.B"), PASSED + GOOD, ASSERTED + BAD, True),
    (Module("A.B", broken_rule(14)), PASSED + GOOD, PASSED + BREACH + GOOD, True),
    (Module("A.B", broken_rule(15)), PASSED + GOOD, PASSED + BREACH + GOOD, False),
    (Module("A.B"), PASSED + GOOD, PASSED + GOOD, False),
    (Module("A.B"), PASSED + GOOD, WAITED + BAD, False),
    (Module("A.B"), PASSED + GOOD, "insmod: ERROR\n" + BAD, False),
    (Module("A.B"), PASSED + GOOD, ASSERTED, False),
    (Module("A.B"), ASSERTED + BAD, ASSERTED + BAD, False),
    (Module("A.B"), GOOD, ASSERTED + BAD, False),
    (Module("A.B"), PASSED + BREACH + GOOD, ASSERTED + BAD, False),
    (Module("A.B"), PASSED + "WARNING: CPU: 0\n" + GOOD, ASSERTED + BAD, False),
], ids=["assertion", "rule", "another-rule", "survivor", "time-out", "no-load", "cut-short", "fails-anyway",
        "never-ran", "rule-anyway", "sick-kernel"])
def test_what_counts_as_caught(tmp_path, monkeypatch, test, clean, changed, is_caught):
    monkeypatch.setattr(hunt, "as_user_sees", str)
    (tmp_path / "bug.without.log").write_text(clean)
    (tmp_path / "bug.with.log").write_text(changed)
    assert hunt.judge(Mutant("bug", tmp_path, "", "", test), tmp_path)[0] == is_caught
