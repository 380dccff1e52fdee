# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The native GoogleTest programs, built with ASan and UBSan: one result for each of their tests."""

import functools
import subprocess

import pytest

import googletest
from ridgelab import paths

pytestmark = pytest.mark.check

PROGRAMS = {program.name: program for program in sorted((paths.BUILD / "tests").iterdir())}


@functools.cache
def run(program):
    return subprocess.run([PROGRAMS[program]], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace", timeout=600)


@pytest.mark.parametrize("program, name", [(program, name) for program, path in PROGRAMS.items()
                                           for name in googletest.listed_tests(path)])
def test_case(program, name):
    googletest.assert_passed(run(program).stdout, name)


@pytest.mark.parametrize("program", PROGRAMS)
def test_exits_without_a_sanitizer_report(program):
    assert run(program).returncode == 0, run(program).stdout[-4000:]
