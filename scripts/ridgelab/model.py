# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The one ridge-model process that serves every card and the fabric."""

import select
import subprocess
from pathlib import Path

from . import paths
from .common import LabError, read_or_empty
from .guest import card_socket, control_socket, gateway_socket
from .options import Options

PATIENCE_SECONDS = 30
HOST_CONTROL = "control.sock"


class Model:
    def __init__(self, options: Options, scratch: Path, artifacts: Path) -> None:
        self.log = artifacts / "model.log"
        command = [str(paths.BUILD / "bin/ridge-model"), "--topology", options.topology,
                   "--counters", str(artifacts / "counters.json")]
        for guest in range(options.guests):
            command += ["--control", f"{control_socket(scratch, guest)}:{guest}"]
            command += ["--gateway", str(gateway_socket(scratch, guest))] * options.foreign_nic
            for card, name in enumerate(options.cards):
                command += ["--card", f"{card_socket(scratch, guest, card)}:{guest}:{name}"]
        if options.artifacts:
            # Named from the model's working folder, because a socket's path has to be short.
            (artifacts / HOST_CONTROL).unlink(missing_ok=True)
            command += ["--control", f"{HOST_CONTROL}:0"]
        for fault in options.faults:
            command += ["--fault", fault]
        if options.hostile is not None:
            command += ["--hostile", str(options.hostile)]
        if options.strict:
            command += ["--strict"]
        if options.trace:
            command += ["--trace", str(options.trace.absolute())]
        if options.capture:
            command += ["--capture", str(options.capture.absolute())]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                            stderr=log, cwd=artifacts)

    def wait_until_ready(self) -> None:
        pipe = self.process.stdout
        has_spoken = select.select([pipe], [], [], PATIENCE_SECONDS)[0]
        if not (pipe and has_spoken and pipe.readline() == b"ready\n"):
            raise LabError(f"the model did not start: {read_or_empty(self.log).strip()}")

    def breakdown(self) -> str | None:
        status = self.process.poll()
        return None if status is None else f"the model ended with status {status}"

    def broken_rules(self) -> list[str]:
        return [line for line in read_or_empty(self.log).splitlines() if line.startswith("BROKEN RULE")]

    def stop(self) -> None:
        self.process.terminate()  # it writes its counters on the way out
        try:
            self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
