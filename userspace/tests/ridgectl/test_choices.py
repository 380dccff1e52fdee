# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""/etc/ridge/cards, as people and their editors write it."""

import pytest

from fake_host import FIRST, SECOND
from fake_usage import MLX4, RIDGE, reboot, serving, troubles
from ridgectl.outcome import Exit

CARD = "0000:0a:00.0"
RELEASED = f"# The cards that go to Ridge at boot, by PCI address. See ridgectl(8).\n{CARD}\n"


@pytest.fixture
def file(host):
    host.add_card(CARD)
    host.add_card(SECOND)
    (host.root / "etc/ridge").mkdir()
    return host.root / "etc/ridge/cards"


@pytest.mark.parametrize("content", [
    RELEASED.encode(), RELEASED.encode("utf-8-sig"), RELEASED.replace("\n", "\r\n").encode(),
    RELEASED.replace("\n", "\r").encode(), b"0000:0A:00.0", b"0a:00.0\n", b"\xef\xbb\xbf0A:00.0\n",
    b"\n\t 0a:00.0#left\n\n0000:0a:00.0 \n", b"# Ren\xe9's\n0a:00.0\n", b"0a:00.0\xc2\xa0\n",
    b"# not\x0c0000:02:00.0\n0a:00.0\n"])
def test_each_spelling_gives_the_same_card(host, ridgectl, file, content):
    file.write_bytes(content)
    reboot(host, ridgectl)
    assert [host.driver_of(address) for address in (CARD, SECOND)] == ["ib_ridge", "mlx4_core"]
    ridgectl("enable", CARD)
    assert not troubles(ridgectl) and file.read_bytes() == content
    ridgectl("disable", CARD)
    assert not any(card["enabled_at_boot"] for card in ridgectl("status")["cards"])


@pytest.mark.parametrize("word", ["mlx4_1", "0000:02:00", "2:0.0", "02:00.0,", "02:00.8", "\x1b[2J"])
def test_a_mistake_is_named_by_line_and_costs_no_other_card(host, ridgectl, file, word):
    file.write_text(f"{RELEASED}{word}\n")
    reboot(host, ridgectl, expect=Exit.FAILED)
    assert host.driver_of(CARD) == "ib_ridge" and host.driver_of(SECOND) == "mlx4_core"
    assert f"line 3: {word!a} is not a PCI address" in troubles(ridgectl)["bad-list"]
    ridgectl("enable", SECOND)
    assert file.read_text() == f"{RELEASED}{word}\n{SECOND}\n"


def test_a_card_that_was_listed_by_hand_gets_the_provider_too(host, ridgectl, file):
    file.write_text(CARD)
    ridgectl("boot", "--guarded")
    assert serving(ridgectl) == [MLX4, RIDGE]


def test_wide_text_is_named_and_left_alone(ridgectl, file):
    file.write_text(RELEASED, encoding="utf-16")
    assert "UTF-16" in troubles(ridgectl)["bad-list"]
    ridgectl("enable", expect=Exit.FAILED)
    assert file.read_text(encoding="utf-16") == RELEASED and serving(ridgectl) == [MLX4, MLX4]


def test_saving_keeps_the_owners_comments(ridgectl, file):
    file.write_bytes(b"# Ren\xe9's rack\n\n0A:00.0  # to the NAS\n")
    ridgectl("enable", SECOND)
    assert file.read_bytes() == b"# Ren\xe9's rack\n\n0A:00.0  # to the NAS\n0000:02:00.0\n"
    ridgectl("disable")
    assert file.read_bytes() == b"# Ren\xe9's rack\n\n# to the NAS\n"


def test_a_card_that_has_moved_is_reported(host, ridgectl, file):
    file.write_text(f"{FIRST}\n{SECOND}\n")
    reboot(host, ridgectl)
    found = troubles(ridgectl)["card-moved"]
    assert f"lists {FIRST}" in found and f"moved to {CARD}," in found
    ridgectl("disable", FIRST)
    assert not troubles(ridgectl)
