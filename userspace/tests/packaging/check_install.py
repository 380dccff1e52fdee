# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A new user's day, on Debian machines with a disk and systemd. `make test-install` runs it.

scripts/ridgelab/disk.py makes the disks. QEMU loads a machine's own kernel and initramfs in place of a boot
loader, and a reboot ends it and starts another on the same disk.
"""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from ridgelab import options, paths
from ridgelab.guest import Guest
from ridgelab.model import Model

RELEASES = os.environ["RELEASES"].split()
MACHINES = paths.BUILD / "install"
RESULTS = paths.BUILD / "results/install"
SECONDS_FOR_A_BOOT = 3600
CARDS = "--card connectx3 --card sinai --card connectx3,eth-only --foreign-nic"
NETWORK = "the_network_works"
# Where the kernel has UBSAN, it reports two shifts in ib_mthca's QUERY_DEV_LIM.
STOCK_DRIVERS_SHIFT = re.compile(r"UBSAN: shift-out-of-bounds in \S+/hw/mthca/mthca_cmd\.c:")

# Each boot: more for the kernel's command line, and the steps in new_user.bash and only_link.bash.
BOOTS = {
    "clean": ([], ["configure_the_network", NETWORK, "apt_installs_the_packages",
                   "installing_takes_no_card"]),
    "installed": ([], [
        "installing_takes_no_card", "stock_works", "enable_refuses_a_busy_card", "a_bond_counts_as_use",
        "a_silent_gateway_brings_stock_back", "ipoib_comes_back", "enable_takes_all", "ridge_works",
        "an_upgrade_of_rdma_core_brings_the_stock_provider", "retype_the_list"]),
    "again": ([], ["ridge_has_all_after_a_reboot", NETWORK, "ridge_works", "lose_the_module"]),
    "no-module": ([], ["the_cards_fell_back", NETWORK, "restore_the_module", "plant_a_panic"]),
    "panic": (["systemd.wants=panic.service"], []),
    "cautious": (["systemd.wants=panic.service"],
                 ["the_cards_fell_back", NETWORK, "status_names_the_unfinished_boot"]),
    "switched-off": (["ridge.disable=y"], [
        "the_kernel_switch_holds", "enable_takes_all", "disable_returns_all", "removal_keeps_the_list",
        "purge_leaves_nothing", "stock_works", NETWORK]),
}


class DiskGuest(Guest):
    def job(self):
        return ""

    def folder_arguments(self):
        return ["-drive", f"file={self.kit.disk},format=raw,if=virtio,cache=unsafe",
                "-virtfs", f"local,path={self.options.share},mount_tag=share,security_model=none",
                "-virtfs", f"local,path={paths.SOURCE},mount_tag=source,security_model=none,readonly=on"]


def boot(release, name, kernel_args, steps):
    folder, machine = RESULTS / release / name, MACHINES / release
    folder.mkdir(parents=True)
    (folder / "job").write_text(f". {Path(__file__).with_name('new_user.bash')}\n"
                                f"run_steps {' '.join(steps)}\n")
    chosen = options.parse(f"run {CARDS} --share {folder} -- job".split())
    # Emulation is slow enough to trip systemd's time limits.
    chosen.kernel_args = ["root=/dev/vda", "systemd.show_status=error", *kernel_args,
                          "systemd.default_timeout_start_sec=900", "systemd.default_device_timeout_sec=900"]
    kit = SimpleNamespace(image=machine / "vmlinuz", initramfs=machine / "initrd.img", disk=machine / "disk")
    with tempfile.TemporaryDirectory() as scratch:
        model = Model(chosen, Path(scratch), folder)
        try:
            model.wait_until_ready()
            guest = DiskGuest(0, chosen, kit, Path(scratch), folder)
            try:
                guest.qemu.wait(SECONDS_FOR_A_BOOT)
            except subprocess.TimeoutExpired:
                guest.stop()
                return [f"{name} did not reboot in time"]
        finally:
            model.stop()
        reports = [line for line in guest.kernel_reports() if not STOCK_DRIVERS_SHIFT.search(line)]
        return model.broken_rules() + reports


@functools.cache
def findings_of(release):
    shutil.rmtree(RESULTS / release, ignore_errors=True)
    findings = dict.fromkeys(BOOTS, ["it never started"])
    for name, (kernel_args, steps) in BOOTS.items():
        findings[name] = boot(release, name, kernel_args, steps)
        if steps and not (RESULTS / release / name / f"{steps[-1]}.passed").exists():
            break  # each step builds on those before it
    return findings


pytestmark = pytest.mark.parametrize("release", RELEASES)


@pytest.mark.parametrize("name, step", [(name, step) for name, (_, steps) in BOOTS.items() for step in steps])
def test_step(release, name, step):
    findings_of(release)
    log = RESULTS / release / name / f"{step}.log"
    assert log.with_suffix(".passed").exists(), log.read_text() if log.exists() else "it never started"


@pytest.mark.parametrize("name", [name for name in BOOTS if name != "panic"])
def test_no_broken_rule_or_kernel_report(release, name):
    assert findings_of(release)[name] == []


def test_the_planted_panic_ends_its_boot(release):
    (finding,) = findings_of(release)["panic"]
    assert "Kernel panic - not syncing: sysrq triggered crash" in finding
