# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the tests do with the fake machine again and again."""

from ridgectl.outcome import Exit

RIDGE, MLX4, MTHCA = ("ib_ridge", "ridge"), ("mlx4_core", "stock"), ("ib_mthca", "stock")


def troubles(ridgectl):
    return {trouble["kind"]: f"{trouble['problem']} {trouble['cure']}"
            for trouble in ridgectl("status")["troubles"]}


def serving(ridgectl):
    return [(card["driver"], card["provider"]) for card in ridgectl("status")["cards"]]


def reboot(host, ridgectl, initramfs=False, expect=Exit.OK):
    host.power_cycle()
    if initramfs:
        host.load_stock()
    before = host.snapshot("etc")
    ridgectl("boot", expect=expect)
    assert host.snapshot("etc") == before, "the root may still be read-only"
    host.load_stock()
