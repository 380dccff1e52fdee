# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A new user's day, on a Debian 13 machine with a disk and systemd. `make test-install` runs it.

scripts/ridgelab/disk.py makes the disk. QEMU loads the machine's own kernel and initramfs in place of a boot
loader, and a reboot ends it and starts another on the same disk.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from ridgelab import options, paths
from ridgelab.guest import Guest
from ridgelab.model import Model

MACHINE = paths.BUILD / "install"
RESULTS = paths.BUILD / "results/install"
SECONDS_FOR_A_BOOT = 7200  # DKMS compiles on an emulated CPU

# Each boot: more for the kernel's command line, and the steps in new_user.bash.
BOOTS = {
    "clean": ([], ["stock_works", "apt_installs_the_packages", "installing_takes_no_card"]),
    "installed": ([], ["installing_takes_no_card", "stock_works", "enable_refuses_a_busy_card",
                       "enable_takes_both", "ridge_works",
                       "an_upgrade_of_rdma_core_brings_the_stock_provider"]),
    "again": ([], ["ridge_has_both_after_a_reboot", "ridge_works", "lose_the_module"]),
    "no-module": ([], ["the_cards_fell_back", "restore_the_module"]),
    "cut-short": (["systemd.mask=ridge-booted.service"], ["ridge_has_both_after_a_reboot"]),
    "cautious": ([], ["the_cards_fell_back", "status_names_the_unfinished_boot"]),
    "switched-off": (["ridge.disable=y"], [
        "the_kernel_switch_holds", "enable_takes_both", "disable_returns_both", "removal_keeps_the_list",
        "purge_leaves_nothing", "stock_works"]),
}


class DiskGuest(Guest):
    def job(self):
        return ""

    def folder_arguments(self):
        return ["-drive", f"file={MACHINE}/disk,format=raw,if=virtio,cache=unsafe",
                "-virtfs", f"local,path={self.options.share},mount_tag=share,security_model=none"]


def boot(name, kernel_args, steps):
    folder = RESULTS / name
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("new_user.bash"), folder)
    (folder / "job").write_text(f". /share/new_user.bash\nrun_steps {' '.join(steps)}\n")
    chosen = options.parse(f"run --card connectx3 --card sinai --share {folder} -- job".split())
    # Emulation is slow enough to trip systemd's time limits.
    chosen.kernel_args = ["root=/dev/vda", "systemd.show_status=error", *kernel_args,
                          "systemd.default_timeout_start_sec=900", "systemd.default_device_timeout_sec=900"]
    kit = SimpleNamespace(image=MACHINE / "vmlinuz", initramfs=MACHINE / "initrd.img")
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
        return model.broken_rules() + guest.kernel_reports()


@pytest.fixture(scope="module")
def findings():
    shutil.rmtree(RESULTS, ignore_errors=True)
    return {name: boot(name, *plan) for name, plan in BOOTS.items()}


@pytest.mark.parametrize("name, step", [(name, step) for name, (_, steps) in BOOTS.items() for step in steps])
def test_step(findings, name, step):
    log = RESULTS / name / f"{step}.log"
    assert log.with_suffix(".passed").exists(), log.read_text() if log.exists() else "it never started"


@pytest.mark.parametrize("name", BOOTS)
def test_no_broken_rule_or_kernel_report(findings, name):
    assert findings[name] == []
