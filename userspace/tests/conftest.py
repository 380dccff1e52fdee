# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Marks the unit tests, and ends every run with one line of totals. A test that skips has not passed."""

from pathlib import Path

import pytest

SYSTEM_TESTS = Path(__file__).with_name("system")


def pytest_itemcollected(item):
    if not item.path.is_relative_to(SYSTEM_TESTS) and not item.get_closest_marker("soak"):
        item.add_marker("check")


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = sum(len(stats.get(outcome, [])) for outcome in ("failed", "error", "skipped", "xfailed"))
    print(f"{len(stats.get('passed', []))} passed, {failed} failed")


def pytest_sessionfinish(session):
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if stats.get("skipped") or stats.get("xfailed"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
