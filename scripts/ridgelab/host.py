# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The host: where the lab keeps its files, and the two tools that it needs there."""

import os
import shutil
from pathlib import Path

from .common import Command, LabError, call, call_quietly, say

SOURCE = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "ridge-lab"
TREE = CACHE / "tree"
WORK = CACHE / "work"
SETUP_LOG = CACHE / "setup.log"

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


def as_root(command: Command) -> Command:
    if os.geteuid() == 0:
        return command
    if not shutil.which("sudo"):
        raise LabError("this step needs root: run it as root, or install sudo")
    return ["sudo", "env", *(f"{key}={value}" for key, value in proxies().items()), *command]


def set_up_as_root(command: Command, doing: str) -> None:
    if os.geteuid() != 0:
        call(as_root(["true"]), "become root")  # so that no progress line hides sudo's question
    call_quietly(as_root(command), doing, SETUP_LOG)


def proxies() -> dict[str, str]:
    return {key: os.environ[key] for key in PROXY_VARIABLES if key in os.environ}


def install(*packages: str) -> None:
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        raise LabError(f"please install: {names}")
    say(f"installing {names} on this machine")
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]
    # One unreachable third-party source fails the update, and must not stop the install.
    script = f'dpkg --configure -a; "$@" update; "$@" install -y --no-install-recommends {names}'
    set_up_as_root(["sh", "-c", script, "sh", *apt], f"install {names}")


def need_bubblewrap() -> None:
    if not shutil.which("bwrap"):
        install("bubblewrap")


def need_mmdebstrap() -> None:
    if not shutil.which("mmdebstrap") or not DEBIAN_KEYRING.exists():
        install("mmdebstrap", "debian-archive-keyring")
