# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Chooses GoogleTest's cases by their markers (verbs/markers/markers.hpp), and reads its verdicts."""

import functools
import re
import subprocess

from ridgelab import paths


def beyond(card):
    """The markers of the tests that this card cannot serve."""
    link = ["infiniband" if "eth-only" in card else "ethernet"]
    if card.startswith("connectx3"):
        return ["infinihost", *link]
    return ["connectx3", "infinihost" if card.startswith("connectx") else "connectx", *link]


class Choice:
    """A guest program's tests that have one marker of each comma list in `wanted`, and none of `without`."""

    def __init__(self, program, *wanted, without=(), card=None):
        unwanted = [*without, *(beyond(card) if card else [])]
        self.program = program
        self.options = [f"--with={markers}" for markers in wanted]
        self.options += [f"--without={','.join(unwanted)}"] * bool(unwanted)
        self.command = " ".join([program, *self.options])

    @functools.cached_property
    def names(self):
        command = [paths.BUILD / "bin" / self.program, "--list-markers", *self.options]
        names = [line.split()[0] for line in subprocess.check_output(command, text=True).splitlines()]
        assert names, f"{self.command} runs nothing"
        return names

    def assert_passed(self, output):
        for name in self.names:
            assert_passed(output, name)


def listed_tests(program):
    names, suite = [], ""
    for line in subprocess.check_output([program, "--gtest_list_tests"], text=True).splitlines():
        if match := re.match(r"(\S+\.)(\s|$)", line):
            suite = match[1]
        elif line.startswith("  "):
            names.append(suite + line.split()[0])
    return names


def assert_passed(output, name):
    start = output.find(f"[ RUN      ] {name}\n")
    assert start >= 0, f"{name} did not run:\n{output[-4000:]}"
    own_output = output[start:].split("\n[ RUN      ]")[0]
    assert f"[       OK ] {name} " in own_output, own_output
