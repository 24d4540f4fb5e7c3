"""Fields that hold times, which must stay exact in single precision too.

A float resolves 128 s at a stamp that counts from 1970, and a quarter of a millisecond after an
hour. So a stamp is kept as three parts, and the controller's own clock is put back every second.
"""

from typing import Any

from gustline import jit

INSTANT = "s, on the controller's clock"
STAMP = "s, on the caller's clock, as the sum of its parts"


def instant(*shape: int | str) -> Any:
    """A field that is moved whenever the controller's clock is put back. No array is."""
    return jit.field(INSTANT, *shape)


def stamp() -> Any:
    """A field for `write_stamp` and `between`. Its first part tells whether it is finite."""
    return jit.field(STAMP, 3)


def write_stamp(parts: Any, time: float) -> None:
    """From Python: each part takes what those before it rounded away."""
    parts[0] = time
    parts[1] = rest = time - float(parts[0])
    parts[2] = rest - float(parts[1])


def put_back(program: jit.Program, now: jit.Value) -> None:
    """Move every instant a second earlier, once `now` has passed that. Record it last of all."""
    if not program.target.single:
        return
    with jit.when(now >= 1):
        for record in program.records:
            for name, field in record.fields.items():
                if field.unit == INSTANT:
                    _subtract_one(record.views[name])


def _subtract_one(view: jit.View) -> None:
    if view.shape:
        for i in jit.loop(len(view)):
            _subtract_one(view.at(i))
    else:
        view[()] -= 1


def between(earlier: jit.View, later: jit.View) -> jit.Value:
    """The seconds from one stamp to another; NaN unless both are finite."""
    coarse = later[0] - earlier[0]
    return (coarse + later[1] - earlier[1]) + (later[2] - earlier[2])
