# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ib_ridge: whether it is there, why it will not load, and loading it."""

import re

from . import cards
from .cards import RIDGE
from .host import Host, read
from .outcome import Exit, Failure

ENROL_A_KEY = ("Enrol the key that DKMS signs with: `mokutil --import /var/lib/dkms/mok.pub` (on Ubuntu, "
               "/var/lib/shim-signed/mok/MOK.der). Then reboot, and confirm it in the MOK manager.")
REFUSED_SIGNATURE = re.compile("Key was rejected|Required key not available")


def is_loaded(host: Host) -> bool:
    return (host.root / "sys/module" / RIDGE).exists()


def file(host: Host) -> str | None:
    """The module index may still name a file that has gone."""
    found = host.run("modinfo", "-n", RIDGE)
    return found.output if found.status == 0 and (host.root / found.output.lstrip("/")).exists() else None


def how_to_build(host: Host) -> str:
    checker = host.helper("check-kernel")
    checked = host.run(checker, f"/lib/modules/{host.kernel_release()}/build") if checker else None
    if checked and checked.status:
        return f"{checked.output} Then run `dkms autoinstall`, or `make install`."
    return "Install ridge-dkms or run `dkms autoinstall`; without DKMS, run `make install`."


def lacks_trusted_signature(host: Host) -> bool:
    locked_down = re.search(r"\[(integrity|confid)", read(host.root / "sys/kernel/security/lockdown"))
    if not locked_down and read(host.root / "sys/module/module/parameters/sig_enforce") != "Y":
        return False
    signer = host.run("modinfo", "-F", "signer", RIDGE).output
    # Only root sees the kernel's keys.
    return not signer or (host.is_root() and signer not in read(host.root / "proc/keys"))


def forces_infiniband(host: Host) -> bool:
    if is_loaded(host):
        return read(host.root / "sys/module" / RIDGE / "parameters/force_ib") == "Y"
    plan = host.run("modprobe", "--show-depends", RIDGE).output
    return bool(re.search(r"\bforce[_-]ib(=[1yY]|\s|$)", plan))


def load(host: Host) -> None:
    if is_loaded(host):
        return
    if not file(host):
        raise Failure(Exit.NOT_READY,
                      f"the module is not built for Linux {host.kernel_release()}. {how_to_build(host)}")
    # The module takes every card that has no driver, so those are promised to the stock one meanwhile.
    idle = [card for card in cards.find_all(host) if card.is_known and not card.driver and not card.override]
    try:
        for card in idle:
            host.control(card.folder / "driver_override", card.stock_driver)
        loaded = host.run("modprobe", "-a", RIDGE, "ib_uverbs")
    finally:
        for card in idle:
            host.control(card.folder / "driver_override", "")
    if REFUSED_SIGNATURE.search(loaded.output):
        raise Failure(Exit.NOT_READY, f"Secure Boot refuses the module. {ENROL_A_KEY}")
    if not is_loaded(host):
        raise Failure(Exit.NOT_READY, f"the module does not load: {loaded.output}")


def unload_if_idle(host: Host) -> None:
    if is_loaded(host) and all(card.driver != RIDGE for card in cards.find_all(host)):
        host.run("rmmod", RIDGE)
