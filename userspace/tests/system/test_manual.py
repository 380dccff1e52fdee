# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The manual's links lead somewhere, and its worked example does what it says."""

import re
import subprocess
from pathlib import Path

import pytest

PAGES = [Path("README.md"), *sorted(Path("Documentation").glob("*.md"))]


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def test_every_link_leads_somewhere_and_every_page_is_listed():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {file}#{anchor}")
    assert broken == []
    assert [page for page in PAGES[1:] if f"({page})" not in PAGES[0].read_text()] == []


@pytest.mark.soak
def test_the_worked_example():
    page = Path("Documentation/your-program.md").read_text()
    commands, output = re.findall(r"```\w*\n(.*?)```", page, re.S)[:2]
    commands = re.sub(r"scripts/lab \w+", r"\g<0> --build none", commands)  # `make soak` has built it all
    ran = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, output), ran.stderr
