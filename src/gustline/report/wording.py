"""Numbers as the pages and tables word them."""

import math


def millimetres(metres: float) -> str:
    """For a column whose header gives the unit."""
    if not math.isfinite(metres):
        return "–"
    return f"{metres * 1000:,.{2 if metres < 0.001 else 1 if metres < 1 else 0}f}"


def length(metres: float) -> str:
    return f"{metres:.2f} m" if metres >= 1 else f"{millimetres(metres)} mm"


def percent(share: float) -> str:
    return f"{100 * share:.{2 if 0 < share < 0.01 else 1}f}".removesuffix(".0") + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
