"""One flight, in our frames and units, whatever recorded it."""

from dataclasses import dataclass, field

from gustline.vehicle import Array, Rotor

LONG = 500_000  # samples


@dataclass(frozen=True)
class Signal:
    """Finite samples on their own clock, which rises strictly."""

    time: Array
    """(samples,), from 0 at the log's first gyro sample [s]."""
    values: Array
    """(samples, channels). Past 500,000 samples they may be in single precision."""


@dataclass(frozen=True, kw_only=True)
class FlightLog:
    """One flight. Each `Signal` has the rate at which it was logged, or is None if it was not."""

    source: str
    """The file, and the flight's number where it holds several."""
    format: str
    """The name of the file's format."""
    gyro: Signal
    """In the body frame [rad/s]."""
    accel: Signal
    """The specific force, in the body frame [m/s²]."""
    rotor_speeds: Signal | None = None
    """Per rotor [rad/s]."""
    commands: Signal | None = None
    """Per rotor, the ESC's throttle in [0, 1]."""
    position: Signal | None = None
    """In the world frame [m]. North-east-down becomes east-north-up."""
    velocity: Signal | None = None
    """In the world frame [m/s]."""
    quaternion_wxyz: Signal | None = None
    """Body to world."""
    voltage: Signal | None = None
    """(samples, 1), of the battery [V]."""
    rate_setpoints: Signal | None = None
    """What the rate loop was told, in the body frame [rad/s]."""
    angle_gain: float | None = None
    """Of an autopilot that holds the attitude to which commanded rates add up [1/s]."""
    layout: tuple[Rotor, ...] | None = None
    """Rotor order and spin from the log's own parameters, scaled to a mean arm of 1."""
    untracked: str | None = None
    """Why a velocity or attitude that was logged is left out, and the cure. Also in `warnings`."""
    warnings: tuple[str, ...] = field(default=())
    """What was wrong with the file, in sentences."""


SIGNALS = (
    "gyro",
    "accel",
    "rotor_speeds",
    "commands",
    "position",
    "velocity",
    "quaternion_wxyz",
    "voltage",
    "rate_setpoints",
)
"""The fields of a `FlightLog` that hold a `Signal`."""
