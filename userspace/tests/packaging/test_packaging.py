# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The check before a build, and `make install`. `make test-install` and `make test-kernels` go further."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

GOOD = {"MODULES": "y", "64BIT": "y", "PCI": "y", "INFINIBAND": "m", "INFINIBAND_USER_ACCESS": "m",
        "NET_DEVLINK": "y", "PAGE_POOL": "y", "CC_IS_GCC": "y", "GCC_VERSION": "140200",
        "CC_VERSION_TEXT": "gcc (Debian 14.2.0-19) 14.2.0"}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())


def headers(folder, release="6.12.0", **changes):
    settings = [f"CONFIG_{key}={value}\n" for key, value in {**GOOD, **changes}.items() if value]
    for name, text in (("config/auto.conf", "".join(settings)),
                       ("generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n')):
        (folder / "include" / name).parent.mkdir(parents=True)
        (folder / "include" / name).write_text(text)
    return folder


@pytest.mark.parametrize("release", ["6.1.0-50-amd64", "6.12.117+deb13-amd64", "7.3.4", "10.0"])
def test_a_good_kernel_passes_in_silence(tmp_path, release):
    checked = run("packaging/check-kernel", headers(tmp_path, release))
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("message, changes", [
    ("no kernel headers", None),
    ("older than 6.1", {"release": "5.15.0"}),
    ("(CONFIG_INFINIBAND)", {"INFINIBAND": ""}),
    ("(CONFIG_PAGE_POOL)", {"PAGE_POOL": ""}),
    ("(CONFIG_64BIT)", {"64BIT": ""}),
    ("not built with GCC", {"CC_IS_GCC": ""}),
    *((f"(CONFIG_{option})", {option: "y"}) for option in ("LTO", "CFI", "RANDSTRUCT", "PREEMPT_RT")),
    ("GCC older than 12", {"GCC_VERSION": "110400"}),
    ("Install g++-99", {"CC_VERSION_TEXT": '"x86_64-linux-gnu-gcc-99 (Debian 99.1) 99.1"'})])
def test_a_build_that_cannot_work_gets_one_message(tmp_path, message, changes):
    if changes:
        headers(tmp_path, **changes)
    built = run("make", "-s", "module", f"KDIR={tmp_path}")
    said = [line for line in built.stderr.splitlines() if not line.startswith("make")]
    assert built.returncode and len(said) == 1 and message in said[0]


def test_install_and_uninstall(tmp_path):
    def make(*targets):
        made = run("make", "-s", "-o", "module", *targets, f"DESTDIR={tmp_path}", "PREFIX=/opt/ridge")
        assert made.returncode == 0, made.stderr

    make("install", "install-dkms")
    prefix, release = tmp_path / "opt/ridge", Path(os.environ["KDIR"]).parent.name
    assert (tmp_path / "lib/modules" / release / "updates/ib_ridge.ko").exists()
    assert "/opt/ridge/bin/ridgectl boot" in (
        prefix / "lib/systemd/system/sysinit.target.wants/ridge.service").read_text()
    assert run(prefix / "bin/ridge-model", "--help").returncode == 0
    status = run(prefix / "bin/ridgectl", "status").stdout
    assert "built for rdma-core" in status and "Rebuild it" not in status

    make("uninstall")
    assert files_in(tmp_path) == []


@pytest.mark.parametrize("stage, prefix, in_unit", [
    ("{0}/keep {0}/stage", "/opt/ridge", "/opt/ridge"),
    ("{0}", "/keep {0}/ridge", r"/keep\x20{0}/ridge"),
    ("{0}/k*p", "/a&b|50%'", "/a&b|50%%'")])
def test_a_path_stays_one_path(tmp_path, stage, prefix, in_unit):
    """Split or expanded, each would name what must be kept."""
    stage, prefix, in_unit = (text.format(tmp_path) for text in (stage, prefix, in_unit))
    places = [f"DESTDIR={stage}", f"PREFIX={prefix}"]
    kept = tmp_path / "keep/usr/src/ridge-0.1.0/file"
    kept.parent.mkdir(parents=True)
    kept.touch()

    assert run("make", "-s", "install-ridgectl", "install-dkms", *places).returncode == 0
    unit = Path(f"{stage}{prefix}/lib/systemd/system/ridge.service").read_text()
    assert f"ExecStart={in_unit}/bin/ridgectl boot" in unit
    assert run("make", "-s", "uninstall", *places).returncode == 0
    assert files_in(tmp_path) == [kept]


@pytest.mark.parametrize("place", ["PREFIX=~/ridge", "PREFIX=ridge", "DESTDIR=~/stage"])
def test_a_place_that_the_shell_did_not_expand_is_refused(tmp_path, place):
    made = run("make", "-s", "check-places", f"DESTDIR={tmp_path}", place)
    assert made.returncode and "must" in made.stderr


@pytest.mark.parametrize("project, message", [
    ("", "not the top folder"),
    ('set(PACKAGE_VERSION "33.2")\nset(IBVERBS_PABI_VERSION "33")', "34 or later")])
def test_a_wrong_source_of_rdma_core_gets_one_message(tmp_path, project, message):
    source = tmp_path / "it's rdma-core"
    source.mkdir()
    (source / "CMakeLists.txt").write_text(project)
    built = run("make", "-s", "provider-objects", f"BUILD={tmp_path}/build", f"RDMA_CORE_SRC={source}")
    said = [line for line in built.stderr.splitlines() if not line.startswith("make")]
    assert built.returncode and len(said) == 1 and message in said[0] and str(source) in said[0]


@pytest.mark.soak
def test_each_commit_has_a_higher_version(tmp_path):
    for file in ("packaging/version", "userspace/ridgectl/__init__.py"):
        (tmp_path / file).parent.mkdir(parents=True)
        shutil.copy(file, tmp_path / file)
        os.utime(tmp_path / file, (0, 0))
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    versions = ["0.1.0", run(tmp_path / "packaging/version").stdout.strip()]
    run(*git, "init")
    for _ in range(11):
        assert run(*git, "commit", "--allow-empty", "--message", "next").returncode == 0
        versions.append(run(tmp_path / "packaging/version").stdout.strip())
    for older, newer in zip(versions, versions[1:]):
        assert run("dpkg", "--compare-versions", older, "lt", newer).returncode == 0, versions
