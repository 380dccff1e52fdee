# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Cards that fail, go away or sleep under their consumers, and races on cards that do not."""

import re
import shutil
import subprocess
import time

import pytest

from googletest import Choice, assert_passed
from harness import RESULTS, Session, lab
from mutants import build_mutant
from ridgelab.guest import KERNEL_REPORT

# The first card runs the subnet manager and ib0, and is left in peace.
PATIENTS = {"mlx4_1": "connectx3", "mthca0": "sinai", "mthca1": "tavor"}
CARDS = " ".join(f"--card {card}" for card in ["connectx3", *PATIENTS.values()])
MACHINE = f"{CARDS} --kernel debug --cpus 2 --memory 2G --kernel-arg ib_core.netns_mode=0 --timeout 3000"
WARD = f"{MACHINE} --can-sleep --module-arg command_timeout_ms=8000 --module-arg health_poll_ms=1000"
TOOLS = ". /ridge/userspace/tests/system/recovery.bash"
PROGRAM = "ridge-recovery-test"


def on_each_patient(options):
    return f"{TOOLS}; on_each {options} {' '.join(PATIENTS)}"


QUICK = Session("recovery-quick", WARD, {
    "cases": on_each_patient("--with=quick"),
    "insight": f"{TOOLS}; look_inside mlx4_1",
})

ROUNDS = 50
STILL_WORK = on_each_patient("--gtest_filter=Device.CarriesTraffic")
THOROUGH = Session("recovery", WARD, {
    "faults": on_each_patient("--with=restart"),
    # One card at a time: a card that is unbound gives up its name, and another may take it.
    "cases": f"{TOOLS}; for device in {' '.join(PATIENTS)}; do on_each --without=restart $device; done",
    "sleep": f"{TOOLS}; sleep_and_wake {' '.join(PATIENTS)}; {STILL_WORK}",
    "mads": f"{TOOLS}; for device in {' '.join(PATIENTS)}; do unbind_under_opensm $device; done",
}, soak=True)
RECIPE = Session("opensm-recipe", MACHINE, {
    "recipe": f"{STILL_WORK}; restart_opensm_under_traffic {ROUNDS} {' '.join(PATIENTS)}",
    "after": STILL_WORK,
}, soak=True)
# An unbound card's interface does not come back up, so this takes only the cases in which it stays bound.
ROCE_CASES = Choice(PROGRAM, "restart,quick", card="connectx3-pro,eth-only")
ROCE = Session(
    "recovery-roce",
    WARD.replace(CARDS, "--card connectx2,eth-only --card connectx3-pro,eth-only --one-thread"), {
        "cases": f"""
            ip address add 192.0.2.1/24 dev eth0; ethtool -G eth2 rx 64 tx 64; ip link set eth2 up
            modprobe ridge_consumer; RIDGE_TEST_DEVICE=mlx4_1 {ROCE_CASES.command} || true"""}, soak=True)


def patient_log(boot, step, device):
    assert boot.outcome
    log = boot.folder / f"{step}.0.log"
    sections = re.split(r"^=== (\w+)\n", log.read_text(errors="replace") if log.exists() else "", flags=re.M)
    return dict(zip(sections[1::2], sections[2::2])).get(device, boot.outcome.stderr)


@pytest.mark.parametrize("boot, step, name, device", [
    boot.param(step, name, device) for device, card in PATIENTS.items() for boot, step, choice in (
        (QUICK, "cases", Choice(PROGRAM, "quick", card=card)),
        (THOROUGH, "faults", Choice(PROGRAM, "restart", card=card)),
        (THOROUGH, "cases", Choice(PROGRAM, without=["restart"], card=card)))
    for name in choice.names])
def test_case(boot, step, name, device):
    assert_passed(patient_log(boot, step, device), name)


@pytest.mark.parametrize("boot, name", map(ROCE.param, ROCE_CASES.names))
def test_case_over_roce(boot, name):
    assert_passed(boot.output("cases"), name)


@pytest.mark.parametrize("boot", [QUICK.param()])
def test_the_usual_tools_see_inside(boot):
    seen = boot.output("insight")
    assert re.search(r"driver ib_ridge\n(.*\n)+ +fw 2\.\d+\.\d+", seen)
    assert re.search(r"ridge_command: 0000:02:00.0 MAD_IFC.3 .* 01010101[0-9a-f]{504}$", seen, re.M)
    assert re.search(r"ridge_answer: 0000:02:00.0 MAD_IFC.3 .*\(\w+\) 01010181", seen)
    assert re.search(r"ridge_event: 0000:02:00.0 type=0xa ", seen)


@pytest.mark.parametrize("boot", [THOROUGH.param()])
def test_the_devices_come_back_after_a_sleep(boot):
    output = boot.output("sleep")
    assert output.count("[       OK ] Device.CarriesTraffic") == len(PATIENTS)
    assert re.findall(r"^resets (\d+), of them unclean (\d+)$", output, re.M) == [("1", "0")] * len(PATIENTS)


@pytest.mark.parametrize("boot", [THOROUGH.param()])
def test_unbinding_under_opensm(boot):
    states = re.findall(r"^unbound: (.*)$", boot.output("mads"), re.M)
    assert states == ["bus_master=0 phase=0"] * len(PATIENTS)


@pytest.mark.parametrize("boot", [RECIPE.param()])
def test_ipoib_loses_no_request_while_opensm_comes_and_goes(boot):
    output = boot.output("recipe")
    cycles = [int(count) for count in re.findall(r"^cycles (\d+)$", output, re.M)]
    # One for each link set down, and more for the P_Key changes.
    assert len(cycles) == len(PATIENTS) and min(cycles) > ROUNDS, output
    assert "not completed" not in output and "drain timing out" not in output
    assert boot.output("after").count("[       OK ] Device.CarriesTraffic") == len(PATIENTS)


@pytest.mark.parametrize("boot", [QUICK.param(), THOROUGH.param(), RECIPE.param(), ROCE.param()])
def test_no_broken_rule_or_kernel_report(boot):
    boot.assert_clean()


@pytest.mark.soak
def test_shutdown_stops_dma_under_stopped_processes():
    """A halted guest never ends, so the host asks the model and then ends the lab."""
    folder = RESULTS / "shutdown"
    shutil.rmtree(folder, ignore_errors=True)
    script = f"{TOOLS}; hold_stopped mlx4_0 mthca0 mthca1; echo held; busybox halt -f"
    cards = [word for card in PATIENTS.values() for word in ("--card", card)]
    command = ["scripts/lab", "run", "--build", "none", *cards, "--kernel", "debug", "--cpus", "2",
               "--artifacts", folder, "--", "bash", "-ec", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
        try:
            assert running.stdout.readline() == "held\n"
            while "System halted" not in (console := (folder / "console-0.log").read_text()):
                assert running.poll() is None, console
                time.sleep(1)
            states = [subprocess.check_output(["scripts/lab-fault", folder, "state", "bus_master", "phase",
                                               f"card={card}"], text=True) for card in range(len(PATIENTS))]
        finally:
            running.terminate()
    assert [state.split() for state in states] == [["bus_master=0", "phase=0"]] * len(PATIENTS)
    assert not KERNEL_REPORT.search(console) and "stopping the card" not in console, console


# What is cut out of the module.
MUTANTS = {"no_wait": ("core/events/router.cpp", r"(?s)asynchronous->drain\(\);.*?completions->drain\(\);"),
           "no_token_check": ("core/command/engine.cpp", "slot.token == token && ")}


@pytest.mark.soak
def test_the_tests_fail_without_the_wait_before_free_and_without_the_token_check():
    folder = RESULTS / "recovery-mutants"
    for name, (file, cut) in MUTANTS.items():
        build_mutant(folder / name, file, cut, "", "debug")
    outcome = lab("run", "--card", "sinai", "--driver", "none", "--kernel", "debug", "--cpus", 2,
                  "--share", folder, "--artifacts", folder, "--",
                  "bash", "-c", f"{TOOLS}; try_mutants {' '.join(MUTANTS)}")
    assert outcome.stdout.splitlines() == [
        "ridge: last_events passed", "ridge: stale_tokens passed",
        "no_wait: last_events failed", "no_wait: stale_tokens passed",
        "no_token_check: last_events passed", "no_token_check: stale_tokens failed"], outcome.stderr
