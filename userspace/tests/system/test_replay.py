# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`--card from=REPORT`: a report from one guest makes the next guest's cards the same."""

import json
import re

import pytest

from harness import lab
from ridgelab import report
from ridgelab.common import LabError

CARD = {
    "address": "0000:01:00.0", "driver": "mlx4_core", "firmware": "2.30.8000", "board": "A,B=C",
    "answers": [],
    "pci": {"vendor": 0x15b3, "device": 0x1003, "subsystem_vendor": 0x103c, "subsystem_device": 80,
            "revision": 1, "class": 0x28000},
    "ports": [{"number": 1, "link_layer": "InfiniBand", "physical_state": "LinkUp",
               "rate": "40 Gb/sec (4X QDR)",
               "limits": {"max_mtu": 5, "gid_tbl_len": 32, "pkey_tbl_len": 128}},
              {"number": 2, "link_layer": "Ethernet", "physical_state": "LinkUp",
               "rate": "10 Gb/sec (1X QDR)", "limits": {}}],
    "limits": {"max_qp": 131000, "max_qp_wr": 16351, "max_cqe": 4194303, "max_srq": 960, "max_pd": 32764},
}
# Cards that differ from the model's own in all that a report carries.
ODD_CARDS = ("connectx3-pro,qdr,ports=1,minor=40,subminor=7000,revision=1,subsystem_device=80,gids=16,"
             f"log_reserved_cqs=8,log_max_qp_size=13,ack_delay=14,board={b'HP_0280210019'.hex()}",
             "sinai,sdr,device=24204,minor=1,pkeys=16,log_reserved_qps=9,log_max_cq_size=16")


def write_report(path, cards, line_end="\n", signature=""):
    text = f"==== Cards\ntext\n==== Data\n{json.dumps({'format': 1, 'cards': cards}, indent=1)}\n{signature}"
    path.write_bytes(text.replace("\n", line_end).encode())
    return path


def test_a_stock_report_becomes_variants_and_settings(tmp_path):
    [card] = report.cards_in(write_report(tmp_path / "report", [CARD]))
    assert set(card.split(",")) >= {
        "connectx3", "fw-2.33", "qdr", "sense-eth", "minor=30", "subsystem_vendor=4156", "board=412c423d43",
        "ports=2", "gids=32", "log_max_qp_size=14", "log_max_cq_size=22", "log_reserved_qps=6",
        "log_reserved_srqs=6", "reserved_pds=4"}
    assert "1x" not in card.split(",")


def test_query_hca_keeps_both_its_answers(tmp_path):
    answers = [{"command": "QUERY_HCA", "subject": 0, "mailbox": byte * 512} for byte in ("01", "02")]
    [card] = report.cards_in(write_report(tmp_path / "report", [CARD | {"answers": answers}]))
    assert set(card.split(",")) >= {f"QUERY_HCA.closed={'01' * 512}", f"QUERY_HCA={'02' * 512}"}


def test_a_report_survives_a_mail_program(tmp_path):
    mailed = write_report(tmp_path / "mailed", [CARD], "\r\n", "-- \nSent from my phone\n")
    assert report.cards_in(mailed) == report.cards_in(write_report(tmp_path / "report", [CARD]))


@pytest.mark.parametrize("cards, complaint", [
    ([], "has no card"),
    ([CARD | {"pci": CARD["pci"] | {"device": 0x1017}}], "no card like 1017"),
    ([CARD | {"firmware": "new"}], "damaged"),
    ([CARD | {"answers": [{"command": "QUERY_FW", "mailbox": "xyz"}]}], "damaged"),
    ([{}], "damaged"),
])
def test_a_bad_report_gets_a_clear_error(tmp_path, cards, complaint):
    with pytest.raises(LabError, match=complaint):
        report.cards_in(write_report(tmp_path / "report", cards))


def reported_by(folder, cards, script):
    folder.mkdir()
    script += " --report report; cat /sys/class/infiniband/*/node_guid >guids"
    result = lab("run", "--driver", "stock", "--provider", "stock", "--no-sm", "--share", folder,
                 *(f"--card={card}" for card in cards), "--", "sh", "-ec", script)
    assert result.returncode == 0, result.stdout + result.stderr
    text, guids = (re.sub("[:-]", "", (folder / name).read_text()) for name in ("report", "guids"))
    assert len(guids.split()) == len(ODD_CARDS) and not [guid for guid in guids.split() if guid in text]
    return json.loads((folder / "report").read_text().rpartition("\n==== Data\n")[2])["cards"]


@pytest.mark.soak
@pytest.mark.parametrize("driver, script", [
    ("stock", "ridgectl status"),
    ("ridge", "ridgectl enable --once; opensm --once --log_file /tmp/log; ridgectl selftest"),
], ids=["stock", "ridge"])
def test_a_report_replays_as_the_same_cards(tmp_path, driver, script):
    first = reported_by(tmp_path / "first", ODD_CARDS, script)
    assert [card["firmware"] for card in first] == ["2.40.7000", "1.1.0"]
    assert all(card["limits"] and (card["driver"] == "ib_ridge") == (driver == "ridge") for card in first)
    for card in first:
        asked = {answer["command"] for answer in card["answers"]}
        assert asked >= {"QUERY_FW", "QUERY_DEV_CAP", "QUERY_ADAPTER"} if driver == "ridge" else not asked
    assert reported_by(tmp_path / "second", [f"from={tmp_path}/first/report"], script) == first
