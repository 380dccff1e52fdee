# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ridgectl on a fake machine. `make test-install` runs it on a real kernel."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from fake_host import FIRST, RELEASE, SECOND
from fake_usage import MLX4, MTHCA, RIDGE, reboot, serving, troubles
from ridgectl import cards, products
from ridgectl.host import Ran
from ridgectl.main import main, make_parser
from ridgectl.outcome import Exit

SOURCE = Path(cards.__file__).parent


def test_reads_every_row_of_the_modules_list():
    assert len(products.PRODUCTS) == products.list_file().read_text().count(", ChipKind::")
    assert products.PRODUCTS["15b3", "1007"] == products.Product("ConnectX-3 Pro", True)
    assert products.PRODUCTS["1867", "5a44"] == products.Product("InfiniHost", False)


def test_status_describes_a_card_and_changes_nothing(host, ridgectl, capsys):
    host.add_card()
    host.root_user = False
    before = host.snapshot()
    answer = ridgectl("status", "01:00.0", "--check")
    assert answer["cards"][0].items() >= {
        "chip": "ConnectX-3", "ridge_would_take": True, "firmware": "2.42.5000", "pcie_link": "8.0 GT/s x8",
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
    ("flash-recovery", "mstflint", {"product": "01f6"}, None),
    ("memlock", "limits.d", {}, lambda host: host.put("proc/self/limits", "Max locked memory  8192  8192")),
    ("module-missing", "g++-14 is missing", {}, lambda host: setattr(host, "is_built", False)),
    ("module-missing", "dkms", {}, lambda host: (host.root / "lib/modules/ib_ridge.ko").unlink()),
    ("provider-mismatch", "has 56.2", {}, lambda host: setattr(host, "rdma_core", "56.2")),
    ("secure-boot", "mokutil --import", {}, secure_boot),
    ("narrow-pcie", "4 of", {}, lambda host: host.put(host.devices / FIRST / "current_link_width", 4)),
    ("slow-pcie", "2.5 GT/s, and the card can do 8", {},
     lambda host: host.put(host.devices / FIRST / "current_link_speed", "2.5 GT/s PCIe")),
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


@pytest.mark.parametrize("words, overrules", [
    *((f"ridge.disable{value}", True) for value in ("", "=1", "=y", "=Y", "=yes", "=on", "=true", '="1"')),
    *((f"ridge.disable={value}", False) for value in ("0", "n", "No", "off", "false", "1 ridge.disable=0")),
    ("modprobe.blacklist=ib_ridge", True), ("modprobe.blacklist=nouveau,ib-ridge", True),
    ("module_blacklist=ib_ridge", True), ("rd.driver.blacklist=ib_ridge", True),
    ("modprobe.blacklist=bridge,ib_ridge_kunit", False), ("bridge.disable=1", False)])
def test_the_kernel_command_line_overrules(host, ridgectl, words, overrules):
    host.add_card()
    ridgectl("enable")
    host.put("proc/cmdline", f"ro {words} quiet")
    reboot(host, ridgectl)
    assert serving(ridgectl) == [MLX4 if overrules else RIDGE]
    assert ("switched-off" in troubles(ridgectl)) == overrules


def test_a_blacklist_in_modprobe_d_overrules(host, ridgectl):
    host.add_card()
    ridgectl("enable")
    host.is_blacklisted = True
    reboot(host, ridgectl)
    assert serving(ridgectl) == [MLX4] and "modprobe.d" in troubles(ridgectl)["switched-off"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_card_that_is_probed_again_goes_to_ridge_only_if_chosen(host, ridgectl, by_hand):
    host.add_card()
    host.add_card(SECOND)
    if by_hand:
        host.insert("ib_ridge")
    ridgectl("enable", FIRST)
    for address in (FIRST, SECOND):
        host.probe_again(address)
    assert serving(ridgectl) == [RIDGE, MLX4]


def test_a_card_that_was_disabled_stays_so_under_a_module_loaded_by_hand(host, ridgectl):
    host.add_card(bound=False)
    host.add_card(SECOND, bound=False)
    host.insert("ib_ridge")
    ridgectl("disable", SECOND)
    host.probe_again(SECOND)
    assert serving(ridgectl) == [RIDGE, MLX4]


def test_a_root_file_system_behind_the_card_keeps_it(host, ridgectl):
    host.add_card()
    ridgectl("enable")
    host.qps = [{"type": "RC", "comm": "ib_srp"}]
    reboot(host, ridgectl, initramfs=True, expect=Exit.IN_USE)
    assert serving(ridgectl) == [MLX4]


@pytest.mark.parametrize("card", [{"product": "01f6"}, {"product": "1015"}])
def test_an_unsuitable_card_is_never_bound(host, ridgectl, card):
    host.add_card(**card)
    ridgectl("enable", expect=Exit.NO_CARD)
    ridgectl("enable", FIRST, "--force", expect=Exit.NO_CARD)
    host.add_card(SECOND)
    assert [card["address"] for card in ridgectl("enable")["cards"]] == [SECOND]
    assert ("ib_ridge", FIRST) not in host.probes


@pytest.mark.parametrize("bound", [True, False])
def test_force_ib_changes_only_a_card_that_was_named(host, ridgectl, bound):
    host.add_card(ethernet=(1,))
    host.add_card(SECOND, ethernet=(2,), bound=bound)
    host.module_options = "force_ib=1"
    assert "Name the card" in ridgectl("enable", expect=Exit.NO_CARD)["errors"][0]
    ridgectl("enable", FIRST)
    ridgectl("disable", "--once")
    ridgectl("enable")
    assert host.driver_of() == "ib_ridge" and ("ib_ridge", SECOND) not in host.probes


@pytest.mark.parametrize("options, forces", [
    ("force_ib", True), ("force-ib=Y msi_x=0", True), ("force_ib=on", True), ("force_ib=true", True),
    ("force_ib=0", False), ("force_ib=1 force_ib=off", False), ("msi_x=1", False)])
def test_force_ib_is_read_as_the_kernel_reads_it(host, ridgectl, options, forces):
    host.add_card(ethernet=(1,))
    host.module_options = options
    errors = ridgectl("enable", expect=Exit.NO_CARD if forces else Exit.OK)["errors"]
    assert ["force_ib" in error for error in errors] == [True] * forces


OWNERS_SETTINGS = {"mlx4_port1_mtu": "2048", "mlx4_port2": "ib"}


@pytest.mark.parametrize("fails", [True, False])
def test_the_owners_port_settings_return_with_the_stock_driver(host, ridgectl, fails):
    host.add_card()
    for name, value in OWNERS_SETTINGS.items():
        host.put(host.devices / FIRST / name, value)
    before = host.snapshot("sys/bus")
    host.refusing = {("ib_ridge", FIRST)} if fails else set()
    ridgectl("enable", expect=Exit.FAILED if fails else Exit.OK)
    ridgectl("disable")
    assert host.snapshot("sys/bus") == before


def test_a_port_setting_that_is_lost_is_named(host, ridgectl):
    host.add_card()
    host.put(host.devices / FIRST / "mlx4_port2", "ib")
    host.refusing = {("ib_ridge", FIRST), ("mlx4_port2", "ib")}
    assert f"mlx4_port2 of {FIRST} was 'ib'" in ridgectl("enable", expect=Exit.FAILED)["errors"][0]


def test_the_boot_after_an_unfinished_one_is_on_stock(host, ridgectl):
    host.add_card()
    ridgectl("enable")
    for finishes, driver in ((True, RIDGE), (False, RIDGE), (False, MLX4), (True, MLX4), (True, RIDGE)):
        host.power_cycle()
        ridgectl("boot", "--guarded", expect=Exit.OK if driver == RIDGE else Exit.FAILED)
        assert serving(ridgectl) == [driver]
        assert ("did not finish" in troubles(ridgectl).get("fell-back", "")) == (driver == MLX4)
        if finishes:
            (mark,) = re.findall("ExecStart=rm -f /(.*)", (SOURCE / "ridge-booted.service").read_text())
            (host.root / mark).unlink()


def test_settings_for_the_stock_driver_are_named(host, capsys):
    host.add_card()
    host.stock_plan = "insmod /a/ib_core.ko netns_mode=0\ninsmod /a/mlx4_core.ko.xz log_num_mac=4 msi_x=0 "
    host.module_options = "msi_x=0"
    host.put("etc/udev/rules.d/70-ib.rules", 'SUBSYSTEM=="net", DRIVERS=="mlx4_core", NAME="storage"')
    host.put("etc/udev/rules.d/71-old.rules", '# DRIVERS=="mlx4_core"\nDRIVERS=="?*", KERNEL=="mlx4_0"')
    assert main(["enable"], host) == Exit.OK
    assert re.findall("under Ridge, (.*) has no effect", capsys.readouterr().err) == [
        "the option mlx4_core log_num_mac=4", "the driver's name in /etc/udev/rules.d/70-ib.rules"]


def test_only_root_can_hold_the_lock(host, ridgectl):
    ridgectl("refresh")
    assert (host.runtime / "lock").stat().st_mode & 0o077 == 0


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
    host.open_node()
    ridgectl("forget")
    assert host.snapshot("etc", "run/ridge") == before
    assert serving(ridgectl) == [("ib_ridge", "stock"), MTHCA] and host.override_of() == "(null)"


def test_removal_keeps_the_list_for_a_later_install(host, ridgectl):
    host.add_card()
    before = host.snapshot("etc/libibverbs.d")
    ridgectl("enable")
    ridgectl("forget", "--keep-list")
    assert host.snapshot("etc/libibverbs.d") == before and serving(ridgectl) == [MLX4]
    reboot(host, ridgectl)
    assert host.driver_of() == "ib_ridge"


def test_a_provider_under_a_path_with_a_space_is_not_offered(host, ridgectl):
    host.add_card()
    host.home = host.home.rename(host.home.with_name("my ridge"))
    before = host.snapshot("etc/libibverbs.d")
    ridgectl("enable")
    assert host.snapshot("etc/libibverbs.d") == before and "provider-path" in troubles(ridgectl)


def test_status_says_why_a_build_failed(host, ridgectl):
    host.add_card()
    host.is_built = False
    for release in (RELEASE, "7.0", "6.2-removed"):
        host.put(f"var/lib/dkms/ridge/0.1.0/failed-{release}.log", f"CC\na.c:1: error: in {release}\n***")
    for release in (RELEASE, "7.0"):
        (host.root / f"lib/modules/{release}/kernel").mkdir(parents=True)
    found = troubles(ridgectl)
    assert f"error: in {RELEASE}" in found["module-missing"] and "error: in 7.0" in found["build-failed"]
    assert "removed" not in str(ridgectl("status"))


def test_status_shows_what_happened_to_the_card(host, ridgectl, capsys):
    host.add_card()
    ridgectl("enable")
    ridgectl("status", "--check")
    host.counts |= {"error": 2, "recover": 2}
    host.reporters = {"fw_fatal": {"fault": "catastrophic error", "detail": "parity"},
                      "hardware": {"overheated_celsius": 105, "port2_cable": "the cable is bad"}}
    found = troubles(ridgectl)
    assert list(found) == ["overheated", "bad-cable"] and "105 degrees" in found["overheated"]
    assert "the cable is bad, on port 2" in found["bad-cable"]
    main([], host)
    assert "2, 2 recovered; the last was catastrophic error: parity" in capsys.readouterr().out

    host.root_user = False
    host.counts |= {"error": 3, "state": "error"}
    assert list(troubles(ridgectl)) == ["card-failed"]
    main([], host)
    assert re.search("3, 2 recovered\n.*only root", capsys.readouterr().out)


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
