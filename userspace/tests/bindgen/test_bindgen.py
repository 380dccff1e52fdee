# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The binding generator, judged by the compilers: C writes a value, and C++ must read the same."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
RUNTIME = ROOT / "drivers/infiniband/hw/ridge/runtime"


def run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, text=True, capture_output=True, check=False)


def succeed(folder: Path, *command: str) -> str:
    result = run(folder, *command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def generate(folder: Path) -> subprocess.CompletedProcess[str]:
    return run(folder, sys.executable, str(ROOT / "scripts/bindgen.py"), "c.o", "bindings.hpp")


def bind(folder: Path, c_source: str) -> None:
    (folder / "c.c").write_text(f'#include "bind.h"\n{c_source}')
    succeed(folder, "gcc", "-gdwarf-5", f"-I{RUNTIME}", "-c", "c.c")
    result = generate(folder)
    assert result.returncode == 0, result.stderr


def compile_cxx(folder: Path, body: str) -> subprocess.CompletedProcess[str]:
    prelude = '#include "bindings.hpp"\n#define SHOW(x) __builtin_printf("%lld ", (long long)(x))\n'
    (folder / "main.cpp").write_text(f"{prelude}int main() {{ {body} }}")
    return run(folder, "g++", "-std=gnu++20", "-Werror=format", "main.cpp", "c.o", "-o", "main")


def shown_by(folder: Path, body: str) -> list[int]:
    compiled = compile_cxx(folder, body)
    assert compiled.returncode == 0, compiled.stderr
    return [int(word) for word in succeed(folder, "./main").split()]


@pytest.mark.parametrize("attribute", ["", "__attribute__((packed))"])
def test_bitfields_sit_where_c_puts_them(tmp_path: Path, attribute: str) -> None:
    bind(tmp_path, f"""
        struct {attribute} bits {{
            unsigned char a : 3; unsigned : 6; int b : 11; char plain;
            unsigned long long c : 40; _Bool d : 1; unsigned : 0; unsigned short e : 9;
        }};
        TYPE(struct bits);
        void wrap_fill(struct bits *out) {{ *out = (struct bits){{5, -700, 42, 0x9876543210, 1, 300}}; }}
    """)
    body = "bits v; fill(&v); SHOW(v.a); SHOW(v.b); SHOW(v.plain); SHOW(v.c); SHOW(v.d); SHOW(v.e);"
    assert shown_by(tmp_path, body) == [5, -700, 42, 0x9876543210, 1, 300]


def test_layouts_that_c_and_cxx_disagree_on(tmp_path: Path) -> None:
    bind(tmp_path, """
        struct empty {};
        struct odd {
            struct empty nothing; int class; char gap __attribute__((aligned(64)));
            union { short half; struct { char low, high; }; }; long tail[];
        };
        TYPE(struct odd);
        unsigned long wrap_fill(struct odd *out)
        { out->class = 7; out->gap = 8; out->high = 9; return sizeof(*out); }
    """)
    body = "odd v; SHOW(fill(&v) == sizeof(v)); SHOW(v.class_); SHOW(v.gap); SHOW(v.high);"
    assert shown_by(tmp_path, body) == [1, 7, 8, 9]


def test_constants_keep_their_value_and_sign(tmp_path: Path) -> None:
    bind(tmp_path, """
        #define NEGATIVE (-22)
        #define TOP (1ULL << 63 | 5)
        enum { ANONYMOUS = 9 };
        CONSTANT(NEGATIVE); CONSTANT(TOP); CONSTANT(ANONYMOUS);
    """)
    body = "SHOW(NEGATIVE); SHOW(TOP >> 62); SHOW(TOP & 7); SHOW(ANONYMOUS);"
    assert shown_by(tmp_path, body) == [-22, 2, 5, 9]


def test_function_pointers_are_callable(tmp_path: Path) -> None:
    bind(tmp_path, """
        int apply(int (*step)(const int (*)[2]), int seed)
        { const int pair[2] = {seed, 1}; return step(&pair); }
        FUNCTION(apply);
    """)
    assert shown_by(tmp_path, "SHOW(apply([](const int (*p)[2]) { return (*p)[0] + (*p)[1]; }, 41));") == [42]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("header h; h.length = __be32{1};", "header h; h.length = 1u;"),
        ('note("%d", 1);', 'note("%s", 1);'),
        ("header h; SHOW(sizeof(h.next));", "header h; SHOW(sizeof(*h.next));"),
    ],
    ids=["byte order", "format string", "opaque type"],
)
def test_misuse_does_not_compile(tmp_path: Path, good: str, bad: str) -> None:
    bind(tmp_path, """
        typedef unsigned __be32;
        struct hidden { int secret; };
        struct header { __be32 length; struct hidden *next; };
        TYPE(struct header);
        void wrap_note(const char *format, ...) {}
    """)
    assert compile_cxx(tmp_path, good).returncode == 0
    assert compile_cxx(tmp_path, bad).returncode != 0


def test_an_object_without_dwarf_is_refused(tmp_path: Path) -> None:
    (tmp_path / "c.c").write_text("int x;")
    succeed(tmp_path, "gcc", "-c", "c.c")
    result = generate(tmp_path)
    assert result.returncode != 0
    assert "no debugging information" in result.stderr
