# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ib_ridge: whether it is there, why it will not load, and loading it."""

import contextlib
import re

from . import VERSION, cards, stock_settings
from .cards import RIDGE
from .host import Host, read
from .outcome import Exit, Failure

ENROL_A_KEY = ("Enrol the key that DKMS signs with: `mokutil --import /var/lib/dkms/mok.pub` (on Ubuntu, "
               "/var/lib/shim-signed/mok/MOK.der). Then reboot, and confirm it in the MOK manager.")
REFUSED_SIGNATURE = re.compile("Key was rejected|Required key not available")
YES = re.compile("[1yt].*|on", re.I)  # as the kernel reads a parameter
PARAMETERS = f"sys/module/{RIDGE}/parameters"


def is_loaded(host: Host) -> bool:
    return (host.root / "sys/module" / RIDGE).exists()


def file(host: Host) -> str | None:
    """The module index may still name a file that has gone."""
    found = host.run("modinfo", "-n", RIDGE)
    return found.output if found.status == 0 and (host.root / found.output.lstrip("/")).exists() else None


def failed_builds(host: Host) -> dict[str, str]:
    """By kernel release, why DKMS's build failed. packaging/dkms-build leaves the logs."""
    found = {}
    for log in sorted(host.root.glob("var/lib/dkms/ridge/*/failed-*.log")):
        release, text = log.stem.removeprefix("failed-"), read(log)
        cause = re.search(r"^.*(cannot be built|error:|No space left|Killed).*", text, re.M | re.I)
        if (host.root / "lib/modules" / release / "kernel").exists():
            first_line = (cause[0] if cause else text.rpartition("\n")[2]).rstrip(".")
            found[release] = f"{first_line}. The log is /{log.relative_to(host.root)}."
    return found


def build_command(release: str) -> str:
    return f"`dkms install ridge/{VERSION} -k {release}`"


def how_to_build(host: Host) -> str:
    release, checker = host.kernel_release(), host.helper("check-kernel")
    if cause := failed_builds(host).get(release):
        return f"Its build failed: {cause} Mend that or upgrade Ridge, then run {build_command(release)}."
    checked = host.run(checker, f"/lib/modules/{release}/build") if checker else None
    if checked and checked.status:
        return f"{checked.output} Then run {build_command(release)}, or `make install`."
    return f"Install ridge-dkms or run {build_command(release)}; without DKMS, run `make install`."


def lacks_trusted_signature(host: Host) -> bool:
    locked_down = re.search(r"\[(integrity|confid)", read(host.root / "sys/kernel/security/lockdown"))
    if not locked_down and read(host.root / "sys/module/module/parameters/sig_enforce") != "Y":
        return False
    signer = host.run("modinfo", "-F", "signer", RIDGE).output
    # Only root sees the kernel's keys.
    return not signer or (host.is_root() and signer not in read(host.root / "proc/keys"))


def forces_infiniband(host: Host) -> bool:
    if is_loaded(host):
        return read(host.root / PARAMETERS / "force_ib") == "Y"
    plan = host.run("modprobe", "--show-depends", RIDGE).output.replace('"', "")
    values = re.findall(r"\sforce[_-]ib(?:=(\S*)|(?!\S))", plan)
    return bool(values and YES.fullmatch(values[-1] or "1"))


def is_blacklisted(host: Host) -> bool:
    plan = host.run("modprobe", "--use-blacklist", "--show-depends", RIDGE)
    return plan.status == 0 and not plan.output


def keep_to_chosen_cards(host: Host) -> None:
    """Otherwise a module that was loaded by hand takes any card that is probed again."""
    with contextlib.suppress(FileNotFoundError):
        host.control(host.root / PARAMETERS / "only_chosen", "1")


def load(host: Host) -> None:
    if is_loaded(host):
        keep_to_chosen_cards(host)
        return
    if not file(host):
        raise Failure(Exit.NOT_READY,
                      f"the module is not built for Linux {host.kernel_release()}. {how_to_build(host)}")
    options = stock_settings.inherited(host)
    if forces_infiniband(host):
        options.pop("port_type_array", None)  # a type that is named would win
    loaded = host.run("modprobe", RIDGE, "only_chosen=1", *map("=".join, options.items()))
    if REFUSED_SIGNATURE.search(loaded.output):
        raise Failure(Exit.NOT_READY, f"Secure Boot refuses the module. {ENROL_A_KEY}")
    if not is_loaded(host):
        raise Failure(Exit.NOT_READY, f"the module does not load: {loaded.output}")
    host.run("modprobe", "ib_uverbs")


def unload_if_idle(host: Host) -> None:
    if is_loaded(host) and all(card.driver != RIDGE for card in cards.find_all(host)):
        host.run("rmmod", RIDGE)
