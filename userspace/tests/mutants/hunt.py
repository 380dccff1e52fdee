# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""`make mutants`: builds each mutant, and runs its test without the bug and then with it.

A mutant is caught if the first run is clean and the second shows the test's sign. Mutants share boots, and
that first run also shows that the one before has left the guest and its card in order.
"""

import contextlib
import fnmatch
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from catalogue import MUTANTS
from harness import CORES, RESULTS, lab
from ridgelab import paths
from ridgelab.guest import KERNEL_REPORT

FOLDER = RESULTS / "mutants"
SIDES = ("without", "with")
PLANTING = paths.SOURCE / "build/planting"
SECONDS_FOR_EACH = 300


def as_user_sees(path):
    return "build/mutants" / path.relative_to(paths.SOURCE)


def groups(mutants, key):
    return [(value, list(members)) for value, members in
            itertools.groupby(sorted(mutants, key=lambda mutant: str(key(mutant))), key)]


def make(command):
    """Returns what went wrong."""
    made = subprocess.run([*command, f"-j{CORES}"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True)
    return (made.stdout or "make failed") if made.returncode else None


def make_unchanged(command):
    if trouble := make(command):
        sys.exit(f"{trouble}mutants: the sources do not build as they are")


@contextlib.contextmanager
def planted(mutant):
    original = mutant.file.read_text()
    mutant.file.write_text(mutant.changed_text())
    try:
        yield
    finally:
        mutant.file.write_text(original)


def keep_product(mutant, side):
    (product,) = Path().glob(mutant.test.build.product)
    (FOLDER / mutant.name / side).mkdir(parents=True)
    shutil.copy(product, FOLDER / mutant.name / side)


def build_group(build, mutants):
    """Gives the files their old times back, so that no other build sees a change."""
    times = {mutant.file: mutant.file.stat().st_mtime_ns for mutant in mutants}
    make_unchanged(build.command)
    for mutant in mutants:
        keep_product(mutant, "without")
    PLANTING.touch()
    for mutant in mutants:
        with planted(mutant):
            if trouble := make(build.command):
                (FOLDER / mutant.name / "build.log").write_text(trouble)
            else:
                keep_product(mutant, "with")
    make_unchanged(build.command)
    for file, time in times.items():
        os.utime(file, ns=(time, time))
    PLANTING.unlink()


def trials_of(mutant):
    """Each log's name, and its command."""
    return [(f"{mutant.name}.{side}.log", mutant.test.command(product))
            for side in SIDES for product in (FOLDER / mutant.name / side).glob("*")]


def try_on_host(trials, folder):
    for log, command in trials:
        ran = subprocess.run(["timeout", str(SECONDS_FOR_EACH), *shlex.split(command)],
                             stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        (folder / log).write_bytes(ran.stdout + b"trial ended with status %d\n" % ran.returncode)


def try_in_guest(trials, folder, options):
    lines = [f". {Path(__file__).with_name('trials.bash')}", *(shlex.join(["trial", *one]) for one in trials)]
    (folder / "trials").write_text("\n".join(lines) + "\n")
    ran = lab("run", *options.split(), "--timeout", SECONDS_FOR_EACH * len(trials) // len(SIDES),
              "--share", folder, "--artifacts", folder, "--", "bash", "trials")
    (folder / "lab.log").write_text(ran.stdout + ran.stderr)


def judge(mutant, folder):
    """Whether the mutant was caught, and by what sign or else why not."""
    if (build_log := FOLDER / mutant.name / "build.log").exists():
        return False, f"it does not build; see {as_user_sees(build_log)}"
    files = [folder / f"{mutant.name}.{side}.log" for side in SIDES]
    clean, changed = (file.read_text(errors="replace") if file.exists() else "" for file in files)
    test = mutant.test
    if "trial ended" not in clean or "trial ended" not in changed:
        return False, f"{test.name} did not run to its end; see {as_user_sees(folder)}"
    if (not test.has_passed(clean) or not clean.endswith("status 0\n") or "BROKEN RULE" in clean
            or KERNEL_REPORT.search(clean) or re.search(test.sign, clean)):
        return False, f"{test.name} fails without it; see {as_user_sees(files[0])}"
    has_failed = not test.has_passed(changed) or "BROKEN RULE" in changed
    if has_failed and (sign := re.search(test.sign, changed)):
        return True, f"{test.name}: {sign[0]}"
    outcome = f"fails, but not with `{test.sign}`" if has_failed else "passes with it"
    return False, f"{test.name} {outcome}; see {as_user_sees(files[1])}"


def hunt(mutants, options, folder):
    """For mutants that share a boot, or need none. Returns how many were caught."""
    if goals := {goal for mutant in mutants for goal in mutant.test.prerequisites}:
        make_unchanged(["make", "-s", *sorted(goals)])
    for build, members in groups(mutants, lambda mutant: mutant.test.build):
        print(f"mutants: building {len(members)} of {Path(build.product).name}", file=sys.stderr)
        build_group(build, members)

    folder.mkdir()
    trials = [trial for mutant in mutants for trial in trials_of(mutant)]
    if options is None:
        try_on_host(trials, folder)
    else:
        try_in_guest(trials, folder, options)

    caught = 0
    for mutant in mutants:
        is_caught, words = judge(mutant, folder)
        print(f"{'caught' if is_caught else 'MISSED'} {mutant.name}: {words}", flush=True)
        if is_caught:
            caught += 1
            shutil.rmtree(FOLDER / mutant.name)
    return caught


def choose(patterns):
    names = [mutant.name for mutant in MUTANTS]
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(names, pattern)]:
        sys.exit(f"mutants: there is no {' or '.join(unknown)}. There are:\n" + "\n".join(names))
    return [mutant for mutant in MUTANTS
            if any(fnmatch.fnmatch(mutant.name, pattern) for pattern in patterns or ["*"])]


def is_current(mutant):
    try:
        mutant.check()
    except (LookupError, OSError) as error:
        print(f"MISSED {mutant.name}: {error}")
        return False
    return True


def main(patterns):
    if not Path(".disposable").exists():
        sys.exit("mutants: this changes the sources, so start it with `make mutants`, which copies them")
    chosen = choose(patterns)
    shutil.rmtree(FOLDER, ignore_errors=True)
    rounds = groups(filter(is_current, chosen), lambda mutant: mutant.test.lab_options)
    caught = sum(hunt(mutants, options, FOLDER / f"round-{number}")
                 for number, (options, mutants) in enumerate(rounds))
    print(f"mutants: {sum(os.times()[:4]):.0f} s of CPU time")
    print(f"{caught} passed, {len(chosen) - caught} failed")
    return int(caught < len(chosen))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
