# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs rdma-core's Python tests in a guest, each in a process of its own, so that a crash costs one test.

usage: rdma_core_suite.py DEVICE [PREFIX...]

Prints `VERDICT NAME` for each test whose name starts with a prefix, with any reasons before it.
"""

import gc
import importlib
import os
import random
import signal
import sys
import textwrap
import types
import unittest
from collections.abc import Iterator
from pathlib import Path

TESTS = Path(os.environ["LAB_RDMA_CORE"]) / "tests"
# Other vendors' cards, GPUs, on-demand paging, device memory and tag matching.
OTHER_HARDWARE = ("test_cuda", "test_efa", "test_mlx5", "test_mr.DmaBuf", "test_odp",
                  "test_device.DM", "test_device.SharedDM", "test_mr.DeviceMemory", "test_tag_matching")
IS_ETHERNET = "LAB_ETH" in os.environ
OTHER_HARDWARE += () if IS_ETHERNET else ("test_flow", "test_rss")
GID = 3 if IS_ETHERNET else 0  # the interface's IPv4 address, by RoCE v2
PATIENCE_SECONDS = 180
VERDICTS = ("pass", "fail", "skip")


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from flatten(member) if isinstance(member, unittest.TestSuite) else [member]


def load() -> Iterator[unittest.TestCase]:
    """The package's own __init__ would import every vendor's tests, which takes a guest long."""
    sys.modules["tests"] = package = types.ModuleType("tests")
    package.__path__ = [str(TESTS)]
    sys.path.append(str(TESTS))
    importlib.import_module("args_parser").parser.parse_args()
    for source in sorted(TESTS.glob("test_*.py")):
        if not source.name.startswith(OTHER_HARDWARE):
            module = importlib.import_module(f"tests.{source.stem}")
            yield from flatten(unittest.defaultTestLoader.loadTestsFromModule(module))


def name_of(test: unittest.TestCase) -> str:
    return test.id().removeprefix("tests.")


def run_here(test: unittest.TestCase) -> str:
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, reason in result.errors + result.failures + result.skipped:
        print(textwrap.indent(reason.strip(), "    "), flush=True)
    return "fail" if not result.wasSuccessful() else "skip" if result.skipped else "pass"


def run_apart(test: unittest.TestCase) -> str:
    child = os.fork()
    if child == 0:
        signal.alarm(PATIENCE_SECONDS)
        random.seed(test.id())  # some tests draw their flags, and skip if the device lacks one
        os._exit(VERDICTS.index(run_here(test)))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return VERDICTS[status] if status >= 0 else signal.Signals(-status).name


def main() -> None:
    device, prefixes = sys.argv[1], tuple(sys.argv[2:]) or ""
    sys.argv[1:] = ["--dev", device, "--gid", str(GID)]  # or each test would query every GID
    tests = {name_of(test): test for test in load()}
    gc.freeze()  # or each child's collector would copy every page
    for name, test in tests.items():
        if name.startswith(prefixes) and not name.startswith(OTHER_HARDWARE):
            print(run_apart(test), name, flush=True)


if __name__ == "__main__":
    main()
