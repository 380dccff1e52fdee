# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reads GoogleTest's verdicts."""

import re
import subprocess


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
