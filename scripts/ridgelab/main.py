# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Every command runs twice: on the host to prepare the tree, then inside it to do the work."""

import os
import signal
import sys
from typing import NoReturn

from . import build, kernels, options, paths, run, sandbox, shell, tree
from .boot_kit import BootKit
from .common import LAB_FAILED, LabError, say

NOT_FOUND, NOT_EXECUTABLE = 127, 126  # as a shell reports them


def execute(chosen: options.Options) -> int:
    for setting in chosen.env:
        key, _, value = setting.partition("=")
        os.environ[key] = value
    if chosen.share:
        os.chdir(chosen.share)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(chosen.command[0], chosen.command)
    except OSError as error:
        say(f"{chosen.command[0]}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE


def work(chosen: options.Options) -> int:
    if chosen.action == "shell":
        shell.require_terminal()
    if not paths.inside_tree():
        sandbox.named_by_user(chosen)  # a mistyped path should not cost a set-up
        tree.prepare(chosen)
        sandbox.enter(chosen)

    tree.require(chosen)
    source = sandbox.translate_paths(chosen)
    kernel = kernels.find(chosen.kernel)
    if chosen.action == "setup":
        return 0
    build.use_toolchain(kernel)
    if chosen.action == "exec":
        build.make(chosen.build)
        return execute(chosen)
    build.make([*chosen.build, "lab-programs", *["arm64-programs"] * chosen.is_arm64])
    if chosen.action == "run":
        return run.run(chosen, BootKit(kernel), source)
    chosen.command = shell.command()
    say("booting; `exit` ends the guests")
    with shell.terminal_restored():
        return run.run(chosen, BootKit(kernel), source)


def main() -> NoReturn:
    # A plain exit, unlike the default action, stops the guests and the model on its way.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(work(options.parse()))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (LabError, OSError) as error:
        say(str(error))
        sys.exit(LAB_FAILED)
