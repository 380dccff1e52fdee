# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""In a guest: maps each card's registers as mstflint does, and prints the opcode of its last command."""

import glob
import mmap

COMMAND_CONTROL = 0x80698

for device in sorted(glob.glob("/sys/class/infiniband/*")):
    with open(f"{device}/ports/1/lid") as lid:
        lid.read()  # The driver asks the firmware.
    with open(f"{device}/device/resource0", "r+b") as bar:
        dword = memoryview(mmap.mmap(bar.fileno(), 0)).cast("I")[COMMAND_CONTROL // 4]
    print(hex(int.from_bytes(dword.to_bytes(4, "little"), "big") & 0xfff))
