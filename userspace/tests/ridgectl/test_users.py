# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A card that is in use, or may be, moves only by force."""

import os
from pathlib import Path

import pytest

from fake_host import FIRST_VERBS_MINOR
from ridgectl.host import Host, Ran
from ridgectl.outcome import Exit


def child_is_up(host):
    host.add_link("ib0", 3)
    host.add_link("ib0.8001", 4, parent=3, up=True)


def child_is_elsewhere(host):
    host.add_link("ib0", 3)
    host.add_link("ib0.8001", 4, parent=3, up=True, visible=False)


def rdma_answers(status, output):
    return lambda host: host.answers.update(rdma=Ran(status, output))


def unmount_proc(host):
    (host.root / "proc/1").rename(host.root / "proc/gone")


@pytest.mark.parametrize("command, driver", [("enable", "ib_ridge"), ("disable", "mlx4_core")])
@pytest.mark.parametrize("message, occupy", [
    ("opensm (process 42)", lambda host: host.open_node()),
    ("opensm (process 42)", lambda host: host.open_node("/dev/infiniband/umad0", 0)),
    ("opensm (process 42)", lambda host: host.open_node("/srv/jail/dev/card")),
    ("opensm (process 42)", lambda host: host.open_node(thread=43)),
    ("init (process 1)", lambda host: host.contexts.append({"ctxn": 0, "pid": 1})),
    ("ib0 (an interface", lambda host: host.add_link("ib0", 3, up=True)),
    ("ib0.8001 (an interface", child_is_up),
    ("namespace (it has an interface", child_is_elsewhere),
    ("namespace (it has an interface", lambda host: host.elsewhere.add("net")),
    ("namespace (it has its RDMA device", lambda host: host.elsewhere.add("infiniband")),
    ("rdma_cm", lambda host: host.qps.append({"type": "RC", "comm": "rdma_cm"})),
    ("lnet", lambda host: host.qps.append([{"type": "UD", "comm": "lnet"}])),
    ("cannot tell whether", rdma_answers(127, "rdma is not installed")),
    ("cannot tell whether", rdma_answers(1, "[]")),
    ("cannot tell whether", rdma_answers(0, "")),
    ("cannot tell whether", unmount_proc),
])
def test_a_card_in_use_moves_only_by_force(host, ridgectl, command, driver, message, occupy):
    host.add_card()
    if command == "disable":
        ridgectl("enable")
    occupy(host)
    before = host.snapshot("etc", "sys")
    assert message in ridgectl(command, expect=Exit.IN_USE)["errors"][0]
    assert host.snapshot("etc", "sys") == before
    ridgectl(command, "--force")
    assert host.driver_of() == driver


def test_bystanders_do_not_count_as_users(host, ridgectl):
    host.add_card()
    host.open_node("/dev/infiniband/uverbs0", FIRST_VERBS_MINOR + 1)  # a container's name for another card
    host.add_link("ib0", 3)
    host.add_link("ib0.8001", 4, parent=3)
    for name, text in {"type": 32, "iflink": 9, "flags": "0x1003"}.items():
        host.put(f"sys/devices/virtual/net/ib7.8001/{name}", text)
    host.qps += [{"type": "GSI", "comm": "ib_core"}, {"type": "RC", "comm": "ib_ipoib"}]
    ridgectl("enable")


def test_an_open_file_gives_its_device_number():
    with open("/dev/null") as node, open(__file__) as plain:
        numbers = [Host().character_device(Path(f"/proc/self/fd/{fd}"))
                   for fd in (node.fileno(), plain.fileno(), 9999)]
    assert numbers == [os.makedev(1, 3), None, None]
