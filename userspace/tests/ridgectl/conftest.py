# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A fake machine, and ridgectl on it."""

import json

import pytest

from fake_host import FakeHost
from ridgectl.main import main
from ridgectl.outcome import Exit


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return FakeHost(tmp_path / "root")


@pytest.fixture
def ridgectl(host, capsys):
    def run(*arguments, expect=Exit.OK):
        code = main([*arguments, "--json"], host)
        answer = json.loads(capsys.readouterr().out)
        assert code == answer["exit_status"] == expect, answer
        return answer

    return run
