"""The tables of a scenario that are not avionics: the air, loads, faults, surfaces and noise."""

import math

import numpy as np

from gustline.files.documents import (
    Document,
    Vector,
    require,
    require_positive,
)
from gustline.sim.avionics.parts import (
    require_within,
)
from gustline.vehicle import Array


class Bump(Document, frozen=True, kw_only=True):
    """Extra drag along each body axis, a Gaussian of that axis' airspeed."""

    force: float
    """At the peak [N]."""
    airspeed: float = 5.0
    """Of the peak [m/s]."""
    width: float = 1.0
    """Its standard deviation [m/s]."""

    def __post_init__(self) -> None:
        require_positive(self, "force", or_zero=True)
        require_positive(self, "airspeed", "width")


class Aerodynamics(Document, frozen=True, kw_only=True):
    """The drag at body-frame airspeed v. An unset term is the vehicle's, or the plant's default."""

    rotor: float | None = None
    """In the rotors' plane, at hover [N/(m/s)]. It grows with their speed."""
    linear: Vector | None = None
    """The factor of v on each body axis [N/(m/s)]."""
    quadratic: Vector | None = None
    """That of ‖v‖ v [N/(m/s)²]."""
    per_axis_quadratic: Vector | None = None
    """That of |vᵢ| vᵢ [N/(m/s)²]."""
    bump: Bump | None = None
    """A `Bump` on top of those."""

    def __post_init__(self) -> None:
        require_positive(self, "rotor", "linear", "quadratic", "per_axis_quadratic", or_zero=True)


class Turbulence(Document, frozen=True, kw_only=True):
    """Dryden turbulence at low altitude (MIL-F-8785C) up to 60 rad/s, crossed along x."""

    wind_speed: float = 7.7
    """At a height of 6 m [m/s]: 7.7 is light, 15.4 moderate and 23.1 severe."""
    altitude: float = 10.0
    """For which the spectra hold [m]."""
    airspeed: float = 10.0
    """At which the frozen field is crossed [m/s]."""

    def __post_init__(self) -> None:
        require_within(self, "wind_speed", 0, 100, "m/s")
        require_within(self, "altitude", 1, 300, "m")
        require_within(self, "airspeed", 0.1, 100, "m/s")


class Payload(Document, frozen=True, kw_only=True):
    """A point mass at the centre of mass, carried from `pick_up` until `drop`."""

    mass: float
    """[kg]"""
    pick_up: float = 0.0
    """[s]"""
    drop: float | None = None
    """[s]. Unset, it is kept."""

    def __post_init__(self) -> None:
        require_positive(self, "mass", "pick_up", "drop", or_zero=True)
        require_within(self, "mass", 0, 1e5, "kg")
        require(self.drop is None or self.drop > self.pick_up, "`drop` must come after `pick_up`")


class RotorFault(Document, frozen=True, kw_only=True):
    """One rotor's thrust and torque fall to `health`, evenly over `duration` from `time`."""

    rotor: int = 0
    """Counted from 0, in the vehicle's order."""
    health: float
    """The share that remains."""
    time: float = 0.0
    """[s]"""
    duration: float = 0.0
    """[s]"""

    def __post_init__(self) -> None:
        require_positive(self, "rotor", "time", "duration", or_zero=True)
        require_within(self, "health", 0, 1)


class Wall(Document, frozen=True, kw_only=True):
    """A stiff plane that stops the centre of mass and gives no torque, as for a caged vehicle."""

    point: Vector
    """Any on the plane, in the world frame [m]."""
    normal: Vector = (-1.0, 0.0, 0.0)
    """Towards the side on which the vehicle flies."""
    friction: float = 0.3
    """Its coefficient."""

    def __post_init__(self) -> None:
        require(len(self.point) == len(self.normal) == 3, "give `point` and `normal` as x, y and z")
        require_within(self, "point", -1e6, 1e6, "m")
        require(1e-9 < math.hypot(*self.normal) < math.inf, "`normal` needs a direction")
        require_within(self, "friction", 0, 2)


class Deck(Document, frozen=True, kw_only=True):
    """A ground without an edge that slopes, travels and heaves. Only the built-in plant has it.

    Friction carries the vehicle, which creeps down a slope of 0.2 at 7 mm/s.
    """

    slope: tuple[float, float] = (0.0, 0.0)
    """Its rise per metre along the world's x and y."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """Along those [m/s]."""
    heave: float = 0.0
    """The amplitude of a sine [m]."""
    heave_period: float = 5.0
    """[s]"""

    def __post_init__(self) -> None:
        require(len(self.slope) == len(self.velocity) == 2, "give `slope` and `velocity` as x, y")
        require_within(self, "slope", -0.5, 0.5, "metres per metre")
        require_within(self, "velocity", -50, 50, "m/s")
        require_within(self, "heave", 0, 10, "m")
        require_within(self, "heave_period", 0.5, 1000, "s")

    def position_at(self, time: float) -> Array:
        """Where the point on it that starts at the origin is [m], at `time` [s]."""
        phase = math.tau * time / self.heave_period
        return np.array([*(time * v for v in self.velocity), self.heave * math.sin(phase)])

    def velocity_at(self, time: float) -> Array:
        """In the world frame [m/s], at `time` [s]."""
        frequency = math.tau / self.heave_period
        return np.array([*self.velocity, self.heave * frequency * math.cos(frequency * time)])

    @property
    def normal(self) -> Array:
        """The unit vector that points up from it."""
        return np.array([-self.slope[0], -self.slope[1], 1]) / math.hypot(*self.slope, 1)

    def clearance(self, time: float, position: Array) -> float:
        """How far `position` [m] is from resting on it at `time` [s], along the normal [m]."""
        return float((position - self.position_at(time)) @ self.normal)


class SlungLoad(Document, frozen=True, kw_only=True):
    """A point mass without drag, on a cable from the centre of mass that can go slack.

    It starts straight below, and cannot be combined with `ground`.
    """

    mass: float
    """[kg]"""
    length: float = 1.0
    """Of the cable [m]."""

    def __post_init__(self) -> None:
        require_within(self, "mass", 1e-6, 1e5, "kg")
        require_within(self, "length", 0.05, 100, "m")


class Battery(Document, frozen=True, kw_only=True):
    """A battery whose voltage scales every throttle. The controller sees that voltage."""

    voltage: float | None = None
    """At rest, at the start [V]. Unset, the motor's `voltage`, or 12."""
    drain: float = 0.1
    """The share of that which is lost, evenly, over `duration`."""
    duration: float = 60.0
    """[s]"""
    sag: float = 0.05
    """The share that is lost at full thrust."""

    def __post_init__(self) -> None:
        require_positive(self, "voltage", "duration")
        require_within(self, "drain", 0, 0.5)
        require_within(self, "sag", 0, 0.4)


class Noise(Document, frozen=True, kw_only=True):
    """White sensor noise: standard deviations per axis and sample."""

    position: float = 0.001
    """[m]"""
    attitude: float = 0.002
    """[rad]"""
    velocity: float = 0.01
    """[m/s]"""
    body_rates: float = 0.01
    """[rad/s]"""
    specific_force: float = 0.05
    """[m/s²]"""
    rotor_speeds: float = 1.0
    """[rad/s]"""

    def __post_init__(self) -> None:
        require_positive(self, *self.__struct_fields__, or_zero=True)
