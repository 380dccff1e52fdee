# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Starts the chosen tests' boots ahead of the tests, so that no core idles."""

import pytest

import harness


@pytest.fixture(scope="session", autouse=True)
def boots(request):
    for item in request.session.items:
        if hasattr(item, "callspec") and "boot" in item.callspec.params:
            item.callspec.params["boot"].start(harness.BOOTS_AHEAD)
    yield
    for queue in (harness.BOOTS_AHEAD, harness.BOOTS_WANTED):
        queue.shutdown(wait=False, cancel_futures=True)
