# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs in a guest: LINK ADDRESS. The card's stamps on two echoes must lie as far apart as the echoes did."""

import ctypes
import fcntl
import socket
import struct
import sys
import time

from echo_peer import PORT

SIOCSHWTSTAMP, SO_TIMESTAMPING = 0x89b0, 37
RX_HARDWARE, RAW_HARDWARE = 1 << 2, 1 << 6
TX_ON = FILTER_ALL = 1


def stamp_of_echo(own, address):
    """The card's time, and the guest's before and after. It repeats while the link is down."""
    while True:
        before = time.monotonic()
        own.sendto(repr(before).encode(), (address, PORT))
        try:
            while (reply := own.recvmsg(64, 256))[0] != repr(before).encode():
                pass
        except TimeoutError:
            continue
        seconds, nanoseconds = struct.unpack("6q", reply[1][0][2])[4:]
        return seconds + nanoseconds / 1e9, before, time.monotonic()


def main(link, address):
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        config = (ctypes.c_int * 3)(0, TX_ON, FILTER_ALL)
        fcntl.ioctl(own, SIOCSHWTSTAMP, struct.pack("16sP16x", link.encode(), ctypes.addressof(config)))
        own.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPING, RX_HARDWARE | RAW_HARDWARE)
        own.settimeout(2)
        first, first_before, first_after = stamp_of_echo(own, address)
        time.sleep(1)
        second, second_before, second_after = stamp_of_echo(own, address)
    assert 0.95 * (second_before - first_after) < second - first < 1.05 * (second_after - first_before)


if __name__ == "__main__":
    main(*sys.argv[1:])
