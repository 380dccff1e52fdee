# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`lab run`: starts the model and the guests, watches them, and judges the outcome."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from . import paths
from .boot_kit import BootKit
from .common import LAB_FAILED, LabError, say
from .guest import Guest
from .model import Model
from .options import Options
from .reasons import Reasons

POLL_SECONDS = 0.05
FINDINGS_SHOWN = 10


def watch(model: Model, guests: list[Guest], reasons: Reasons | None, timeout: int) -> list[str]:
    """Relays output until every guest has finished, or returns why that will not happen."""
    deadline = time.monotonic() + timeout
    while not all(guest.finished() for guest in guests):
        for guest in guests:
            guest.pump()
        if reasons:
            reasons.pump()
        if breakdowns := [why for why in (model.breakdown(), *(g.breakdown() for g in guests)) if why]:
            return breakdowns
        if time.monotonic() > deadline:
            return [f"the time limit of {timeout} s ran out (see --timeout)"]
        time.sleep(POLL_SECONDS)
    return []


def conduct(options: Options, kit: BootKit, artifacts: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        model = Model(options, Path(scratch), artifacts)
        running.callback(model.stop)
        model.wait_until_ready()
        guests = []
        for index in range(options.guests):
            guests.append(Guest(index, options, kit, Path(scratch), artifacts))
            running.callback(guests[-1].stop)

        reasons = Reasons(model.log, [guest.console for guest in guests], len(options.cards),
                          shows_all=options.action == "shell") if options.explain else None
        findings = watch(model, guests, reasons, options.timeout)
        for guest in guests:
            guest.freeze()  # so that neither side sees the other vanish
        model.stop()
        findings += model.broken_rules()
        running.close()
        for guest in guests:
            guest.pump(last=True)
            findings += guest.kernel_reports()
        if reasons:
            reasons.pump()
        if not findings and model.process.returncode != 0:
            findings.append(f"the model ended with status {model.process.returncode}")

        for finding in findings[:FINDINGS_SHOWN]:
            say(finding)
        return LAB_FAILED if findings else next(filter(None, (guest.status() for guest in guests)), 0)


def run(options: Options, kit: BootKit, source: Path) -> int:
    artifacts = options.artifacts
    if artifacts is None:
        runs = source / paths.BUILD.relative_to(paths.SOURCE) / "runs"
        runs.mkdir(parents=True, exist_ok=True)
        artifacts = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs))
    (artifacts / "seed").write_text(f"{'none' if options.hostile is None else options.hostile}\n")

    try:
        status = conduct(options, kit, artifacts.absolute())
    except LabError as error:
        say(str(error))
        status = LAB_FAILED

    if status != 0:
        consoles = " ".join(f"{artifacts}/console-{index}.log" for index in range(options.guests))
        say(paths.as_user_sees(f"status {status}. Guest console: {consoles}"))
        say(paths.as_user_sees(f"the model's log: {artifacts}/model.log"))
    elif options.artifacts is None:
        shutil.rmtree(artifacts)
    return status
