# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reports: who can read them, what they hide, and the data that the lab replays."""

import json
import os
from pathlib import Path

import pytest

from fake_host import FIRST
from ridgectl.host import Ran

MAC, GUID, KEY = "0002c9a1b2c3", "0002c90300a1b2c4", "5ec12e75"
PORT = f"{'11' * 0x12}{MAC}{'22' * 8}"
TRACE = "\n".join(f"  ridgectl-7 [000] ..... 1.5: ridge_{kind}: {FIRST} {text}" for kind, text in [
    ("answer", "QUERY_DEV_CAP.0 subject=0x0 immediate=0x0 (ok) 0102030405060708"),
    ("answer", "QUERY_FUNC.0 subject=0x0 immediate=0x0 (bad opcode) 0000"),
    ("answer", f"QUERY_PORT.0 subject=0x2 immediate=0x0 (ok) {PORT}"),
    ("answer", f"MAD_IFC.3 subject=0x1 immediate=0x0 (ok) 0000{GUID}0000"),
    ("answer", f"QUERY_QP.0 subject=0x48 immediate=0x0 (ok) 00{KEY}"),
    ("command", f"SW2HW_MPT.0 subject=0x{KEY[2:]} immediate=0x0 00{KEY}00"),
    ("event", f"type=0x1d object=0x0 00{GUID}")])
PROGRAMS = {"ibv_devinfo": "node_guid:\t0002:c903:00a1:b2c4\nGID[  0]:\tfe80::202:c9ff:fea1:b2c3, RoCE v2",
            "lspci": "Device Serial Number 00-02-c9-03-00-a1-b2-c4\n[SN] Serial number: MT1234X56789"}
SECRETS = ["a1b2c3", "a1b2c4", "a1:b2c4", "a1:b2c3", "a1-b2-c4", "a1:b2:c3", "MT1234X56789", KEY[2:]]


@pytest.fixture(autouse=True)
def card(host):
    host.add_card()
    host.trace = TRACE
    host.answers = {program: Ran(0, text) for program, text in PROGRAMS.items()}
    host.log = [f"{FIRST}: MAC 00:02:c9:a1:b2:c3, GUID 0x{GUID}, rkey 0x{KEY}, renamed to enx{MAC}"]


def data_in(text):
    return json.loads(text.rpartition("\n==== Data\n")[2])


@pytest.mark.parametrize("command", ["status", "selftest"])
@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_a_report(ridgectl, command, exists):
    report = Path("report")
    if exists:
        report.write_text("old")
        report.chmod(0o644)
    ridgectl(command, "--report", "report")
    assert report.stat().st_mode & 0o777 == 0o600 and report.read_text().startswith("====")


def test_a_report_to_a_device_leaves_its_mode_alone(ridgectl):
    reader, writer = os.openpty()
    os.fchmod(writer, 0o620)
    ridgectl("status", "--report", os.ttyname(writer))
    assert os.fstat(writer).st_mode & 0o777 == 0o620 and os.read(reader, 4) == b"===="


def test_the_stock_driver_gives_a_report_without_a_switch(host, ridgectl):
    host.root_user, before = False, host.snapshot()
    (card,) = data_in(Path(ridgectl("status", "--report")["report"]).read_text())["cards"]
    assert card.items() >= {"driver": "mlx4_core", "firmware": "2.42.5000", "limits": {"max_qp": 262076},
                            "answers": []}.items()
    assert card["pci"]["device"] == 0x1003 and card["ports"][0]["limits"] == {"gid_tbl_len": 128}
    assert host.snapshot() == before


@pytest.mark.parametrize("command", ["status", "selftest"])
def test_secrets_are_masked_unless_asked_for(ridgectl, command):
    ridgectl("enable")
    ridgectl(command, "--report", "masked")
    ridgectl(command, "--report", "whole", "--unmasked")
    masked, whole = Path("masked").read_text(), Path("whole").read_text()
    assert [secret for secret in SECRETS if secret in whole] == SECRETS
    assert [secret for secret in SECRETS if secret in masked] == []
    assert "(ok) 0102030405060708" in masked and "MAD_IFC.3 subject=0x1" in masked
    assert data_in(masked)["cards"][0]["answers"] == [
        {"command": "QUERY_DEV_CAP", "modifier": 0, "subject": 0, "mailbox": "0102030405060708"},
        {"command": "QUERY_PORT", "modifier": 0, "subject": 2, "mailbox": PORT.replace(MAC, "0" * 12)}]
    assert data_in(whole)["cards"][0]["answers"][1]["mailbox"] == PORT
