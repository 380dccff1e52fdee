# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Measures the CPU cost of posting and polling, in Ridge's provider and in the stock ones."""

import argparse
import os
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ.get("BUILD", "build/lab")).resolve()
PROGRAM = BUILD / "bin/ridge-bench"
ROUND_LENGTH = 128
COUNTED_ROUNDS = 4
TIMED_ROUNDS = 1000
TIMED_RUNS = 3


@dataclass(frozen=True)
class Card:
    stock: str
    pci_id: str
    abi: int


CARDS = {"connectx": Card("mlx4", "1003", 4), "roce": Card("mlx4", "1003", 4),
         "arbel": Card("mthca", "6282", 1), "tavor": Card("mthca", "5A44", 1)}

# Each row's title.
ROWS = {
    "send": "post_send, RC write, 1 SGE",
    "inline": "post_send, 8 bytes inline",
    "datagram": "post_send, UD",
    "send_list": "post_send, list of 16, each",
    "receive": "post_recv",
    "receive_list": "post_recv, list of 16, each",
    "srq": "post_srq_recv",
    "poll_send": "poll_cq, one send",
    "poll_receive": "poll_cq, one receive",
    "poll_srq": "poll_cq, one SRQ receive",
    "poll_many": "poll_cq, 16 at once, each",
    "poll_empty": "poll_cq, empty",
    "one_qp": "post and poll, 1 QP",
    "many_qps": "post and poll, 10,000 QPs",
    "thread_domain": "post and poll, thread domain",
    "extended": "the same by ibv_wr_*, start_poll",
    "extended_batch": "those in batches of 16, each",
}


@dataclass
class Count:
    """For one operation."""

    instructions: float
    atomics: float
    by_function: dict[str, float]


def describe_device(sysfs: Path, card: Card) -> None:
    files = {"infiniband_verbs/abi_version": 6, "infiniband_verbs/uverbs0/abi_version": card.abi,
             "infiniband_verbs/uverbs0/ibdev": "stub0", "infiniband_verbs/uverbs0/dev": "1:5",
             "infiniband/stub0/node_type": "1: CA",
             "infiniband/stub0/device/modalias": f"pci:v000015B3d0000{card.pci_id}sv0"}
    for name, content in files.items():
        (sysfs / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (sysfs / "class" / name).write_text(f"{content}\n")


def run(card: str, provider: str, *arguments: object, tool: tuple[str, ...] = ()) -> dict[str, float]:
    library = BUILD / "hardened/provider/libridge" if provider == "ridge" else CARDS[card].stock
    with tempfile.TemporaryDirectory() as sysfs:
        describe_device(Path(sysfs), CARDS[card])
        environment = os.environ | {"SYSFS_PATH": sysfs, "RDMAV_DRIVERS": str(library)}
        output = subprocess.check_output([*tool, PROGRAM, card, *map(str, arguments)], text=True,
                                         env=environment)
    results = dict(line.split(maxsplit=1) for line in output.splitlines())
    if Path(library).name not in (loaded := results.pop("provider")):
        raise SystemExit(f"{loaded} took the device in place of {library}")
    return {name: float(value) for name, value in results.items()}


def short_name(function: str) -> str:
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)|\{[^{}]*\}", "", function)) != function:
        function = shorter
    return "::".join([part for part in function.split("::") if part.strip()][-2:]).split(" [")[0]


def parse_dump(text: str) -> Count:
    operations = COUNTED_ROUNDS * ROUND_LENGTH
    own: Counter[str] = Counter()
    function, is_call = "", False
    for line in text.splitlines():
        if line.startswith("fn="):
            function = short_name(line[3:])
        elif re.match(r"[\d+*-]\S* \d", line) and not is_call:
            own[function] += int(line.split()[1])
        is_call = line.startswith("calls=")
    totals = [*map(int, text.rsplit("totals:", 1)[1].split()), 0]
    return Count(totals[0] / operations, totals[1] / operations,
                 {name: count / operations for name, count in own.most_common() if count >= operations / 2})


def count(card: str, provider: str) -> dict[str, Count]:
    with tempfile.TemporaryDirectory() as folder:
        run(card, provider, COUNTED_ROUNDS,
            tool=("valgrind", "-q", "--tool=callgrind", "--collect-atstart=no", "--collect-bus=yes",
                  "--compress-strings=no", "--read-inline-info=no", f"--callgrind-out-file={folder}/dump"))
        dumps = [file.read_text() for file in Path(folder).iterdir()]
    return {row[1]: parse_dump(dump) for dump in dumps if (row := re.search(r"Client Request: (\w+)", dump))}


def best_times(card: str) -> dict[str, dict[str, float]]:
    """The providers take turns, so that a change in the machine's speed reaches both."""
    runs = [(provider, run(card, provider, TIMED_ROUNDS)) for _ in range(TIMED_RUNS)
            for provider in ("stock", "ridge")]
    return {provider: {row: min(times[row] for owner, times in runs if owner == provider) for row in ROWS}
            for provider in ("stock", "ridge")}


def report(card: str, with_profiles: bool) -> None:
    stock, ridge, times = count(card, "stock"), count(card, "ridge"), best_times(card)
    print(f"\n{card:33}{'instructions':>21}{'nanoseconds':>25}{'atomics':>14}")
    print(f"{'':33}  stock  ridge  ratio      stock  ridge  ratio   stock ridge")
    profiles = []
    for row, title in ROWS.items():
        ours, theirs = ridge[row], stock[row]
        ratio, time_ratio = ours.instructions / theirs.instructions, times["ridge"][row] / times["stock"][row]
        print(f"{title:33}{theirs.instructions:7.1f}{ours.instructions:7.1f}{ratio:7.2f}    "
              f"{times['stock'][row]:7.1f}{times['ridge'][row]:7.1f}{time_ratio:7.2f}  "
              f"{theirs.atomics:6.1f}{ours.atomics:6.1f}")
        if with_profiles:
            profiles.append(f"{title}: " + ", ".join(f"{name} {cost:.0f}"
                                                     for name, cost in ours.by_function.items()))
    for provider in ("stock", "ridge"):
        threads = run(card, provider, TIMED_ROUNDS, "threads")
        scaling = ""
        if "one_thread" in threads:
            alone, both = threads["one_thread"], threads["two_threads"]
            scaling = f"; {alone:.1f} M operations/s alone, {both:.1f} together ({both / alone:.2f}x)"
        print(f"Two threads, {provider}: {threads['shared_lines']:.0f} cache lines written by both{scaling}")
    print(*profiles, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--card", action="append", choices=CARDS, help="repeatable; the default is all")
    parser.add_argument("--profile", action="store_true", help="split every row by function")
    options = parser.parse_args()
    print("CPU cost per operation, with the caller's loop.")
    for card in options.card or CARDS:
        report(card, options.profile)


if __name__ == "__main__":
    main()
