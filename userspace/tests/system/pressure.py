# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs in a guest: LINK PEER CHECK... Each check presses on a known trap, and then wants frames to pass."""

import contextlib
import os
import socket
import subprocess
import sys
import time

import echo_peer
from frames import TEST_TYPE, End, eventually, noise

IP_OPTIONS = b"\x01" * 40
SO_ZEROCOPY, MSG_ZEROCOPY = 60, 0x4000000


def shell(command):
    subprocess.run(["bash", "-ec", f". /ridge/userspace/tests/system/ethernet.bash; {command}"], check=True)


@contextlib.contextmanager
def flood(sender, receiver, size=60):
    """From another process, which shrugs off a link that is down."""
    frame = (receiver.mac + sender.mac + b"\x88\xb6").ljust(size, b"\0")
    child = os.fork()
    if child == 0:
        raw = sender.open()
        while True:
            with contextlib.suppress(OSError):
                for _ in range(20):
                    raw.send(frame)
            time.sleep(0.01)
    try:
        yield
    finally:
        os.kill(child, 9)
        os.waitpid(child, 0)


def passes(sender, receiver):
    frame = receiver.mac + sender.mac + TEST_TYPE + noise(50)
    with sender.open() as out, receiver.open(int.from_bytes(TEST_TYPE)) as ear:
        ear.settimeout(0.5)

        def arrives():
            with contextlib.suppress(OSError):
                out.send(frame)
                return ear.recv(100) == frame
        eventually(arrives)


def ring_that_fills_during_open(link, peer):
    with flood(peer, link):
        for _ in range(4):
            shell(f"ip link set {link.name} down; ip link set {link.name} up")
            passes(peer, link)


def sends_that_race_with_close(link, peer):
    with flood(link, peer), flood(link, peer, 1500):
        for depth in 128, 64, 128, 64:
            shell(f"ethtool -G {link.name} tx {depth}; "
                  f"ip link set {link.name} down; ip link set {link.name} up")
            passes(link, peer)
    passes(link, peer)


def blueflame_beside_completions(link, peer):
    """The model reports a copy that a completion has stamped. Each generation of queues has new numbers."""
    for depth in 128, 64:
        shell(f"ethtool -G {link.name} tx {depth}; ethtool -C {link.name} tx-frames 1 tx-usecs 0")
        passes(link, peer)
        with link.open() as out:
            for cpu in os.sched_getaffinity(0):
                os.sched_setaffinity(0, [cpu])
                for size in [60, 100] * 100:
                    with contextlib.suppress(OSError):
                        out.send((peer.mac + link.mac + b"\x88\xb6").ljust(size, b"\0"))
        os.sched_setaffinity(0, range(os.cpu_count()))
    passes(link, peer)


def ring_without_memory(link, peer):
    """A socket that nobody reads keeps the buffers from returning, until the ring has none and is silent."""
    with link.open(0x88b6) as hoard:
        hoard.setsockopt(socket.SOL_SOCKET, 33, 1 << 26)  # SO_RCVBUFFORCE
        shell("starve_page_allocations 100")
        before = link.statistic("rx_fifo_errors")
        with flood(peer, link, 1500):
            eventually(lambda: link.statistic("rx_alloc_fail") and link.statistic("rx_fifo_errors") > before)
            received = None
            while received != (received := link.statistic("rx_packets")):
                time.sleep(1)
        shell("starve_page_allocations 0")
        passes(peer, link)


def longest_fragment_list(address):
    """Each piece comes from a page of its own, and the frames have the longest IP header."""
    piece, pages = 160, 170  # as many as a buffer can hold are under two segments
    data = memoryview(noise(4096 * pages))
    pieces = [data[4096 * page:][:piece] for page in range(pages)]
    with socket.create_connection((address, echo_peer.PORT)) as stream, stream.makefile("rb") as echo:
        stream.setsockopt(socket.SOL_SOCKET, SO_ZEROCOPY, 1)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, IP_OPTIONS)
        for _ in range(5):
            assert stream.sendmsg(pieces, [], MSG_ZEROCOPY) == pages * piece
            assert echo.read(pages * piece) == b"".join(pieces)


if __name__ == "__main__":
    if sys.argv[1] == "fragments":
        longest_fragment_list(sys.argv[2])
    for check in sys.argv[3:]:
        ends = End(sys.argv[1]), End(sys.argv[2])
        for end in ends:
            end.socket.close()  # It would take a copy of every frame.
        globals()[check](*ends)
        print(check, "passes", flush=True)
