# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ridgectl on a fake machine. `make test-install` runs it on a real kernel."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from fake_host import FIRST, SECOND, FakeHost
from ridgectl import cards
from ridgectl.host import Ran
from ridgectl.main import main, make_parser
from ridgectl.outcome import Exit

SOURCE = Path(cards.__file__).parent


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return FakeHost(tmp_path / "root")


@pytest.fixture
def ridgectl(host, capsys):
    def run(*arguments, expect=Exit.OK):
        code = main([*arguments, "--json"], host)
        answer = json.loads(capsys.readouterr().out)
        assert code == answer["exit_status"] == expect, answer
        return answer

    return run


def troubles(ridgectl):
    return {trouble["kind"]: f"{trouble['problem']} {trouble['cure']}"
            for trouble in ridgectl("status")["troubles"]}


def serving(ridgectl):
    return [(card["driver"], card["provider"]) for card in ridgectl("status")["cards"]]


def reboot(host, ridgectl, initramfs=False, expect=Exit.OK):
    host.power_cycle()
    if initramfs:
        host.load_stock()
    before = host.snapshot("etc")
    ridgectl("boot", expect=expect)
    assert host.snapshot("etc") == before, "the root may still be read-only"
    host.load_stock()


def open_by_process(host, node="uverbs0"):
    host.put("proc/42/comm", "opensm")
    (host.root / "proc/42/fd").mkdir()
    (host.root / "proc/42/fd/3").symlink_to(f"/dev/infiniband/{node}")


RIDGE, MLX4, MTHCA = ("ib_ridge", "ridge"), ("mlx4_core", "stock"), ("ib_mthca", "stock")


def test_knows_the_same_cards_as_the_module():
    driver = (SOURCE.parents[1] / "drivers/infiniband/hw/ridge/device/driver.cpp").read_text()
    assert set(re.findall(r"\{mellanox, 0x(\w{4}),", driver)) == {*cards.CONNECTX, *cards.INFINIHOST}


def test_status_describes_a_card_and_changes_nothing(host, ridgectl, capsys):
    host.add_card()
    host.root_user = False
    before = host.snapshot()
    answer = ridgectl("status", "01:00.0", "--check")
    assert answer["cards"][0].items() >= {
        "chip": "ConnectX-3", "ridge_would_take": True, "firmware": "2.42.5000", "pcie_link": "5.0 GT/s x8",
        "driver": "mlx4_core", "provider": "stock", "device": "mlx4_0", "enabled_at_boot": False}.items()
    assert [port["state"] for port in answer["cards"][0]["ports"]] == ["ACTIVE", "DOWN"]
    assert main([], host) == Exit.OK
    assert "InfiniBand, ACTIVE, 56 Gb/sec (4X FDR), LID 26" in capsys.readouterr().out
    assert host.snapshot() == before


def secure_boot(host):
    host.put("sys/kernel/security/lockdown", "none [integrity] confidentiality")


@pytest.mark.parametrize("kind, cure, card, spoil", [
    ("no-subnet-manager", "opensm", {"ports": ("INIT", "DOWN")}, None),
    ("no-link", "cable", {"ports": ("DOWN", "DOWN")}, None),
    ("ethernet-port", "LINK_TYPE_P2=IB", {"ethernet": (2,)}, None),
    ("ethernet-port", "force_ib=1", {},
     lambda host: host.put(host.devices / FIRST / "mlx4_port1", "auto (eth)")),
    ("flash-recovery", "mstflint", {"product": "01f6"}, None),
    ("memlock", "limits.d", {}, lambda host: host.put("proc/self/limits", "Max locked memory  8192  8192")),
    ("module-missing", "g++-14 is missing", {}, lambda host: setattr(host, "is_built", False)),
    ("module-missing", "dkms", {}, lambda host: (host.root / "lib/modules/ib_ridge.ko").unlink()),
    ("provider-mismatch", "has 56.2", {}, lambda host: setattr(host, "rdma_core", "56.2")),
    ("secure-boot", "mokutil --import", {}, secure_boot),
    ("narrow-pcie", "4 of", {}, lambda host: host.put(host.devices / FIRST / "current_link_width", 4)),
])
def test_status_explains(host, ridgectl, kind, cure, card, spoil):
    host.add_card(**card)
    if spoil:
        spoil(host)
    found = troubles(ridgectl)
    assert list(found) == [kind] and cure in found[kind]
    ridgectl("status", "--check", expect=Exit.FAILED)


def test_an_enrolled_key_is_no_trouble(host, ridgectl):
    host.add_card()
    secure_boot(host)
    host.put("proc/keys", f"0a1b I------ 1 perm 1f010000 0 0 asymmetri {host.signer}: 4f2a: X509.rsa")
    assert not troubles(ridgectl)


def test_exit_codes(host, ridgectl):
    assert ridgectl("status", expect=Exit.NO_CARD)["cards"] == []
    host.add_card()
    assert FIRST in ridgectl("enable", "mlx4_7", expect=Exit.NO_CARD)["errors"][0]
    for arguments in (["enable", "--forc"], ["selftest", "--peer", "-x"], ["selftest", "--tcp-port", "0"]):
        with pytest.raises(SystemExit, match="2"):
            main(arguments, host)
    host.root_user = False
    ridgectl("enable", expect=Exit.NOT_ROOT)


def test_enable_and_disable_are_idempotent_and_leave_no_trace(host, ridgectl):
    host.add_card()
    host.add_card(SECOND, "6274")
    before = host.snapshot("etc", "sys/bus", "sys/module")
    for command, wanted in (("enable", [RIDGE, RIDGE]), ("disable", [MLX4, MTHCA])):
        assert all(card["changed"] for card in ridgectl(command)["cards"])
        after, probes = host.snapshot("etc"), len(host.probes)
        assert not any(card["changed"] for card in ridgectl(command)["cards"])
        assert (serving(ridgectl), host.snapshot("etc"), len(host.probes)) == (wanted, after, probes)
    assert host.snapshot("etc", "sys/bus", "sys/module") == before


@pytest.mark.parametrize("initramfs", [False, True])
def test_only_the_enabled_card_goes_to_ridge_at_boot(host, ridgectl, initramfs):
    host.add_card()
    host.add_card(SECOND)
    reboot(host, ridgectl, initramfs)
    assert serving(ridgectl) == [MLX4, MLX4]
    ridgectl("enable", "mlx4_1")
    reboot(host, ridgectl, initramfs)
    assert serving(ridgectl) == [MLX4, RIDGE]
    assert ("ib_ridge", FIRST) not in host.probes and host.override_of(FIRST) == "(null)"


def test_once_lasts_until_the_next_boot(host, ridgectl):
    host.add_card()
    ridgectl("enable", "--once")
    assert serving(ridgectl) == [RIDGE]
    reboot(host, ridgectl)
    assert serving(ridgectl) == [MLX4]
    ridgectl("enable")
    ridgectl("disable", "--once")
    assert serving(ridgectl) == [MLX4]
    reboot(host, ridgectl)
    assert serving(ridgectl) == [RIDGE]


@pytest.mark.parametrize("initramfs", [False, True])
@pytest.mark.parametrize("setting, value, reason", [
    ("is_built", False, "not built"), ("load_error", "Key was rejected by service", "mokutil"),
    ("load_error", "Exec format error", "Exec format"),
    ("refusing", {("ib_ridge", FIRST)}, "does not answer")])
def test_a_failure_leaves_the_card_with_stock(host, ridgectl, setting, value, reason, initramfs):
    host.add_card()
    working, before = getattr(host, setting), host.snapshot("etc", "sys/bus", "sys/module")
    code = Exit.FAILED if setting == "refusing" else Exit.NOT_READY
    setattr(host, setting, value)
    assert reason in ridgectl("enable", expect=code)["errors"][0]
    assert host.snapshot("etc", "sys/bus", "sys/module") == before

    setattr(host, setting, working)
    ridgectl("enable")
    setattr(host, setting, value)
    reboot(host, ridgectl, initramfs, expect=code)
    assert serving(ridgectl) == [MLX4] and reason in troubles(ridgectl)["fell-back"]


def test_disable_rolls_back_too(host, ridgectl):
    host.add_card()
    ridgectl("enable")
    host.refusing = {("mlx4_core", FIRST)}
    assert "back on ib_ridge" in ridgectl("disable", expect=Exit.FAILED)["errors"][0]
    assert serving(ridgectl) == [RIDGE]


@pytest.mark.parametrize("number, status, result", [
    (signal.SIGINT, 130, (MLX4, "(null)")), (signal.SIGTERM, 130, (MLX4, "(null)")),
    (signal.SIGHUP, 0, (RIDGE, "ib_ridge"))])
def test_a_signal_never_leaves_the_card_between_drivers(host, capsys, ridgectl, monkeypatch, number, status,
                                                        result):
    host.add_card()
    probe = host.probe

    def interrupted(driver, address):
        if driver == "ib_ridge":
            signal.raise_signal(number)
        return probe(driver, address)

    monkeypatch.setattr(host, "probe", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    assert main(["enable"], host) == status
    signal.signal(signal.SIGINT, previous)
    capsys.readouterr()
    assert (*serving(ridgectl), host.override_of()) == result


def test_the_kernel_command_line_overrules(host, ridgectl):
    host.add_card()
    ridgectl("enable")
    host.put("proc/cmdline", "ro ridge.disable quiet")
    reboot(host, ridgectl)
    assert serving(ridgectl) == [MLX4] and "switched-off" in troubles(ridgectl)


@pytest.mark.parametrize("command, driver", [("enable", "ib_ridge"), ("disable", "mlx4_core")])
@pytest.mark.parametrize("user, occupy", [
    ("opensm (process 42)", open_by_process),
    ("opensm (process 42)", lambda host: open_by_process(host, "umad0")),
    ("ib0", lambda host: host.put(host.devices / FIRST / "net/ib0/flags", "0x1003")),
    ("rdma_cm", lambda host: host.qps.append({"type": "RC", "comm": "rdma_cm"})),
    ("virtual functions", lambda host: host.put(host.devices / FIRST / "virtfn0/x", "")),
])
def test_a_card_in_use_moves_only_by_force(host, ridgectl, command, driver, user, occupy):
    host.add_card()
    if command == "disable":
        ridgectl("enable")
    occupy(host)
    before = host.snapshot("etc", "sys")
    assert user in ridgectl(command, expect=Exit.IN_USE)["errors"][0]
    assert host.snapshot("etc", "sys") == before
    ridgectl(command, "--force")
    assert host.driver_of() == driver


def test_bystanders_do_not_count_as_users(host, ridgectl):
    host.add_card()
    open_by_process(host, "uverbs1")
    host.put(host.devices / FIRST / "net/ib0/flags", "0x1002")
    host.qps = [{"type": "GSI", "comm": "ib_core"}, {"type": "RC", "comm": "ib_ipoib"}]
    ridgectl("enable")


def test_a_root_file_system_behind_the_card_keeps_it(host, ridgectl):
    host.add_card()
    ridgectl("enable")
    host.qps = [{"type": "RC", "comm": "ib_srp"}]
    reboot(host, ridgectl, initramfs=True, expect=Exit.IN_USE)
    assert serving(ridgectl) == [MLX4]


@pytest.mark.parametrize("card", [{"ethernet": (1,)}, {"product": "01f6"}, {"product": "1015"}])
def test_an_unsuitable_card_is_never_bound(host, ridgectl, card):
    host.add_card(**card)
    ridgectl("enable", expect=Exit.NO_CARD)
    ridgectl("enable", FIRST, "--force", expect=Exit.NO_CARD)
    host.add_card(SECOND)
    assert [card["address"] for card in ridgectl("enable")["cards"]] == [SECOND]
    assert ("ib_ridge", FIRST) not in host.probes


def test_force_ib_admits_an_ethernet_port(host, ridgectl):
    host.add_card(ethernet=(1,))
    host.module_options = "force_ib=1"
    ridgectl("enable")
    assert serving(ridgectl) == [RIDGE]


def test_a_card_that_another_driver_holds_is_passed_over(host, ridgectl):
    host.add_card(bound=False)
    (host.devices / FIRST / "driver").symlink_to("../vfio-pci")
    ridgectl("enable", expect=Exit.NO_CARD)
    assert "vfio-pci" in ridgectl("enable", FIRST, expect=Exit.IN_USE)["errors"][0]
    ridgectl("disable")
    assert host.driver_of() == "vfio-pci"


def test_a_card_that_has_gone_can_be_disabled(host, ridgectl):
    host.put("etc/ridge/cards", f"{FIRST}\n{SECOND}")
    ridgectl("disable", "02:00.0")
    assert SECOND not in (host.root / "etc/ridge/cards").read_text()
    ridgectl("disable")
    assert not (host.root / "etc/ridge").exists()


def test_the_provider_is_withdrawn_from_another_rdma_core_until_rebuilt(host, ridgectl):
    host.add_card()
    host.put("etc/libibverbs.d/mlx4.driver", "# mine\ndriver mlx4")
    before = host.snapshot("etc/libibverbs.d")
    ridgectl("enable")
    host.rdma_core = "56.2"
    ridgectl("refresh")
    assert host.snapshot("etc/libibverbs.d") == before and serving(ridgectl) == [("ib_ridge", "stock")]
    host.put(host.home / "rdma-core-56.2/libridge-rdmav34.so", "")
    ridgectl("refresh")
    assert serving(ridgectl) == [RIDGE]


def test_forget_restores_the_system_but_spares_a_busy_card(host, ridgectl):
    host.add_card()
    host.add_card(SECOND, "6274")
    before = host.snapshot("etc", "run/ridge")
    ridgectl("enable")
    open_by_process(host)
    ridgectl("forget")
    assert host.snapshot("etc", "run/ridge") == before
    assert serving(ridgectl) == [("ib_ridge", "stock"), MTHCA] and host.override_of() == "(null)"


@pytest.mark.parametrize("options, wanted", [
    ([], [f"--port {port} --peer-device mlx4_0 --peer-port {port}" for port in (1, 2)]),
    (["--listen", "--port", "2"], ["--port 2 --tcp-port 18600"]),
    (["--peer", "192.0.2.1", "--tcp-port", "7"], ["--port 1 --tcp-port 7 192.0.2.1"])])
def test_selftest_runs_and_reports(host, ridgectl, options, wanted):
    host.add_card(ports=("ACTIVE", "ACTIVE"))
    ridgectl("enable")
    report = Path(ridgectl("selftest", *options)["report"]).read_text()
    assert [" ".join(command[3:]) for command in host.commands if command[0] == "ridge-datacheck"] == wanted
    assert report.startswith("==== Result\npassed") and "ok   RC" in report and "2.42.5000" in report
    assert report.count("QUERY_FW") == len(wanted) + 1


def test_a_failed_selftest_reports_too(host, ridgectl):
    host.add_card(ports=("INIT",))
    host.refusing = {("ib_ridge", FIRST)}
    ridgectl("enable", expect=Exit.FAILED)
    ridgectl("selftest", "--report", "report", expect=Exit.NOT_READY)
    assert all(text in Path("report").read_text() for text in ("FAILED", "opensm", "not answer", "QUERY_FW"))
    host.add_card(SECOND)
    host.datacheck = Ran(1, "FAIL RC")
    assert not ridgectl("selftest", SECOND, "--report", "report", expect=Exit.FAILED)["passed"]
    assert "FAIL RC" in Path("report").read_text()


def complete(line):
    script = ('. "$1"; _ridgectl_cards() { echo 0000:01:00.0; }\n'
              'COMP_WORDBREAKS=: COMP_LINE=$2 COMP_POINT=${#2}; _ridgectl; echo "${COMPREPLY[@]}"')
    command = ["bash", "-c", script, "-", SOURCE / "completion.bash", line]
    return subprocess.check_output(command, text=True).split()


def test_the_man_page_and_the_completion_know_every_option():
    manual = (SOURCE / "ridgectl.8").read_text().replace("\\-", "-")
    commands = make_parser()._subparsers._group_actions[0].choices
    assert set(commands) <= set(complete("ridgectl "))
    for name, parser in commands.items():
        options = set(re.findall(r"--[\w-]+", parser.format_help()))
        assert set(complete(f"ridgectl {name} --")) == options
        assert all(word in manual for word in (name, *options))
    assert complete("ridgectl enable 0000:01:") == ["00.0"]
