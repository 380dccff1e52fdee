# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Takes GUIDs, MACs, serial numbers and keys out of a report, which is meant to be posted in public."""

import re

from .conversation import MESSAGE

MASK = "(masked)"

# Other mailboxes hold keys or addresses at places that differ by chip, so they go whole.
HARMLESS_MAILBOXES = {"QUERY_FW", "QUERY_DEV_CAP", "QUERY_ADAPTER", "QUERY_DDR", "QUERY_FUNC", "QUERY_PORT",
                      "QUERY_HCA", "INIT_HCA"}
PORT_MAC = slice(2 * 0x12, 2 * 0x18)  # in the hex digits of QUERY_PORT's answer

# Each match is replaced, except for its group.
SECRETS = [re.compile(pattern, re.I) for pattern in (
    r"(GID\[ *\d+\]:\s*).*",
    r"(serial[ _]number:? *).*",
    r"(_MPT\.\d+ subject=)\w+",  # a region's index is most of its key
    r"(\b(?:[lrqmp]_?)?key[ =:]+)(?:0x)?[0-9a-f]+\b",
    r"()\b[0-9a-f]{4}(?::[0-9a-f]{4}){3,}\b",
    r"()\b[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,}\b",
    r"()\b(?:0x)?(?!0*ffff|0{6})[0-9a-f]{16}\b",  # not a kernel address, a mask or a small number
    r"(\b(?:en|ib|roce)x)[0-9a-f]{12,}\b")]  # udev can name a device after its MAC or GUID


def mailbox(command: str, digits: str) -> str:
    if command == "QUERY_PORT":
        return digits[:PORT_MAC.start] + "0" * len(digits[PORT_MAC]) + digits[PORT_MAC.stop:]
    return digits if command in HARMLESS_MAILBOXES or not digits else MASK


def line(text: str) -> str:
    digits = ""
    if found := MESSAGE.search(text):
        text, digits = text[:found.start("bytes")], mailbox(found["command"], found["bytes"])
    for secret in SECRETS:
        text = secret.sub(rf"\1{MASK}", text)
    return text + digits


def text(whole: str) -> str:
    return "\n".join(map(line, whole.split("\n")))
