"""Option values that several commands take."""

import math
from typing import Annotated

import typer

from gustline.files import InputError

ActuationOption = Annotated[
    str | None, typer.Option(help="rotors, rates or attitude, by default as for `gustline fly`.")
]
ChangesOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="As for `gustline fly`. May be repeated."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
AxesOption = Annotated[
    str | None,
    typer.Option(help="ned converts a north-east-down file; enu takes one below z = 0 as it is."),
]
CorridorOption = Annotated[
    float | None,
    typer.Option(
        help="How far a path may be from the straight legs between waypoints [m]; inf gives plain "
        "minimum snap.  [default: 0.5]"
    ),
]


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
