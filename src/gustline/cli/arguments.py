"""Option values that several commands take."""

import math

from gustline.files import InputError


def vector(text: str | None, option: str) -> tuple[float, float, float] | None:
    """Read `X,Y,Z`."""
    if text is None:
        return None
    try:
        x, y, z = map(float, text.strip("()[] ").split(","))
        if math.isfinite(x + y + z):
            return x, y, z
    except ValueError:
        pass
    raise InputError(f"{option} is {text!r}. Give three numbers, as in {option} 5,-3,0.")
