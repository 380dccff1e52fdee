# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Starts the chosen tests' boots ahead of the tests, so that no core idles."""

import pytest

import harness


@pytest.fixture(scope="session", autouse=True)
def boots(request):
    for item in request.session.items:
        if hasattr(item, "callspec") and "boot" in item.callspec.params:
            item.callspec.params["boot"].start()
    yield
    harness.BOOTS.shutdown(wait=False, cancel_futures=True)
