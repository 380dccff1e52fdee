# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where the card's structures hold an address, an object's number or a size. All other bits are compared."""

from typing import NamedTuple


class Place(NamedTuple):
    kind: str
    offset: int
    high: int = 31
    low: int = 0

    @property
    def width(self):
        return 8 if self.high > 31 else 4

    @property
    def mask(self):
        return (2 << self.high) - (1 << self.low)


def number(kind, offset):
    return Place(kind, offset, 23)


def address(offset, high=63, low=0):
    return Place("address", offset, high, low)


def moved(places, by):
    return [place._replace(offset=place.offset + by) for place in places]


QP_NUMBERS = [number("uar", 0x0c), number("qp", 0x10), number("qp", 0x14), number("cq", 0x7c),
              number("cq", 0x9c), number("srq", 0xac)]
MPT = [Place("entry key", 0x08), number("pd", 0x0c), address(0x2c)]
GROUP = [number("qp", offset) for offset in range(0x20, 0x40, 4)]
MAD_DETAILS = [number("qp", 0x100)]

CONNECTX = {
    "QP": moved([*QP_NUMBERS, number("pd", 0x04), Place("xrcd", 0x98, 15), address(0xa0, low=2),
                 address(0xc8, 39, 3)], 8),
    "SW2HW_MPT": MPT,
    "SW2HW_EQ": [address(0x18, 39, 3)],
    "SW2HW_CQ": [number("uar", 0x0c), Place("eq", 0x14, 9), address(0x18, 39, 3), address(0x38, low=3)],
    "MODIFY_CQ": [address(0x18, 39, 3)],
    "SW2HW_SRQ": [number("srq", 0x00), Place("xrcd", 0x04, 15), number("cq", 0x08), address(0x10, 39, 3),
                  number("pd", 0x18), address(0x28, low=2)],
    "WRITE_MGM": GROUP,
    "MAD_IFC": MAD_DETAILS,
}

INFINIHOST_QP = [*QP_NUMBERS, number("pd", 0x64), Place("key", 0x6c), address(0x98, 31, 5)]
INFINIHOST_CQ = [number("uar", 0x0c), Place("eq", 0x10, 7), Place("eq", 0x14, 9), number("pd", 0x18),
                 Place("key", 0x1c), number("cq", 0x30)]
INFINIHOST = {"SW2HW_MPT": MPT, "MODIFY_CQ": [Place("key", 0x1c)], "WRITE_MGM": GROUP, "MAD_IFC": MAD_DETAILS}
TAVOR = {
    **INFINIHOST,
    "QP": moved(INFINIHOST_QP, 8),
    "SW2HW_EQ": [number("uar", 0x0c), number("pd", 0x10), Place("key", 0x1c)],
    "SW2HW_CQ": INFINIHOST_CQ,
    "SW2HW_SRQ": [number("pd", 0x08), Place("key", 0x0c), number("uar", 0x10)],
}
ARBEL = {
    **INFINIHOST,
    "QP": moved([*INFINIHOST_QP, Place("record", 0x84), Place("record", 0xa4)], 8),
    "SW2HW_EQ": [number("pd", 0x18), Place("key", 0x1c)],
    "SW2HW_CQ": [*INFINIHOST_CQ, Place("record", 0x34), Place("record", 0x38)],
    "SW2HW_SRQ": [number("srq", 0x00), Place("key", 0x04), Place("record", 0x08), number("uar", 0x0c),
                  Place("eq", 0x18, 31, 24), number("pd", 0x18)],
}
MAILBOXES = {"connectx": CONNECTX, "arbel": ARBEL, "tavor": TAVOR}

# Segments of a WQE.
DATA = [Place("key", 0x04)]
REMOTE_ADDRESS = [Place("key", 0x08)]
ADDRESS_VECTOR = [number("pd", 0x00)]
DATAGRAM = [*ADDRESS_VECTOR, number("qp", 0x20)]
TAVOR_DATAGRAM = [Place("key", 0x04), address(0x08), number("qp", 0x20)]
BIND = [Place("key", 0x08), Place("key", 0x0c)]
FAST_REGISTER = [Place("key", 0x04), address(0x08, low=6), address(0x10)]
LOCAL_INVALIDATE = [Place("key", 0x08)]

# INIT_HCA places each table. The base's low bits are the table's size, where it has one.
TABLES = {0x30: "QP", 0x40: "EEC", 0x48: "SRQ", 0x50: "CQ", 0x60: "alternate", 0x70: "auxiliary", 0x80: "EQ",
          0x90: "responder", 0xc0: "group", 0xf0: "MPT", 0x100: "MTT", 0x108: "cMPT", 0x130: "UAR scratch",
          0x138: "UAR context"}

# What follows from the tables' sizes, and so may differ when they do.
SIZES = {
    "INIT_HCA": [*(Place("size", offset, 63, 8) for offset in TABLES),
                 *(Place("size", offset, 5) for offset in (0x34, 0x4c, 0x54, 0xd8, 0xf8))],
}

# On ConnectX, how large a buffer's pages are follows from their addresses.
PAGE_SIZES = {"QP": [Place("page size", 0xd0, 29, 24)], "SW2HW_CQ": [Place("page size", 0x18, 29, 24)],
              "MODIFY_CQ": [Place("page size", 0x18, 29, 24)],
              "SW2HW_SRQ": [Place("page size", 0x10, 29, 24)], "SW2HW_MPT": [Place("page size", 0x38, 4)]}
