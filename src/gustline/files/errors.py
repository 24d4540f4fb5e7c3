"""The error for input that a user can mend, and the checks that every reader shares."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cure."""


def require_file(path: str | PathLike[str], max_bytes: int) -> Path:
    """Return the path of a readable file that is neither empty nor larger than `max_bytes`."""
    path = Path(path)
    try:
        if not path.is_file():
            found = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path}: {found}. Give the path of a file.")
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path}: the file is empty. Save or copy it again.")
    if size > max_bytes:
        raise InputError(
            f"{path}: {size / 1e6:,.1f} MB is past the limit of {max_bytes / 1e6:,.0f} MB for this "
            "kind of file. Check that it is the right file, or shorten it."
        )
    return path


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        from importlib.metadata import requires

        entries = [entry.partition(";") for entry in requires("gustline") or ()]
        packages = " ".join(f'"{name}"' for name, _, marker in entries if extra in marker)
        raise InputError(
            f"this needs the '{extra}' extra ({error.name} is not installed). "
            f'In Gustline\'s source folder, run: pip install ".[{extra}]" '
            f"(or, anywhere: pip install {packages})"
        ) from None
