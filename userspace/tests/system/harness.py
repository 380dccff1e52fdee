# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the lab for tests. Booting is the slow part, so one boot serves many named steps."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from ridgelab import paths

RESULTS = paths.BUILD / "results"
CORES = len(os.sched_getaffinity(0))
# A boot that a test waits for does not queue behind those that were started ahead, which may take hours.
BOOTS_AHEAD, BOOTS_WANTED = ThreadPoolExecutor(CORES), ThreadPoolExecutor(CORES)
FREE_CORES = threading.Semaphore(CORES)
NEXT_IN_LINE = threading.Lock()
STEP = """
(set -euo pipefail; {command}
) >{name}.$LAB_GUEST.log 2>&1
echo $? $SECONDS >{name}.$LAB_GUEST.status
lab-barrier step
"""


def lab(*arguments, **keywords):
    """`make test` has built everything already. Drivers are held to the strict form of every rule."""
    for_guests = ["--strict", "--no-explain"] * (arguments[0] == "run")
    command = ["scripts/lab", arguments[0], "--build", "none", *for_guests, *map(str, arguments[1:])]
    outcome = subprocess.run(command, capture_output=True, text=True, **keywords)
    # Boots start side by side, so it is chance which of them says this.
    outcome.stderr = outcome.stderr.replace("lab: waiting for another lab to finish its build\n", "")
    return outcome


@contextlib.contextmanager
def free_cores(count):
    needed = min(count, CORES)
    with NEXT_IN_LINE:
        for _ in range(needed):
            FREE_CORES.acquire()
    try:
        yield
    finally:
        FREE_CORES.release(needed)


@dataclass(eq=False)
class Session:
    """One boot, shared by the tests that ask about it. Every guest runs each step, in step."""

    name: str
    options: str
    steps: dict
    soak: bool = False
    boot: Future | None = None

    @property
    def folder(self):
        return RESULTS / self.name

    def param(self, *values):
        return pytest.param(self, *values, id="-".join([self.name, *values]),
                            marks=[pytest.mark.soak] * self.soak)

    @property
    def cores(self):
        """Two CPUs that share a core spin for each other, until commands time out."""
        races = "--cpus 2" in self.options and "--one-thread" not in self.options
        return 2 if races or "--guests 2" in self.options else 1

    def start(self, queue=BOOTS_WANTED):
        """Queues the boot. Boots run side by side while there are cores for their guests."""
        self.boot = self.boot or queue.submit(self.run_on_free_cores)

    @property
    def outcome(self):
        self.start()
        return self.boot.result()

    def run_on_free_cores(self):
        with free_cores(self.cores):
            return self.run()

    def run(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        steps = [STEP.format(name=name, command=command) for name, command in self.steps.items()]
        (self.folder / "steps").write_text("".join([f". {paths.GUEST_FILES}/together.bash\n", *steps]))
        return lab("run", "--timeout", 900, *shlex.split(self.options), "--share", self.folder,
                   "--artifacts", self.folder, "--", "bash", "steps")

    def outputs(self, step):
        """What each guest printed, given that the step passed in all of them."""
        trouble = self.outcome.stderr
        logs = sorted(self.folder.glob(f"{step}.*.log"))
        assert logs, f"{step} never started:\n{trouble}"
        outputs = [log.read_text(errors="replace") for log in logs]
        for log in logs:
            status = log.with_suffix(".status")
            assert status.exists() and status.read_text().startswith("0 "), "\n".join([*outputs, trouble])
        return outputs

    def output(self, step):
        return "".join(self.outputs(step))

    def assert_clean(self):
        """No broken rule, no kernel report, and the driver and provider that were asked for."""
        assert self.outcome.returncode == 0, self.outcome.stderr

    def counters(self):
        self.assert_clean()
        return [card["counters"] for card in json.loads((self.folder / "counters.json").read_text())["cards"]]
