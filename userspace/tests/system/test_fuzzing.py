# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A short seeded run of each libFuzzer target."""

import os
import re
import subprocess

import pytest

from ridgelab import paths


@pytest.mark.parametrize("target", ["vfio", "mailbox", "wqe"])
def test_the_model_survives_fuzzing(target, tmp_path):
    command = [paths.BUILD / "bin/ridge-model-fuzz", f"--target={target}", "-runs=200", "-len_control=0",
               "-max_len=512", f"-seed={os.environ.get('RIDGE_TEST_SEED', 1)}"]
    fuzzer = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, errors="replace")
    assert fuzzer.returncode == 0, fuzzer.stderr[-6000:]
    assert int(re.search(r"^accepted: (\d+)", fuzzer.stderr, re.M)[1]) > 0
