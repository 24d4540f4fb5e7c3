"""The printers' tests, on C that gcc and clang compile without a warning."""

import ctypes
import subprocess
from types import SimpleNamespace

import pytest

from gustline import jit
from gustline.jit.routine import Layout
from tests.jit.test_printers import *  # noqa: F403

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
STRICT += ["-Wdouble-promotion", "-Wfloat-conversion", "-Wshadow"]
# A trap needs no run-time library, so Python can load the code.
TRAPS = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]


@pytest.fixture(params=[(False, 1), (True, 1), (False, 4)], ids=["double", "single", "lanes"])
def program(request):
    return jit.Program(jit.Target(*request.param))


@pytest.fixture
def build(tmp_path):
    def compiled(program):
        names = {name: jit.c_name("test", name) for name in program.procedures}
        table = ", ".join(f"(void (*)(void)){name}" for name in names.values())
        source, library = tmp_path / "code.c", tmp_path / "code.so"
        entries = f"void (*const entries[])(void) = {{{table}}};\n"
        source.write_text(jit.c_source(program, "test") + entries)
        subprocess.run(["clang", *STRICT, "-fsyntax-only", source], check=True)
        level = "-O1" if program.target.lanes == 1 else "-O0"
        shared = [level, "-shared", "-fPIC", source, "-o", library, "-lm"]
        subprocess.run(["gcc", *STRICT, *TRAPS, *shared], check=True)
        pointers = (ctypes.CFUNCTYPE(None) * len(names)).in_dll(ctypes.CDLL(library), "entries")
        entries = dict(zip(names, pointers, strict=True))
        return jit.Routine(SimpleNamespace(layout=Layout.of(program), entries=entries))

    return compiled
