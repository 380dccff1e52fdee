# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A mutant, and the kinds of test that can catch one: how each is built, run and read."""

import re
from dataclasses import dataclass
from pathlib import Path

from ridgelab import kernels, paths

BUILD = paths.BUILD.relative_to(paths.SOURCE)
TESTS = Path("userspace/tests")


@dataclass(frozen=True)
class Build:
    goal: str
    product: str  # a glob
    kernel: str = "6.12"

    @property
    def command(self):
        # A native test wants the kernel's bindings, but not the module built again.
        skipped = ["--old-file=module"] * (self.goal != "module")
        return ["make", "-s", f"KDIR={kernels.find(self.kernel).headers}", *skipped, self.goal]


def module_build(name, kernel):
    return Build("module", f"{BUILD}/module/{kernels.find(kernel).release}/{name}.ko", kernel)


@dataclass(frozen=True)
class GoogleTest:
    """`sign` is how the failure must show. An exception, a crash or a wait that ends is no assertion."""

    name: str
    sign: str = r"\w+\.[ch]pp:\d+: Failure"

    prerequisites = ()
    lab_options = None  # for a test that needs a guest

    @property
    def sources(self):
        suite, test = re.match(r"(\w+)\.(\w+)", self.name).groups()
        return [file for folder in self.folders for file in sorted((TESTS / folder).glob("*.cpp"))
                if re.search(rf"TEST\w*\({suite}, {test}\b", file.read_text())]

    def has_passed(self, log):
        return f"[       OK ] {self.name} " in log

    def command(self, product):
        return f"{product} --gtest_filter={self.name}"


class Queue(GoogleTest):
    """Of include/ridge/queue, on the host."""

    folders = ("include",)

    @property
    def build(self):
        program = f"{BUILD}/quick/{self.sources[0].stem}"
        return Build(program, program)


class Native(GoogleTest):
    """Of the module's sources, on the host."""

    folders = ("module", "barriers")
    prerequisites = ("module",)

    @property
    def build(self):
        program = f"{BUILD}/tests/{self.sources[0].parent.name}"
        return Build(program, program)


@dataclass(frozen=True)
class Verbs(GoogleTest):
    card: str = "connectx3"
    machine: str = ""

    folders = ("verbs/behaviour",)
    prerequisites = ("model", "module", "provider", "lab-programs", f"{BUILD}/bin/ridge-verbs-test")


class Provider(Verbs):
    """Of the verbs in a guest, with a changed provider."""

    build = Build("provider", f"{paths.PROVIDER.relative_to(paths.SOURCE)}-*.so")

    @property
    def lab_options(self):
        return f"--card {self.card} {self.machine}"

    def command(self, product):
        library = product.with_name(paths.PROVIDER.name)
        return f"RDMAV_DRIVERS={library} {super().command('ridge-verbs-test')}"


class Module(Verbs):
    """Of the verbs in a guest, with a changed module."""

    @property
    def build(self):
        return module_build("ib_ridge", "6.12")

    @property
    def lab_options(self):
        return f"--card {self.card} {self.machine} --driver none"

    def command(self, product):
        return f"with_module {product} on_active_ports {super().command('ridge-verbs-test')}"


@dataclass(frozen=True)
class KUnit:
    name: str
    sign: str = r"\w+_test\.cpp:\d+: .*"

    prerequisites = ("model", "lab-programs")
    lab_options = "--kernel debug --driver none"

    @property
    def sources(self):
        return [file for file in sorted(Path("kunit").glob("*.cpp"))
                if f"CASE({self.name})" in file.read_text()]

    @property
    def build(self):
        return module_build("ib_ridge_kunit", "debug")

    def has_passed(self, log):
        return bool(re.search(rf"^ +ok \d+ {self.name}$", log, re.M))

    def command(self, product):
        return f"kunit_case {product} {self.name}"


def broken_rule(number, words=""):
    return rf"BROKEN RULE {number}: .*{words}.*"


@dataclass(frozen=True)
class Mutant:
    """In `file`, `right` becomes `wrong`. Any white space in `right` stands for any other."""

    name: str
    file: Path
    right: str
    wrong: str
    test: GoogleTest | KUnit

    def changed_text(self):
        pattern = r"\s+".join(map(re.escape, self.right.split()))
        text, places = re.subn(pattern, lambda _: self.wrong, self.file.read_text())
        if places != 1:
            raise LookupError(f"{self.file} has `{self.right}` {places} times, not once")
        return text

    def check(self):
        """Raises an error if the sources have moved on."""
        self.changed_text()
        if len(self.test.sources) != 1:
            raise LookupError(f"{len(self.test.sources)} files have the test {self.test.name}, not one")
