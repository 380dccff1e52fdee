# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs in a guest: LINK PEER CHECK... Each check sends frames of its own making between two interfaces.

Frames that are not IP all take one receive queue. So a frame has been lost if a later one arrives without it.
"""

import ctypes
import fcntl
import itertools
import os
import random
import select
import socket
import struct
import subprocess
import sys
import time

TEST_TYPE, ALL_TYPES = b"\x88\xb5", 3
SOL_PACKET, ADD_MEMBERSHIP, AUXDATA, VNET_HDR, IGNORE_OUTGOING = 263, 1, 8, 15, 23
MULTICAST, PROMISCUOUS, ALL_MULTICAST, UNICAST = range(4)
CHECKSUM_VALID, HAS_TAG = 0x80, 0x10
SIOCSHWTSTAMP, SO_TIMESTAMPING = 0x89b0, 37
TO_PASS, TO_DROP, TO_ABORT, TO_SHORTEN, TO_REFLECT, TO_REDIRECT = range(6)
PATIENCE = 30

noise = random.Random(1).randbytes
serials = itertools.count()


class End:
    def __init__(self, name):
        self.name, self.index = name, socket.if_nametoindex(name)
        self.socket = self.open(ALL_TYPES)
        self.socket.setsockopt(SOL_PACKET, AUXDATA, 1)
        self.socket.setsockopt(SOL_PACKET, IGNORE_OUTGOING, 1)
        self.socket.setsockopt(socket.SOL_SOCKET, 33, 1 << 22)  # SO_RCVBUFFORCE
        self.mac = self.socket.getsockname()[4]

    def open(self, types=0):
        raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        raw.bind((self.name, types))
        raw.settimeout(PATIENCE)
        return raw

    def joined(self, kind, *macs):
        """For as long as the result is open."""
        member = self.open()
        for mac in macs or [b""]:
            request = struct.pack("iHH8s", self.index, kind, len(mac), mac)
            member.setsockopt(SOL_PACKET, ADD_MEMBERSHIP, request)
        return member

    def statistic(self, name):
        listing = subprocess.check_output(["ethtool", "-S", self.name], text=True)
        return int(listing.partition(f" {name}: ")[2].split()[0])


def carry(sender, receiver, frames, order=TO_PASS):
    """What arrives of them, each with its status and stripped tag."""
    last = receiver.mac + sender.mac + TEST_TYPE + bytes([order]) + b"last %045d" % next(serials)
    for frame in [*frames, last]:
        sender.socket.send(frame)
    arrived = []
    while (message := receiver.socket.recvmsg(1 << 16, 64))[0] != last:
        status, tag = struct.unpack("I12xH2x", message[1][0][2])
        arrived.append((message[0], status, tag))
    return arrived


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came to be"
        time.sleep(0.05)


def sizes(link, peer):
    """Across the limits of padding, both inline segments and BlueFlame, and often enough to wrap a ring."""
    lengths = [*range(14, 130), 255, 256, 257, 1513, 1514]
    for sender, receiver in (link, peer), (peer, link):
        for start in range(0, len(lengths), 25):
            frames = [receiver.mac + sender.mac + TEST_TYPE + noise(size - 14)
                      for size in lengths[start:start + 25]]
            arrived = [frame for frame, _, _ in carry(sender, receiver, frames) if frame[12:14] == TEST_TYPE]
            padded = [[frame.ljust(60, b"\0") for frame in some] for some in (frames, arrived)]
            assert padded[0] == padded[1], (sender.name, start, list(map(len, arrived)))


def filters(link, peer):
    other, group = b"\x02\0\0\0\x07\x01", b"\x01\0\x5e\0\x07\x01"

    def takes(*wanted):
        probes = [mac + peer.mac + TEST_TYPE + bytes(46) for mac in (other, group, b"\xff" * 6)]
        expected = [probe for probe, is_wanted in zip(probes, [*wanted, True]) if is_wanted]
        eventually(lambda: [got for got, _, _ in carry(peer, link, probes) if got in probes] == expected)

    takes(False, False)
    for kind, macs, wanted in [
            (MULTICAST, [group], (False, True)), (ALL_MULTICAST, [], (False, True)),
            (PROMISCUOUS, [], (True, True)),
            (UNICAST, [b"\x02\0\0\0\x08" + bytes([low]) for low in range(130)], (True, True))]:
        with link.joined(kind, *macs):
            takes(*wanted)
        takes(False, False)


def one_more_address(link, peer):
    """Only a card with groups takes a second address without taking all."""
    other, stranger = (b"\x02\0\0\0\x07" + bytes([low]) + peer.mac + TEST_TYPE + bytes(46) for low in (1, 2))
    with link.joined(UNICAST, other[:6]):
        eventually(lambda: other in [frame for frame, _, _ in carry(peer, link, [other])])
        assert stranger not in [frame for frame, _, _ in carry(peer, link, [stranger])]


def sum_of(data):
    total = sum(struct.unpack(f"!{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2)))
    while total >> 16:
        total = (total & 0xffff) + (total >> 16)
    return total


def datagram(payload, protocol=17, length_error=0, first_byte=0x45):
    """IPv4 and UDP's header, with both checksums."""
    ends, size = bytes([10, 9, 9, 1, 10, 9, 9, 2]), 8 + len(payload)
    header = struct.pack("!BxH4xBB", first_byte, 20 + size + length_error, 64, protocol)
    transport = struct.pack("!3H", 9, 9, size)
    checksum = 0xffff - sum_of(ends + struct.pack("!2H", protocol, size) + transport + payload)
    return b"".join([b"\x08\0", header, struct.pack("!H", 0xffff - sum_of(header + ends)), ends, transport,
                     struct.pack("!H", checksum), payload])


def bad_input(link, peer):
    """The link must have one receive queue, and no GRO, which would check sums itself."""
    def is_marked(packet):
        frame = link.mac + peer.mac + packet
        (status,) = [status for got, status, _ in carry(peer, link, [frame]) if frame[-20:] in got]
        return bool(status & CHECKSUM_VALID)

    def spoiled(packet, at):
        return packet[:at] + bytes([packet[at] ^ 1]) + packet[at + 1:]

    good, tag = datagram(noise(100)), b"\x81\0\0\x05"
    assert is_marked(good) and is_marked(tag + good)
    # With padding that is not zeroes.
    assert is_marked(datagram(b"ab") + noise(20)) and not is_marked(spoiled(datagram(b"ab"), 31) + noise(20))
    before = link.statistic("rx_csum_none")
    bad = [spoiled(good, 40), spoiled(good, 12), tag * 3 + spoiled(good, 40), good[:-30],
           datagram(noise(100), length_error=500), datagram(noise(100), first_byte=0x42),
           datagram(noise(100), protocol=132), b"\x86\xdd" + noise(50)]
    assert not any(map(is_marked, bad))
    assert link.statistic("rx_csum_none") >= before + len(bad)


def odd_checksums(link, peer):
    """A virtual machine may ask for a checksum anywhere, and the card makes only TCP's and UDP's."""
    with link.open() as asking:
        asking.setsockopt(SOL_PACKET, VNET_HDR, 1)
        for packet, start, offset in [(datagram(noise(100)), 50, 6), (datagram(noise(100)), 34, 20),
                                      (datagram(noise(100), protocol=33), 34, 6),
                                      (TEST_TYPE + noise(100), 34, 6)]:
            frame = peer.mac + link.mac + packet
            asking.send(struct.pack("2B4H", 1, 0, 0, 0, start, offset) + frame)
            checksum = struct.pack("!H", 0xffff - sum_of(frame[start:]))
            expected = frame[:start + offset] + checksum + frame[start + offset + 2:]
            while peer.socket.recv(1 << 16) != expected:
                pass


def obeys(link, peer, order, target=None, count=1):
    frames = [link.mac + peer.mac + TEST_TYPE + bytes([order, target or 0]) + noise(200)
              for _ in range(count)]
    passed = [frame for frame, _, _ in carry(peer, link, frames) if frame[12:14] == TEST_TYPE]
    return frames, passed


def answers_to(frames, peer):
    expected, found = [peer.mac + b"\x0a" + frame[7:] for frame in frames], []
    while len(found) < len(expected):
        found += [frame for frame in [peer.socket.recv(1 << 16)] if frame[12:14] == TEST_TYPE]
    assert found == expected


def xdp(link, peer):
    """The link runs obeying.c. eth1 runs no program, and is a target too."""
    frames, passed = obeys(link, peer, TO_PASS)
    assert passed == frames
    frames, passed = obeys(link, peer, TO_SHORTEN)
    assert passed == [frames[0][:-10]]
    assert obeys(link, peer, TO_DROP, count=20)[1] == obeys(link, peer, TO_ABORT)[1] == []
    other_port = socket.if_nametoindex("eth1")
    for order, target in (TO_REFLECT, 0), (TO_REDIRECT, link.index), (TO_REDIRECT, other_port):
        for _ in range(5):
            frames, passed = obeys(link, peer, order, target, count=20)
            assert passed == []
            answers_to(frames, peer)
    assert obeys(link, peer, TO_REDIRECT, 250)[1] == []
    counts = [link.statistic(f"rx_xdp_{name}") for name in ("drop", "tx", "redirect", "redirect_fail")]
    assert counts == [21, 100, 200, 1], counts


def clock(link, peer):
    """The PTP clock can be set, stepped and sped up, and a frame's stamps are its time."""
    descriptor = os.open("/dev/ptp0", os.O_RDWR)
    ptp = ~descriptor << 3 | 3

    def adjust(modes, frequency=0, seconds=0):
        timex = (ctypes.c_long * 26)(modes, 0, frequency, *[0] * 6, seconds)
        assert ctypes.CDLL(None).clock_adjtime(ptp, timex) >= 0

    def readings():
        return time.monotonic(), time.clock_gettime(ptp), time.monotonic()

    def runs_at(rate):
        (early, first, late), _, (before, second, after) = readings(), time.sleep(2), readings()
        return (before - late) * (rate - 0.005) < second - first < (after - early) * (rate + 0.005)

    time.clock_settime(ptp, 1000)
    adjust(0x2100, seconds=500)  # ADJ_SETOFFSET | ADJ_NANO
    assert 1500 <= time.clock_gettime(ptp) < 1500 + PATIENCE and runs_at(1)
    adjust(0x2, frequency=50_000 << 16)  # ADJ_FREQUENCY, in millionths
    assert runs_at(1.05)
    adjust(0x2)

    config = (ctypes.c_int * 3)(0, 1, 1)  # on, and for all frames
    request = struct.pack("16sP16x", link.name.encode(), ctypes.addressof(config))
    fcntl.ioctl(link.socket, SIOCSHWTSTAMP, request)
    with link.open(int.from_bytes(TEST_TYPE)) as stamped:
        stamped.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPING, 1 | 4 | 64)  # by the card, both ways
        stamped.setblocking(False)
        for sender, flags in (stamped, socket.MSG_ERRQUEUE), (peer.socket, 0):
            before = time.clock_gettime(ptp)
            sender.send((peer.mac + link.mac if flags else link.mac + peer.mac) + TEST_TYPE + bytes(46))
            assert select.select([stamped], [], [], PATIENCE)[0]
            notes = stamped.recvmsg(64, 256, flags)[1]
            (stamps,) = [data for _, kind, data in notes if kind == SO_TIMESTAMPING]
            seconds, nanoseconds = struct.unpack("6q", stamps)[4:]
            assert before <= seconds + nanoseconds / 1e9 <= time.clock_gettime(ptp)
    # The stamp takes the tag's place, so the tag has to stay in the frame.
    tagged = link.mac + peer.mac + b"\x81\0\0\x05" + TEST_TYPE + bytes(46)
    assert [tag for _, status, tag in carry(peer, link, [tagged]) if status & HAS_TAG] == [5]


if __name__ == "__main__":
    os.sched_setaffinity(0, [os.cpu_count() - 1])  # each CPU has a send queue, and only one keeps the order
    for check in sys.argv[3:]:
        globals()[check](End(sys.argv[1]), End(sys.argv[2]))
        print(check, "passes", flush=True)
