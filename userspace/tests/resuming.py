# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A pytest plugin that lists each test as it passes, and leaves out those that are listed already.

It also shows each failure at once, since a run that is stopped never reaches pytest's summary.
"""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--passed", type=Path, required=True, metavar="FILE")


def pytest_configure(config):
    config.pluginmanager.register(Passes(config.getoption("passed")))


class Passes:
    def __init__(self, file):
        self.file, self.spoilt = file, set()
        self.earlier = set(file.read_text().splitlines()) if file.exists() else set()

    def pytest_report_header(self):
        return f"{len(self.earlier)} tests have passed before, as {self.file} lists"

    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in self.earlier])
        items[:] = [item for item in items if item.nodeid not in self.earlier]

    def pytest_runtest_logreport(self, report):
        if report.failed:
            print(f"\n{report.longreprtext}", flush=True)
        if not report.passed:
            self.spoilt.add(report.nodeid)
        elif report.when == "teardown" and report.nodeid not in self.spoilt:
            with self.file.open("a") as listing:
                print(report.nodeid, file=listing)

    def pytest_sessionfinish(self, session):
        if self.earlier and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
