# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The parts of `make bench` that need a guest. Arguments choose among those in PARTS."""

import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import job_costs

PARTS = ["kernel", "control", "objects", "regions", "ethernet", "jobs"]
CARDS = {"mlx4_0": "connectx3", "mthca0": "sinai", "mthca1": "tavor"}
ALL_CARDS = [word for card in CARDS.values() for word in ("--card", card)]
MODULES = {"stock": "mlx4_ib mlx4_core ib_mthca", "ridge": "ib_ridge"}
QPS = 1000
TEARDOWN = ("deregister", "destroy", "close", "remove")
# Ridge's asynchronous EQ holds every event that the QPs can raise at once, and stock's does not. So the EQs'
# rings are shown, but may be larger than stock's.
EQ_RINGS = "KiB of EQs"
CONTROL_COSTS = ("commands", "MMIO reads", "KiB of tables", EQ_RINGS)
# Over 99% of this row is the RDMA core's, and that moves by more than a driver's whole share.
RDMA_CORES = "1 GiB in huge pages"

KERNEL_SCRIPT = f"""
    modprobe ridge_consumer
    for device in {' '.join(CARDS)}; do echo "count_instructions $device" >/proc/ridge-consumer; done
    dmesg --notime | grep '^instructions|'"""
CONTROL_SCRIPT = """
    report() {{ for card in 0 1 2; do echo "$card|$1|$(lab-fault state card=$card)"; done; }}
    echo 512 >/proc/sys/vm/nr_hugepages
    report; modprobe -a ib_uverbs {modules}; report probe
    ridge-control-path {devices} {qps}
    report close; rmmod {modules}; report remove"""
OBJECTS_SCRIPT = f"echo 512 >/proc/sys/vm/nr_hugepages; ridge-object-costs '{{rows}}' {' '.join(CARDS)}"

# Free pages also wait in each CPU's lists.
ETHERNET_SCRIPT = """
    . /ridge/scripts/ridgelab/guest/waiting.bash
    free() {
        sysctl -q vm.stat_refresh=1; awk '/pages free|count:/ { n += $NF } END { print 4 * n }' /proc/zoneinfo
    }
    are_up() { [[ $(cat /sys/class/net/eth[01]/operstate) == up?up ]]; }
    for link in eth0 eth1; do ethtool -C $link adaptive-rx off; done
    free >/dev/null; before=$(free); ip link set eth1 up
    echo "$((before - $(free)))"
    modprobe ridge_frame_cost
    within 30 are_up; echo 0 >/sys/module/ridge_frame_cost/parameters/xdp
    ip link set eth1 xdpdrv object /ridge/build/lab/obeying.bpf section xdp; nap 2
    within 30 are_up; echo 1 >/sys/module/ridge_frame_cost/parameters/xdp
    dmesg --notime | grep '^instructions|'"""
KERNELS = ("6.12", "latest")

Row = tuple[str, str]  # a card and an operation
Costs = dict[Row, list[int]]


@dataclass
class Frames:
    count: int = 0
    instructions: int = 0
    profile: job_costs.Profile = field(default_factory=Counter)


def in_guest(script: str, *options: str) -> list[list[str]]:
    command = ["scripts/lab", "run", "--build", "none", "--timeout", "1800", *ALL_CARDS, *options]
    output = subprocess.check_output([*command, "--", "bash", "-ec", script], text=True)
    return [line.split("|") for line in output.splitlines()]


def kernel_costs(driver: str) -> Costs:
    lines = in_guest(KERNEL_SCRIPT, "--icount", "--driver", driver, "--provider", driver)
    return {(CARDS[device], operation): [int(count)] for _, device, operation, count in lines}


def object_costs(driver: str) -> Costs:
    lines = in_guest(OBJECTS_SCRIPT.format(rows=""), "--icount", "--driver", driver, "--provider", driver,
                     "--memory", "3G")
    return {(CARDS[device], row): [int(cost)] for device, row, cost in lines}


def large_region_costs(driver: str) -> Costs:
    script = OBJECTS_SCRIPT.format(rows="1 GiB") + " >/dev/null"
    profiles, _ = job_costs.profile_marked(script, driver, *ALL_CARDS, "--memory", "3G")
    rows = [(card, f"{pages} pages") for card in CARDS.values() for pages in ("small", "huge")]
    return {row: [job_costs.in_driver(profile)] for row, profile in zip(rows, profiles, strict=True)}


def measure_frames(driver: str, kernel: str) -> tuple[int, dict[str, Frames]]:
    """An open port's KiB, and each row's frames."""
    stretches, output = job_costs.profile_marked(ETHERNET_SCRIPT, driver, "--card", "connectx3,eth-only",
                                                 "--kernel", kernel, "--kernel-arg", "ipv6.disable=1")
    memory, *rounds = output.splitlines()
    rows: dict[str, Frames] = defaultdict(Frames)
    for _, operation, *numbers in (line.split("|") for line in rounds):
        count, instructions, first, end = map(int, numbers)
        rows[operation].count += count
        rows[operation].instructions += instructions
        rows[operation].profile += sum(stretches[first:end], Counter())
    return int(memory), rows


def ethernet_costs(driver: str) -> Costs:
    costs: Costs = {}
    for kernel in KERNELS:
        memory, rows = measure_frames(driver, kernel)
        costs[kernel, "an open port, KiB"] = [memory]
        for operation, frames in rows.items():
            costs[kernel, operation] = [total // frames.count for total in
                                        (frames.instructions, job_costs.in_driver(frames.profile))]
    return costs


def whole_job_costs(driver: str) -> Costs:
    return {("connectx3", job.title): job_costs.totals(job, profile)
            for job, profile in job_costs.profile_jobs(driver).items()}


def control_costs(driver: str, qps: int = QPS) -> Costs:
    script = CONTROL_SCRIPT.format(modules=MODULES[driver], devices=" ".join(CARDS), qps=qps)
    costs: Costs = {}
    before: dict[str, list[int]] = {}
    reports = in_guest(script, "--driver", "none", "--provider", driver, "--memory", "3G")
    for card, operation, words in reports:
        state = {key: int(value) for key, value in (word.split("=") for word in words.split())}
        # A timer reads the error buffer, whatever else goes on.
        now = [state["commands"], state["mmio_reads"] - state["error_buffer_reads"],
               4 * (state["icm_pages"] - state["firmware_pages"])]
        rings = 4 * (state["host_pages"] - state["icm_pages"])
        if operation:
            added = [after - earlier for after, earlier in zip(now, before[card])]
            costs[list(CARDS.values())[int(card)], operation] = [*added, now[-1], rings]
        before[card] = now
    return costs


def summarise(costs: Costs) -> Costs:
    """Counts are what a step adds, and memory is all that the card has after it."""
    rows: Costs = {}
    teardowns = {card: [0, 0, 0, 0] for card in CARDS.values()}
    for (card, operation), (commands, reads, _, *memory) in costs.items():
        if operation.startswith(TEARDOWN):
            teardowns[card] = [teardowns[card][0] + commands, teardowns[card][1] + reads, *memory]
        else:
            rows[card, operation] = [commands, reads, *memory]
    return rows | {(card, "teardown of all that"): total for card, total in teardowns.items()}


def compare(title: str, units: tuple[str, ...], stock: Costs, ridge: Costs) -> list[str]:
    print(f"\n{title}: stock, Ridge and their ratio\n{'':44}" + "".join(f"{unit:>25}" for unit in units))
    faults = []
    for row in sorted(stock, key=lambda row: row[0]):
        pairs = list(zip(stock[row], ridge[row]))
        cells = [f"{old:10}{new:10}{f'{new / old:.2f}' if old else '-':>5}" for old, new in pairs]
        print(f"{row[0]:10}{row[1]:34}{''.join(cells)}")
        most = 1.01 if row[1] == RDMA_CORES else 1
        faults += [f"{', '.join(row)}: more {unit} than {most} times stock's"
                   for unit, (old, new) in zip(units, pairs) if new > most * old and unit != EQ_RINGS]
    return faults


def check_scaling(ridge: Costs) -> list[str]:
    """Context memory comes in chunks of 256 KiB, so one chunk of each of a QP's tables is allowed for."""
    print(f"\nRidge's cost for each QP, among {QPS} and among {10 * QPS}")
    faults = []
    for card in CARDS.values():
        for verb in ("connect", "destroy"):
            few, many = ([cost / count for cost in ridge[card, f"{verb} {count} QPs"][:3]]
                         for count in (QPS, 10 * QPS))
            print(f"{card:10}{verb:34}" + "".join(f"{old:15.2f}{new:10.2f}" for old, new in zip(few, many)))
            faults += [f"{card}, {verb}: {unit} grow faster than the QPs"
                       for unit, old, new, slack in zip(CONTROL_COSTS, few, many, (0.05, 0.05, 6 * 256 / QPS))
                       if new > old + slack]
    return faults


def main() -> int:
    parts = sys.argv[1:] or PARTS
    faults = []
    with ThreadPoolExecutor(len(MODULES)) as pool:
        if "kernel" in parts:
            stock, ridge = pool.map(kernel_costs, MODULES)
            faults += compare("The kernel's data path", ("instructions",), stock, ridge)
        if "control" in parts:
            stock, ridge, crowded = pool.map(control_costs, [*MODULES, "ridge"], [QPS, QPS, 10 * QPS])
            faults += compare("The control path", CONTROL_COSTS, summarise(stock), summarise(ridge))
            faults += check_scaling(ridge | crowded)
        if "objects" in parts:
            stock, ridge = pool.map(object_costs, MODULES)
            faults += compare("Objects", ("instructions or bytes",), stock, ridge)
        if "regions" in parts:
            stock, ridge = pool.map(large_region_costs, MODULES)
            faults += compare("Registering 1 GiB", ("in the driver",), stock, ridge)
        if "ethernet" in parts:
            stock, ridge = pool.map(ethernet_costs, MODULES)
            faults += compare("Ethernet", ("instructions or KiB", "in the driver"), stock, ridge)
        if "jobs" in parts:
            # One at a time: if a model waits for a core, its card's events take more interrupts.
            stock, ridge = map(whole_job_costs, MODULES)
            faults += compare("Whole jobs", ("instructions", "in the driver"), stock, ridge)
    print(*faults, sep="\n", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
