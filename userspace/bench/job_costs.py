# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What whole jobs cost a guest, by function. Run alone, it prints the profiles of one driver's."""

import argparse
import bisect
import itertools
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

PLUGIN = Path("build/lab/libcounter.so").resolve()
DRIVER_MODULES = {"ib_ridge", "mlx4_core", "mlx4_ib", "mlx4_en", "ib_mthca"}
# The stock drivers call this to write a request to the card. Ridge has that loop in its own module.
BLUEFLAME_COPY = ("kernel", "__iowrite64_copy")
KERNEL_START = 1 << 63

Profile = Counter[tuple[str, str]]  # instructions, by module and function


@dataclass(frozen=True)
class Job:
    card: str
    title: str
    command: str
    count: int


JOBS = [Job("connectx3", "NVMe, a read of 4 KiB", "nvme_reads", 400),
        Job("connectx3", "TCP over IPoIB, 1 MiB", "tcp_stream", 4),
        Job("connectx3,eth-only", "TCP over Ethernet, 1 MiB", "tcp_stream", 4)]


class Symbols:
    def __init__(self, kallsyms: str) -> None:
        rows = [[*line.split(), "kernel"] for line in kallsyms.splitlines()]
        self.starts = sorted((int(address, 16), module.strip("[]"), name)
                             for address, kind, name, module, *_ in rows if kind in "tTwW")

    def at(self, address: int) -> tuple[str, str]:
        if address < KERNEL_START:
            return "program", ""
        return self.starts[bisect.bisect(self.starts, address, key=lambda start: start[0]) - 1][1:]


def profile_marked(script: str, driver: str, *options: str) -> tuple[list[Profile], str]:
    """One for each pair of marks, and what the script printed."""
    with tempfile.TemporaryDirectory() as share:
        command = ["scripts/lab", "run", "--build", "none", "--timeout", "1800", "--icount", "--share", share,
                   "--driver", driver, "--provider", driver, "--plugin", f"{PLUGIN},out={share}/counts"]
        script += "; cat /proc/kallsyms >/share/symbols"
        output = subprocess.check_output([*command, *options, "--", "bash", "-ec", script], text=True)
        symbols = Symbols(Path(share, "symbols").read_text())
        stretches = Path(share, "counts").read_text().splitlines()[1::2]
    profiles: list[Profile] = [Counter() for _ in stretches]
    for profile, stretch in zip(profiles, stretches):
        for block in stretch.split():
            address, instructions = map(int, block.split(":"))
            profile[symbols.at(address)] += instructions
    return profiles, output


def profile_jobs(driver: str) -> dict[Job, Profile]:
    """Each job's median round."""
    profiles: dict[Job, Profile] = {}
    for card in dict.fromkeys(job.card for job in JOBS):
        jobs = [job for job in JOBS if job.card == card]
        script = "; ".join([". /ridge/userspace/bench/jobs/jobs.bash",
                            *(f"{job.command} {job.count}" for job in jobs)])
        measured, _ = profile_marked(script, driver, *2 * ("--card", card), "--kernel-arg", "ipv6.disable=1")
        for job, rounds in zip(jobs, itertools.batched(measured, len(measured) // len(jobs)), strict=True):
            profiles[job] = sorted(rounds, key=Counter.total)[len(rounds) // 2]
    return profiles


def in_driver(profile: Profile) -> int:
    own = sum(count for (module, _), count in profile.items() if module in DRIVER_MODULES)
    return own + profile[BLUEFLAME_COPY]


def totals(job: Job, profile: Profile) -> list[int]:
    """For one of the job's units: in all, and in the driver's own code."""
    return [profile.total() // job.count, in_driver(profile) // job.count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", choices=("ridge", "stock"))
    parser.add_argument("--functions", type=int, default=30, help="how many to show for each job")
    options = parser.parse_args()
    for job, profile in profile_jobs(options.driver).items():
        print("\n{}: {} instructions, {} in the driver".format(job.title, *totals(job, profile)))
        for (module, function), count in profile.most_common(options.functions):
            print(f"{count // job.count:10}  {module:12}{function}")


if __name__ == "__main__":
    main()
