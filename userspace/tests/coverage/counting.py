# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A pytest plugin that runs only the tests of some sessions, and brings their guests' counters home."""

import inspect

import pytest

from harness import Session

# The provider's counters are written by each process as it ends, and the module's are in debugfs.
COLLECT = """
    mkdir -p /tmp/counts; cd /sys/kernel/debug/gcov
    find . -name '*.gcda' -exec cp --parents -t /tmp/counts {} +
    tar -C /tmp/counts -cf /share/counts.$LAB_GUEST.tar ."""
# Only the debug kernel reads a module's counters.
OPTIONS = "--kernel debug --one-thread --timeout 3000 --env GCOV_PREFIX=/tmp/counts"


def sessions_of(item):
    """Those that a test takes as parameters, or names."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else []
    named = inspect.getclosurevars(item.function).globals.values()
    return ({value for value in parameters if isinstance(value, Session)} or
            {value for value in named if isinstance(value, Session)})


class Counting:
    def __init__(self, names):
        self.names = set(names)
        self.sessions = []

    def pytest_collection_modifyitems(self, items):
        needs = {item: sessions_of(item) for item in items}
        known = {session.name: session for sessions in needs.values() for session in sessions}
        if unknown := self.names - known.keys():
            raise pytest.UsageError(f"no session {', '.join(unknown)}; there are {', '.join(known)}")
        self.sessions = [session for name, session in known.items() if name in self.names]
        items[:] = [item for item in items if needs[item] and needs[item].issubset(self.sessions)]
        for session in self.sessions:
            session.options += f" {OPTIONS}"
            session.steps["counts"] = COLLECT
            session.start()
