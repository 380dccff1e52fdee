# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`make soak RESUME=1` repeats what has not passed, and nothing else."""

import re
import subprocess
import sys
from pathlib import Path

TESTS = """
import os, pytest
def test_good(): pass
def test_mended(): assert os.path.exists("mended")
def test_skipped():
    if not os.path.exists("mended"): pytest.skip()
"""


def test_a_run_goes_on_from_the_last(tmp_path):
    def run():
        command = [sys.executable, "-Bm", "pytest", "-v", "-p", "resuming", "--passed", "passed"]
        ran = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(Path(__file__).parent)},
                             capture_output=True, text=True)
        return ran.returncode, re.findall(r"^test_it.py::test_(\w+) [A-Z]", ran.stdout, re.M)

    (tmp_path / "test_it.py").write_text(TESTS)
    assert run() == (1, ["good", "mended", "skipped"])
    (tmp_path / "mended").touch()
    assert run() == (0, ["mended", "skipped"])
    assert run() == (0, [])
