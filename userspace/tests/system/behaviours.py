# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Chooses among ridge-verbs-test's suites by their names, which verbs/behaviour/loopback.hpp explains."""

import googletest
from ridgelab import paths

ALL = googletest.listed_tests(paths.BUILD / "bin/ridge-verbs-test")
UNFIT = {"connectx3": ("OnInfiniHost.",), "connectx3-pro": ("OnInfiniHost.",),
         "connectx2": ("OnInfiniHost.", "OnConnectX3.")}


class Behaviours:
    """The tests of some kinds that one card can serve."""

    def __init__(self, card, *kinds, without=()):
        unfit = [*UNFIT.get(card.split(",")[0], ("OnConnectX.", "OnConnectX3.")), *without]
        self.names = [name for name in ALL
                      if name.startswith(kinds) and not any(part in name for part in unfit)]
        self.command = "ridge-verbs-test --gtest_filter='{}-{}'".format(
            ":".join(f"{kind}*" for kind in kinds), ":".join(f"*{part}*" for part in unfit))

    def assert_passed(self, output):
        assert self.names
        for name in self.names:
            googletest.assert_passed(output, name)
