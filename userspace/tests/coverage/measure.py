# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs sessions of the tests on builds that count their lines, and reports how many ran.

The model's counters add up beside its objects. A guest's come home in an archive among its session's results,
and all of those are merged anew for each report.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from counting import Counting
from harness import CORES, RESULTS
from ridgelab import paths

# Few boots that reach much. The long sweeps and races mostly repeat their lines.
SESSIONS = ["behaviour", "verbs", "kunit", "recovery-quick", "reloading-connectx3-1", "lost-msix",
            "oddities", "port-types", "network-checked", "network-tools", "network-steering", "network-types",
            "roce-connectx3-pro-eth-only-ridge-ridge-rules", "roce-tables-ridge", "roce-bond-ridge",
            "steering-ridge", "recovery-roce"]

PARTS = {"module": ("drivers/",),
         "provider": ("userspace/provider/", "include/ridge/queue/", "include/ridge/abi/"),
         "model": ("userspace/model/",),
         "layouts": ("include/ridge/hw/",)}
LEAST_SHARE = {"module": 0.95, "provider": 0.95}
REPORT = paths.SOURCE / "build/report"
MODEL_OBJECTS = paths.BUILD / "obj"


def drop_counts(unwanted):
    for counts in list(filter(unwanted, paths.BUILD.rglob("*.gcda"))):
        counts.unlink()


def is_stale(counts, written):
    """Whether the object has been compiled again, or is gone."""
    notes = counts.with_suffix(".gcno")
    return not notes.exists() or notes.stat().st_mtime > written


def merge_guests_counts():
    drop_counts(lambda counts: not counts.is_relative_to(MODEL_OBJECTS))
    with tempfile.TemporaryDirectory() as scratch:
        total, part = Path(scratch, "total"), Path(scratch, "part")
        total.mkdir()
        for archive in RESULTS.glob("*/counts.*.tar"):
            with tarfile.open(archive) as tar:
                fresh = [member for member in tar if member.isfile()
                         and not is_stale(Path("/", member.name), archive.stat().st_mtime)]
                tar.extractall(part, fresh, filter="data")
            if fresh:
                subprocess.run(["gcov-tool", "merge", total, part, "--output", f"{total}.new"], check=True)
                shutil.rmtree(part)
                shutil.rmtree(total)
                Path(f"{total}.new").rename(total)
        for counts in total.rglob("*.gcda"):
            shutil.copyfile(counts, Path("/") / counts.relative_to(total))


def write_report():
    """Returns each part's lines that ran, and all its lines."""
    for notes in paths.BUILD.glob("module/*/*bindings.gcno"):
        notes.unlink()  # A second copy of the wrappers, which is compiled for its types and never linked.
    shutil.rmtree(REPORT, ignore_errors=True)
    REPORT.mkdir()
    filters = [f"--filter={folder}" for folders in PARTS.values() for folder in folders]
    subprocess.run(["gcovr", f"-j{CORES}", *filters, "--merge-mode-functions=separate",
                    "--txt", REPORT / "lines.txt", "--json-summary", REPORT / "summary.json",
                    "--html-details", REPORT / "index.html", paths.BUILD], check=True)
    files = json.loads((REPORT / "summary.json").read_text())["files"]
    return {part: [sum(file[key] for file in files if file["filename"].startswith(folders))
                   for key in ("line_covered", "line_total")] for part, folders in PARTS.items()}


def main(chosen):
    drop_counts(lambda counts: is_stale(counts, counts.stat().st_mtime))
    status = pytest.main(["-qq", "userspace/tests/system", "--ignore=userspace/tests/system/test_native.py"],
                         [Counting(chosen or SESSIONS)])
    if status == pytest.ExitCode.USAGE_ERROR:
        return status
    if not chosen:
        # Only a debug build checks its fields' widths.
        options = ["--gtest_brief=1", "--gtest_filter=-Fields.AValueThatDoesNotFitIsReported"]
        status |= subprocess.run(["ridge-model-test", *options]).returncode != 0

    merge_guests_counts()
    for part, (run, lines) in write_report().items():
        too_few = not chosen and run < lines * LEAST_SHARE.get(part, 0)
        print(f"{part:9}{run / lines:6.1%}  {run} of {lines} lines", *["(too few)"] * too_few)
        status |= too_few
    print("The lines that did not run: build/coverage/build/report/lines.txt and index.html")
    return status


sys.exit(main(sys.argv[1:]))
