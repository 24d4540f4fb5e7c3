"""Numbers, text and names as C source."""

import math
import re
import string
import textwrap

import numpy as np
from numpy.typing import ArrayLike

from gustline.files.documents import require

# With none of `\ " ? * /`, a text can neither end its comment nor form a trigraph.
_PLAIN = frozenset((string.ascii_letters + string.digits + " !#$%&'()+,-.:;<=>@[]^_{|}~").encode())
_LONGEST_TEXT = 400  # characters; C99 promises strings of 4095 bytes
_LONGEST_NAME = 32


def text(value: str) -> str:
    """A string literal in UTF-8, which may also stand in a comment."""
    data = value[:_LONGEST_TEXT].encode(errors="replace")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'


def number(value: np.floating) -> str:
    """The shortest literal that gives the same float or double."""
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "-" * bool(value < 0) + "INFINITY"
    return str(value) + "f" * isinstance(value, np.float32)


def table(values: ArrayLike) -> str:
    """The entries of an initialiser, in indented lines."""
    flat = np.ravel(values)
    entries = map(str if flat.dtype.kind in "iu" else number, flat)
    lines = textwrap.wrap(", ".join(entries), 96, break_on_hyphens=False)
    return "\n".join(f"    {line}" for line in lines)


def require_prefix(name: str) -> None:
    require(
        isinstance(name, str)
        and len(name) <= _LONGEST_NAME
        and re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name),
        f"the name {name!r} cannot start names in C. Give up to {_LONGEST_NAME} lower-case "
        "letters and digits, a letter first, with single underscores between words.",
    )


def identifier(label: str) -> str:
    """What of any label can end a name in C."""
    return "_".join(re.findall(r"[a-z0-9]+", label.lower()[:_LONGEST_NAME])) or "unnamed"
