"""Loops over every byte of a large file, written in LLVM's language and compiled on first use."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

LARGE_BYTES = 3_000_000  # from which it pays to load the compiler


def is_large(path: Path) -> bool:
    return path.stat().st_size > LARGE_BYTES


@cache
def kernel(module_file: str, name: str, *arguments: Any) -> Any:
    """A function of the `.ll` file beside a module. It takes these ctypes, and returns a count."""
    from gustline.jit import machine  # slow to load

    source = Path(module_file).with_suffix(".ll").read_text("utf-8")
    engine = machine.load(machine.code_key(source), source)
    assert engine is not None
    return ctypes.CFUNCTYPE(ctypes.c_int64, *arguments)(engine.get_function_address(name))
