# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs in a guest. `serve` echoes TCP and UDP; `check ADDRESS...` sends each seeded data, and compares.

`stream ADDRESS` does so on one TCP connection. It makes /tmp/streaming, and ends when that is removed.
`offloads ADDRESS...` checks with one of eth0's offloads off at a time, then with all off, then with all on.
"""

import os
import random
import selectors
import socket
import subprocess
import sys

PORT = 7007
STREAMS = 4  # each from a port of its own, so that RSS has something to spread
BLOCK = 48_000
BLOCKS = 4
DATAGRAMS = (1, 17, 18, 62, 63, 1400, 5000)  # padded, inline, gathered and fragmented
OFFLOADS = ("tx", "rx", "sg", "tso", "gro", "rxhash", "rxvlan", "txvlan")


def serve():
    listener = socket.create_server(("::", PORT), family=socket.AF_INET6, dualstack_ipv6=True)
    datagrams = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    datagrams.bind(("::", PORT))
    if os.fork():
        return
    selector = selectors.DefaultSelector()
    for own in (listener, datagrams):
        selector.register(own, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            ready = key.fileobj
            if ready is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
            elif ready is datagrams:
                datagrams.sendto(*datagrams.recvfrom(1 << 16))
            elif data := ready.recv(1 << 20):
                ready.sendall(data)
            else:
                selector.unregister(ready).fileobj.close()


def check(address, streams=STREAMS, blocks=BLOCKS):
    noise = random.Random(address).randbytes
    for _ in range(streams):
        with socket.create_connection((address, PORT), timeout=60) as stream, stream.makefile("rb") as echo:
            for data in map(noise, [BLOCK] * blocks):
                stream.sendall(data)
                assert echo.read(BLOCK) == data
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as own:
        own.settimeout(60)
        for data in map(noise, DATAGRAMS):
            own.sendto(data, (address, PORT))
            assert own.recv(1 << 16) == data
    print(address, "echoes")


def stream_until_told(address):
    noise, flag = random.Random(address).randbytes, "/tmp/streaming"
    with socket.create_connection((address, PORT), timeout=300) as stream, stream.makefile("rb") as echo:
        open(flag, "w").close()
        is_last = False
        while not is_last:
            is_last, data = not os.path.exists(flag), noise(BLOCK)
            stream.sendall(data)
            assert echo.read(BLOCK) == data


def check_offloads(addresses):
    for off in [*([name] for name in OFFLOADS), OFFLOADS, []]:
        settings = [word for name in OFFLOADS for word in (name, "off" if name in off else "on")]
        subprocess.run(["ethtool", "-K", "eth0", *settings], stdout=subprocess.DEVNULL, check=True)
        for address in addresses:
            subprocess.run(["ping", "-qc", "1", "-w", "60", address], stdout=subprocess.DEVNULL, check=True)
            check(address, streams=1, blocks=1)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    elif sys.argv[1] == "offloads":
        check_offloads(sys.argv[2:])
    else:
        for peer in sys.argv[2:]:
            (stream_until_told if sys.argv[1] == "stream" else check)(peer)
