# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The lab's public interface: what it prints, how it exits, and what it refuses."""

import json
import os
import pty
import re
import select
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from harness import lab
from ridgelab import common, guest, options, tree

BARE = ("--driver", "none", "--timeout", "120")


@pytest.mark.parametrize("arguments, complaint", [
    ("run", "give the command after"),
    ("run --card connectx9 -- true", "connectx9"),
    ("run --card connectx3,purple -- true", "purple"),
    ("run --card connectx3,ports=3 -- true", "from 1 to 2"),
    ("run --card from=/no/such/report -- true", "cannot read /no/such/report"),
    ("run --card from=README.md -- true", "ridgectl status --report"),
    ("shell", "needs a terminal"),
    ("shell -- true", "takes no command"),
    ("run --guests 0 -- true", "from 1 to"),
    ("run --guests 3 --driver ridge,stock -- true", "--guests is 3"),
    ("run --guests 3 --topology direct -- true", "two cards at most"),
    ("run --provider none -- true", "one of ridge, stock"),
    ("run --env NOVALUE -- true", "KEY=VALUE"),
    ("run --memory lots -- true", "512M"),
    ("run --share /no/such/folder -- true", "not a folder"),
    ("exec --package no;name -- true", "package's name"),
    ("exec --guests 2 -- true", "unrecognized"),
])
def test_bad_options_get_a_clear_error(arguments, complaint):
    result = lab(*arguments.split())
    assert (result.returncode, result.stdout) == (125, "")
    assert complaint in result.stderr and "Traceback" not in result.stderr


def test_exec_passes_on_status_folder_and_environment(tmp_path):
    script = 'echo "$WORD" >made; ls "$LAB_PROVIDER"-rdmav*.so "$LAB_RDMA_CORE/providers" >&2 && exit 7'
    result = lab("exec", "--share", tmp_path, "--env", "WORD=a b", "--", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (7, "")
    assert (tmp_path / "made").read_text() == "a b\n"


def test_guests_share_files_wait_for_each_other_and_own_standard_output(tmp_path):
    script = """
        echo "$WORD from $(hostname)" >$LAB_GUEST; lab-barrier
        cat $((1 - LAB_GUEST)) >/dev/stdout; echo aside >&2
        sleep 1000 &
        exit $((LAB_GUEST * 9))"""
    result = lab("run", *BARE, "--guests", 2, "--share", tmp_path, "--env", "WORD=it's", "--hostile", 42,
                 "--artifacts", tmp_path / "kept", "--", "sh", "-c", script)
    assert result.returncode == 9, result.stderr
    assert sorted(result.stdout.splitlines()) == ["it's from guest0", "it's from guest1"]
    assert result.stderr.count("aside") == 2
    assert (tmp_path / "kept/seed").read_text() == "42\n"
    named = re.findall(r"\S+\.log", result.stderr)
    assert len(named) == 3 and all(Path(log).exists() for log in named)


def test_a_kernel_report_and_a_broken_rule_each_fail_the_run(tmp_path):
    script = """
        echo 'WARNING: CPU: 0 PID: 1 at planted.c:1' >/dev/kmsg
        card=/sys/bus/pci/devices/0000:01:00.0
        echo 1 >$card/enable
        busybox devmem $(($(head -c 18 $card/resource) + 0x80680)) 8 1"""
    result = lab("run", *BARE, "--artifacts", tmp_path, "--trace", tmp_path / "trace",
                 "--", "sh", "-c", script)
    assert result.returncode == 125
    assert "planted.c" in result.stderr and "BROKEN RULE 3" in result.stderr
    assert [json.loads(line) for line in (tmp_path / "trace").read_text().splitlines()]


@pytest.mark.soak
def test_the_shell_is_interactive_and_gives_the_terminal_back():
    user, terminal = pty.openpty()
    settings = termios.tcgetattr(terminal)

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([user], [], [], 120)[0], seen
            seen += os.read(user, 4096)

    command = ["scripts/lab", "shell", "--build", "none", *BARE]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as shell:
        read_until(b"guest0:")
        os.write(user, b"sh -c 'echo $((6 * 7)) sleeps; exec sleep 1000'\r")
        read_until(b"42 sleeps")
        os.write(user, b"\x03")
        read_until(b"guest0:")
        os.write(user, b"exit 5\r")
        assert shell.wait(60) == 5
    assert termios.tcgetattr(terminal) == settings and os.get_blocking(terminal)


def test_a_set_up_step_is_silent_unless_it_fails(tmp_path, capfd):
    log = tmp_path / "log"
    common.call_quietly(["seq", "1000"], "count", log)
    assert capfd.readouterr() == ("", "") and len(log.read_text().splitlines()) == 1000
    with pytest.raises(common.LabError, match=f"could not count.*{log}"):
        common.call_quietly(["sh", "-c", "seq 100; echo broke >&2; exit 1"], "count", log)
    shown = capfd.readouterr().err.splitlines()
    assert len(shown) == common.LINES_AFTER_FAILURE and shown[-1] == "broke"


def processes_naming(text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process] * (text.encode() in (process / "cmdline").read_bytes())
        except OSError:
            continue
    return found


def test_the_time_limit_ends_the_run_and_every_process(tmp_path):
    # The model's and QEMU's command lines name their sockets, which land in here.
    with tempfile.TemporaryDirectory() as scratch:
        result = lab("run", "--timeout", 2, "--artifacts", tmp_path, "--", "sleep", "1000",
                     env={**os.environ, "TMPDIR": scratch})
        assert result.returncode == 125 and "time limit" in result.stderr
        assert processes_naming(scratch) == [] and os.listdir(scratch) == []


def test_a_card_that_the_driver_does_not_take_fails_the_run(tmp_path):
    result = lab("run", "--card", f"connectx3,device={0x1017}", "--artifacts", tmp_path, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert "ib_ridge did not take" in result.stderr


@pytest.mark.parametrize("line, is_report", [
    ("[  9.1] WARNING: possible circular locking dependency detected", True),
    ("[  9.1] BUG: KASAN: slab-use-after-free in poll+0x10/0x20", True),
    ("[  9.1] kernel BUG at mm/slub.c:553!", True),
    ("[  9.1] UBSAN: shift-out-of-bounds in ring.hpp:9:2", True),
    ("[  9.1] Oops: 0002 [#1] PREEMPT SMP", True),
    ("[  9.1] kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)", True),
    ("[  9.1] DMA-API: ib_ridge 0000:01:00.0: device driver frees DMA memory with wrong function", True),
    ("[  0.4] DMA-API: preallocated 65536 debug entries", False),
    ("[  9.1] ib_ridge: loading out-of-tree module taints kernel.", False),
    ("modprobe: WARNING: Module absent not found in directory /lib/modules", False),
    ("[  9.1] NFSD: Failed to remove expired client state directory", False),
])
def test_what_counts_as_a_kernel_report(line, is_report):
    assert bool(guest.KERNEL_REPORT.search(line)) == is_report


def test_set_up_repeats_only_the_steps_that_did_not_finish(tmp_path):
    unfinished = tree.Tree(tmp_path)
    unfinished.state.mkdir(parents=True)
    for step in ["bootstrap", "rdma-core", *(f"package-{name}" for name in tree.BASE)]:
        (unfinished.state / step).touch()
    titles = [title for title, _ in unfinished.missing_steps(options.Options(packages=["make", "tshark"]))]
    assert titles == ["adding tshark", "adding QEMU", "adding Linux 6.12"]
