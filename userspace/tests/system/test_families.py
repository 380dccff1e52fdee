# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ConnectX and InfiniHost together: one module, one fabric, and strangers at the other end."""

import itertools
import re

import pytest

from harness import RESULTS, Session, free_cores, lab
from mutants import build_mutant

CARDS = "--card connectx3 --card sinai --card tavor"
DEVICES = ("mlx4_0", "mthca0", "mthca1")
PAIRS = list(itertools.combinations(DEVICES, 2))
COMMANDS = 20_000
COMMAND_LIMITS = (16, 16, 64)

STRESS = {f"stress_{device}": f"ridge-command-stress --device {device} --threads 8 --commands {COMMANDS}"
          for device in DEVICES}
RACING = f"{CARDS} --cpus 2 --hostile 3"
BY_EVENTS = Session("stress-by-events", RACING, STRESS, soak=True)
BY_POLLING = Session("stress-by-polling", f"{RACING} --module-arg poll_commands=1", STRESS, soak=True)

# Guest 0 runs the stock drivers, and guest 1 Ridge.
MIXED = Session("mixed", f"{CARDS} --guests 2 --driver stock,ridge --provider stock,ridge", {
    **{f"{one}_{other}": f"((LAB_GUEST == 0)) || ridge-datacheck --device {one} --peer-device {other}"
       for one, other in PAIRS},
    **{f"strangers_{device}": f"lab-pair 'timeout 120 ridge-datacheck --device {device}'"
       for device in DEVICES},
})

# In a kdump kernel, which this argument makes it think it is in, the stock driver's tables are tiny.
KDUMP = Session("kdump", "--card connectx3 --card connectx2 --driver stock --provider stock --no-strict "
                "--kernel-arg elfcorehdr=0x1000", {
                    "profile": "dmesg | grep -c 'low memory profile'",
                    "ports": "ibv_devinfo | grep -c PORT_ACTIVE"}, soak=True)


def assert_data_checked(output):
    assert all(re.search(rf"^ok +{transport}\b", output, re.M) for transport in ("RC", "UC", "UD")), output


@pytest.mark.parametrize("one, other", PAIRS)
def test_cards_under_one_module_exchange_data(one, other):
    assert_data_checked(MIXED.output(f"{one}_{other}"))


@pytest.mark.parametrize("device", DEVICES)
def test_a_stock_guest_talks_to_a_ridge_guest(device):
    for output in MIXED.outputs(f"strangers_{device}"):
        assert_data_checked(output)


@pytest.mark.parametrize("boot", [MIXED.param()])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()


@pytest.mark.parametrize("boot", [KDUMP.param()])
def test_the_stock_driver_runs_in_a_kdump_kernel(boot):
    assert (boot.output("profile"), boot.output("ports")) == ("2\n", "4\n")
    assert all(counters["lapses"] for counters in boot.counters())


@pytest.mark.parametrize("boot, device", [boot.param(device) for boot in (BY_EVENTS, BY_POLLING)
                                          for device in DEVICES])
def test_racing_commands_each_get_their_own_result(boot, device):
    done = re.search(r"^ok (\d+) commands", boot.output(f"stress_{device}"), re.M)
    assert done and int(done[1]) >= COMMANDS
    counters = boot.counters()[DEVICES.index(device)]
    assert counters["commands"] >= COMMANDS and counters["failed_commands"] == 0
    if boot is BY_EVENTS:
        assert 2 < counters["max_commands_in_flight"] <= COMMAND_LIMITS[DEVICES.index(device)]
    else:
        assert counters["max_commands_in_flight"] == 1


@pytest.mark.soak
def test_the_race_is_caught_without_the_register_lock():
    folder = RESULTS / "no-register-lock"
    build_mutant(folder, "core/command/engine.cpp", r".*register_lock_\.hold\(\);\n", "")
    # opensm's threads may lose the race first.
    script = """
        modprobe -a ib_uverbs ib_umad && insmod ib_ridge.ko && echo racing &&
        opensm --once >/dev/null && timeout 120 ridge-command-stress"""
    with free_cores(2):
        result = lab("run", "--driver", "none", "--card", "sinai", "--cpus", 2, "--hostile", 3,
                     "--timeout", 75, "--share", folder, "--artifacts", folder, "--", "sh", "-c", script)
    assert "racing" in result.stdout, result.stderr
    assert result.returncode == 125 and "BROKEN RULE 3" in result.stderr
