# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Enters the tree through bubblewrap: no network, and no process outlives the lab."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from . import host, paths
from .common import Command, LabError
from .options import Options, resolve_cards


def named_by_user(options: Options) -> list[Path]:
    """The files and folders in the options, made ready to be mounted."""
    if options.share and not options.share.is_dir():
        raise LabError(f"--share: {options.share} is not a folder")
    resolve_cards(options)
    if options.artifacts:
        options.artifacts.mkdir(parents=True, exist_ok=True)
    for output in filter(None, (options.trace, options.capture)):
        output.open("a").close()
    named = (options.share, options.artifacts, options.trace, options.capture, *options.reports)
    return [path for path in named if path]


def mounts(options: Options) -> Command:
    host.WORK.mkdir(parents=True, exist_ok=True)
    arguments: list[str | Path] = [
        "--ro-bind", host.TREE, "/", "--ro-bind", host.TREE, paths.TREE, "--bind", host.WORK, paths.CACHE,
        "--bind", host.SOURCE, paths.SOURCE, "--dev", "/dev", "--proc", "/proc", "--tmpfs", paths.HOST,
        "--perms", "1777", "--tmpfs", "/tmp", "--perms", "1777", "--tmpfs", "/var/tmp"]
    for path in [host.SOURCE, *named_by_user(options)]:
        arguments += ["--bind", path.resolve(), paths.under(paths.HOST, Path(os.path.abspath(path)))]
    if options.share:
        arguments += ["--bind", options.share.resolve(), paths.SHARE]
    return arguments


def needs_sudo() -> bool:
    """Some systems, Ubuntu 24.04 among them, deny ordinary users the namespaces."""
    trial = ["bwrap", "--ro-bind", "/", "/", "--unshare-pid", "--unshare-net", "true"]
    return os.geteuid() != 0 and subprocess.run(trial, stderr=subprocess.DEVNULL).returncode != 0


def enter(options: Options) -> NoReturn:
    """Starts this same lab command again, inside the tree."""
    variables = {**paths.environment(), "HOME": "/tmp", "TERM": os.environ.get("TERM", "dumb"),
                 "LAB_INSIDE": "1", "LAB_HOST_CWD": os.getcwd(), "LAB_HOST_SOURCE": str(host.SOURCE)}
    bwrap: Command = ["bwrap", *mounts(options), "--unshare-pid", "--unshare-net", "--die-with-parent",
                      "--chdir", paths.SOURCE]
    lab: Command = ["/usr/bin/env", "-i", *(f"{key}={value}" for key, value in variables.items()),
                    paths.SOURCE / "scripts/lab", *sys.argv[1:]]
    if needs_sudo():
        back_to_user = ["setpriv", f"--reuid={os.getuid()}", f"--regid={os.getgid()}", "--clear-groups"]
        command = host.as_root([*bwrap, *back_to_user, *lab])
    else:
        command = [*bwrap, *lab]
    os.execvp(command[0], [str(word) for word in command])


def translate_paths(options: Options) -> Path:
    """Points the options at the mounts that `enter` made, and returns the source folder's."""
    cwd, source = os.environ.pop("LAB_HOST_CWD", None), os.environ.pop("LAB_HOST_SOURCE", None)
    if cwd is None or source is None:  # a lab started from inside the tree
        named_by_user(options)
        options.cards = resolve_cards(options)
        return paths.SOURCE

    def mounted(path: Path) -> Path:
        return paths.under(paths.HOST, Path(os.path.abspath(cwd / path)))

    options.share = options.share and paths.SHARE
    options.trace = options.trace and mounted(options.trace)
    options.artifacts = options.artifacts and mounted(options.artifacts)
    options.capture = options.capture and mounted(options.capture)
    options.cards = resolve_cards(options, mounted)
    return paths.under(paths.HOST, Path(source))
