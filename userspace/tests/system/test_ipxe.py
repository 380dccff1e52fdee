# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A second witness: iPXE's own drivers fetch a file over IPoIB from a guest with the stock drivers."""

import contextlib
import dataclasses
import json
import random
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import RESULTS
from ridgelab import kernels, options
from ridgelab.boot_kit import BootKit
from ridgelab.guest import Guest, card_socket
from ridgelab.model import Model

pytestmark = pytest.mark.soak

# The rules from whose strict form iPXE departs. Documentation/model.md must name it beside each.
LAPSES = {"connectx2": {2, 9, 12, 31}, "connectx3": {2, 9, 12, 31},
          "arbel": {5, 9, 12, 37, 38}, "sinai": {5, 9, 12, 37, 38}}
FOLDER = RESULTS / "ipxe"
FILE = random.Random(1).randbytes(1_000_000)
SCRIPT = """#!ipxe
ifopen net0 || goto end
iflinkwait --timeout 40000 net0 || goto end
set net0/ip 192.0.2.9
set net0/netmask 255.255.255.0
imgfetch --timeout 40000 http://192.0.2.1:8000/file || goto end
echo FETCHED
:end
ifstat ||
ifclose ||
echo FINISHED
shell
"""


def wait_for(text, log, has_failed):
    deadline = time.monotonic() + 200
    while text not in log.read_text(errors="replace"):
        assert not has_failed() and time.monotonic() < deadline, log.read_text(errors="replace")
        time.sleep(0.2)


@pytest.fixture(scope="module")
def subnet():
    """Guest 0 serves the file. The cards of guest 1 wait for iPXE."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    (FOLDER / "file").write_bytes(FILE)
    (FOLDER / "script").write_text(SCRIPT)
    server = options.parse([*f"run --driver stock --provider stock --share {FOLDER}".split(),
                            *(f"--card={card}" for card in LAPSES),
                            "--", "sh", "-c", "busybox httpd -p 8000 && echo serving && sleep 9999"])
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        model = Model(dataclasses.replace(server, guests=2), Path(scratch), FOLDER)
        running.callback(model.stop)
        model.wait_until_ready()
        guest = Guest(0, server, BootKit(kernels.find(server.kernel)), Path(scratch), FOLDER)
        running.callback(guest.stop)
        wait_for("serving", guest.mailbox / "stdout", guest.breakdown)
        yield model, Path(scratch)


def run_ipxe(socket, memory, log):
    card = {"driver": "vfio-user-pci", "bus": "port0", "x-msg-timeout": 600_000,
            "socket": {"type": "unix", "path": str(socket)}}
    command = f"""qemu-system-x86_64 -accel tcg -cpu max -m 128M -nodefaults -nic none -display none
        -machine q35,memory-backend=ram,sata=off,graphics=off -serial stdio -no-reboot
        -object memory-backend-file,id=ram,size=128M,share=on,mem-path={memory}
        -kernel /usr/lib/ipxe/ipxe.lkrn
        -device pcie-root-port,id=port0,chassis=1,addr=10,hotplug=off""".split()
    with log.open("wb") as output, subprocess.Popen(
            [*command, "-device", json.dumps(card), "-initrd", FOLDER / "script"],
            stdin=subprocess.DEVNULL, stdout=output, stderr=output) as qemu:
        try:
            wait_for("FINISHED", log, lambda: qemu.poll() is not None)
        finally:
            qemu.kill()
    return log.read_text(errors="replace")


@pytest.mark.parametrize("card", LAPSES)
def test_ipxe_fetches_a_file(subnet, card, tmp_path):
    model, scratch = subnet
    place = list(LAPSES).index(card)
    memory = tmp_path / "memory"
    console = run_ipxe(card_socket(scratch, 1, place), memory, FOLDER / f"{card}.log")
    assert "FETCHED" in console, console
    # Debian's iPXE has no command for a checksum, so every byte is compared in its memory.
    is_intact = FILE in memory.read_bytes()
    assert is_intact

    log = "\n".join(line for line in model.log.read_text().splitlines()
                    if f" card {len(LAPSES) + place} " in line)
    assert "BROKEN RULE" not in log, log
    assert set(map(int, re.findall(r"^lapse from rule (\d+)", log, re.M))) == LAPSES[card]
