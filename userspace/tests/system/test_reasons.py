# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The lab gives one plain line for each of a beginner's mistakes, and blames no driver for them."""

import re

import pytest

from harness import Session
from ridgelab import reasons

# What the line must say. ridge-mistake prints the numbers.
REASONS = {
    "key": "QP {sender}: L_Key {wrong_key} names no memory region",
    "bounds": "QP {sender}: L_Key {key} covers 1024 bytes at {buffer}, and .* needs 2048 at {buffer}",
    "region-access": "QP {receiver}: a peer's R_Key {key} lacks IBV_ACCESS_REMOTE_WRITE",
    "qp-access": "QP {receiver}: .* qp_access_flags lack IBV_ACCESS_REMOTE_WRITE",
    "short-receive": "QP {receiver}: a message of 64 bytes does not fit its receive of 8",
    "no-receive": "QP {sender}: a send fails after 2 retries: no receive is posted on QP {receiver}",
    "no-receive-ever": "QP {sender}: a send waits: no receive is posted on QP {receiver}",
    "lid": "QP {sender}: .* no port has LID 77",
    "qp-number": "QP {sender}: no answer from QP {wrong_qp} at LID .* has no such QP",
    "psn": "QP {receiver}: its rq_psn is 5000, and the peer began at PSN 0",
    "not-in-rts": "QP {sender}: a send was posted in RTR, and a QP sends only in RTS",
    "read-depth": r"the driver refuses: QP {sender}: max_dest_rd_atomic 200 is above the limit of \d+",
    "mask": "the driver refuses: QP {sender}: INIT to RTR lacks IBV_QP_MIN_RNR_TIMER",
}
MISTAKES = Session("mistakes", "--explain --no-strict", {
    "mistakes": f"ridge-mistake mlx4_0 none {' '.join(REASONS)}",
    "false_state": "ridge-mistake mlx4_0 false-state",
    "ridgectl": "ridgectl status",
})


def lines_about(boot, mistake):
    printed = re.search(rf"^{mistake} (.*)", boot.output("mistakes"), re.M)[1]
    numbers = dict(pair.split("=") for pair in printed.split())
    about = re.compile(rf"QP ({numbers['sender']}|{numbers['receiver']})\b")
    return list(filter(about.search, boot.outcome.stderr.splitlines())), numbers


@pytest.mark.parametrize("boot, mistake", [MISTAKES.param(mistake) for mistake in REASONS])
def test_a_mistake_gets_one_line(boot, mistake):
    lines, numbers = lines_about(boot, mistake)
    assert len(lines) == 1 and re.match(f"lab: {REASONS[mistake].format(**numbers)}", lines[0]), lines


@pytest.mark.parametrize("boot", [MISTAKES.param()])
def test_a_right_program_gets_none(boot):
    assert lines_about(boot, "none")[0] == []
    assert len(boot.outcome.stderr.splitlines()) <= len(REASONS) + 1  # the false state may be refused


@pytest.mark.parametrize("boot", [MISTAKES.param()])
def test_a_false_current_state_is_only_a_lapse(boot):
    boot.output("false_state")
    assert boot.counters()[0]["lapses"] == 1


@pytest.mark.parametrize("boot", [MISTAKES.param()])
def test_guests_have_ridgectl(boot):
    assert "mlx4_0" in boot.output("ridgectl")


def test_reasons_are_few_and_name_their_guest(tmp_path, capsys):
    log, *consoles = files = [tmp_path / name for name in ("log", "0", "1")]
    for file in files:
        file.touch()
    relay = reasons.Reasons(log, consoles, 2, shows_all=False)
    log.write_text("WHY: [1.0] card 3 (sinai): QP 0x1: same\n" * 5 + "WHY: [1.0] card 0 (sinai): QP 0x2: ha")
    relay.pump()
    assert capsys.readouterr().err == "lab: guest 1: QP 0x1: same\n"

    with log.open("a") as file:
        file.write("lf\n" + "".join(f"WHY: [2.0] card 0 (sinai): QP {n}: flood\n" for n in range(500)))
    relay.pump()
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "lab: guest 0: QP 0x2: half"
    assert len(lines) == reasons.MOST_SHOWN and "more reasons" in lines[-1]
