"""The hidden truth of a simulated flight: what the plant knows and the controller does not."""

import math
import os
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec.structs import force_setattr, replace

from gustline.files.documents import (
    Document,
    Vector,
    read_preset,
    require,
    require_classes,
    require_positive,
    write_toml,
)
from gustline.sim.avionics.parts import (
    Autopilot,
    Estimator,
    Flaw,
    Imu,
    Link,
    Signals,
    require_within,
)
from gustline.vehicle import Array, Obstacle
from gustline.vehicle.obstacle import require_obstacles


class Bump(Document, frozen=True, kw_only=True):
    """Extra drag along each body axis, a Gaussian of that axis' airspeed."""

    force: float  # N, at the peak
    airspeed: float = 5.0  # m/s, of the peak
    width: float = 1.0  # m/s, the standard deviation

    def __post_init__(self) -> None:
        require_positive(self, "force", or_zero=True)
        require_positive(self, "airspeed", "width")


class Aerodynamics(Document, frozen=True, kw_only=True):
    """The drag at body-frame airspeed v. An unset term is the vehicle's, or the plant's default."""

    rotor: float | None = None  # N / (m/s) in the rotors' plane at hover; grows with their speed
    linear: Vector | None = None  # N / (m/s)
    quadratic: Vector | None = None  # N / (m/s)², times ‖v‖ v
    per_axis_quadratic: Vector | None = None  # N / (m/s)², times |vᵢ| vᵢ
    bump: Bump | None = None

    def __post_init__(self) -> None:
        require_positive(self, "rotor", "linear", "quadratic", "per_axis_quadratic", or_zero=True)


class Turbulence(Document, frozen=True, kw_only=True):
    """Dryden turbulence at low altitude (MIL-F-8785C), its longitudinal axis along x."""

    wind_speed: float = 7.7  # m/s at 6 m: 7.7 is light, 15.4 moderate, 23.1 severe
    altitude: float = 10.0  # m
    airspeed: float = 10.0  # m/s, at which the frozen field is crossed

    def __post_init__(self) -> None:
        require_within(self, "wind_speed", 0, 100, "m/s")
        require_within(self, "altitude", 1, 300, "m")
        require_within(self, "airspeed", 0.1, 100, "m/s")


class Payload(Document, frozen=True, kw_only=True):
    """A point mass at the centre of mass, carried from `pick_up` until `drop`."""

    mass: float  # kg
    pick_up: float = 0.0  # s
    drop: float | None = None  # s

    def __post_init__(self) -> None:
        require_positive(self, "mass", "pick_up", "drop", or_zero=True)
        require_within(self, "mass", 0, 1e5, "kg")
        require(self.drop is None or self.drop > self.pick_up, "`drop` must come after `pick_up`")


class RotorFault(Document, frozen=True, kw_only=True):
    """One rotor's thrust and torque fall to `health`, evenly over `duration` from `time`."""

    rotor: int = 0  # counted from 0, in the vehicle's order
    health: float  # the share that remains
    time: float = 0.0  # s
    duration: float = 0.0  # s

    def __post_init__(self) -> None:
        require_positive(self, "rotor", "time", "duration", or_zero=True)
        require_within(self, "health", 0, 1)


class Wall(Document, frozen=True, kw_only=True):
    """A plane that stops the centre of mass, as if the vehicle flew in a light cage."""

    point: Vector  # m, any on the plane
    normal: Vector = (-1.0, 0.0, 0.0)  # towards the side on which the vehicle flies
    friction: float = 0.3

    def __post_init__(self) -> None:
        require(len(self.point) == len(self.normal) == 3, "give `point` and `normal` as x, y and z")
        require_within(self, "point", -1e6, 1e6, "m")
        require(1e-9 < math.hypot(*self.normal) < math.inf, "`normal` needs a direction")
        require_within(self, "friction", 0, 2)


class Deck(Document, frozen=True, kw_only=True):
    """A ground that slopes, travels and heaves. It is a plane without an edge."""

    slope: tuple[float, float] = (0.0, 0.0)  # its rise per metre along x and y
    velocity: tuple[float, float] = (0.0, 0.0)  # m/s along x and y
    heave: float = 0.0  # m, the amplitude of a sine
    heave_period: float = 5.0  # s

    def __post_init__(self) -> None:
        require(len(self.slope) == len(self.velocity) == 2, "give `slope` and `velocity` as x, y")
        require_within(self, "slope", -0.5, 0.5, "metres per metre")
        require_within(self, "velocity", -50, 50, "m/s")
        require_within(self, "heave", 0, 10, "m")
        require_within(self, "heave_period", 0.5, 1000, "s")

    def position_at(self, time: float) -> Array:
        """Of the point on it that starts at the origin [m]."""
        phase = math.tau * time / self.heave_period
        return np.array([*(time * v for v in self.velocity), self.heave * math.sin(phase)])

    def velocity_at(self, time: float) -> Array:
        """[m/s]"""
        frequency = math.tau / self.heave_period
        return np.array([*self.velocity, self.heave * frequency * math.cos(frequency * time)])

    @property
    def normal(self) -> Array:
        """The unit vector that points up from it."""
        return np.array([-self.slope[0], -self.slope[1], 1]) / math.hypot(*self.slope, 1)

    def clearance(self, time: float, position: Array) -> float:
        """How far the centre of mass is from resting on it, along the normal [m]."""
        return float((position - self.position_at(time)) @ self.normal)


class SlungLoad(Document, frozen=True, kw_only=True):
    """A point mass on a cable from the centre of mass. It starts straight below."""

    mass: float  # kg
    length: float = 1.0  # m

    def __post_init__(self) -> None:
        require_within(self, "mass", 1e-6, 1e5, "kg")
        require_within(self, "length", 0.05, 100, "m")


class Battery(Document, frozen=True, kw_only=True):
    """A battery whose voltage scales every throttle."""

    voltage: float | None = None  # V at rest, at the start; unset, the motor's `voltage` or 12
    drain: float = 0.1  # the share of that lost, evenly, over `duration`
    duration: float = 60.0  # s
    sag: float = 0.05  # the share lost at full thrust

    def __post_init__(self) -> None:
        require_positive(self, "voltage", "duration")
        require_within(self, "drain", 0, 0.5)
        require_within(self, "sag", 0, 0.4)


class Noise(Document, frozen=True, kw_only=True):
    """White sensor noise: standard deviations per axis and sample."""

    position: float = 0.001  # m
    attitude: float = 0.002  # rad
    velocity: float = 0.01  # m/s
    body_rates: float = 0.01  # rad/s
    specific_force: float = 0.05  # m/s²
    rotor_speeds: float = 1.0  # rad/s

    def __post_init__(self) -> None:
        require_positive(self, *self.__struct_fields__, or_zero=True)


class Scenario(Document, frozen=True, kw_only=True):
    """The air, faults, sensors and timing of a flight. The same seed gives the same flight."""

    format: Literal[1, 2] = 2
    seed: int = 0

    wind: Vector = (0.0, 0.0, 0.0)  # m/s, the air's steady velocity in the world frame
    gusts: float = 0.0  # m/s RMS per horizontal axis, at 0.2 to 2 rad/s
    turbulence: Turbulence | None = None
    ground: bool = False  # on which the centre of mass rests at z = 0
    deck: Deck | None = None  # the ground's slope and motion; it sets `ground`
    ground_effect: float = 0.0  # the share of thrust that is gained on the `ground`

    drag: Aerodynamics = Aerodynamics()
    mass_factor: float = 1.0  # the true value over the vehicle file's
    inertia_factor: float = 1.0
    lag_factors: tuple[float, float] | None = None  # of the motors' time constant, up and down
    center_of_mass: Vector = (0.0, 0.0, 0.0)  # from the vehicle file's, in arm lengths
    thrust_factor: float = 1.0  # the true thrust over the commanded one, in hover
    thrust_exponent: float = 1.0  # the true thrust goes as the commanded one to this power
    payload: Payload | None = None
    rotor_fault: RotorFault | None = None
    rotor_order: tuple[int, ...] | None = None  # for each rotor, whose command it really gets
    battery: Battery | None = None
    wall: Wall | None = None
    slung_load: SlungLoad | None = None
    obstacles: tuple[Obstacle, ...] = ()  # where they are at time 0; to touch one is to crash
    obstacle_noise: float = 0.0  # m, white, per axis of each reported centre
    obstacle_delay: float = 0.0  # s, the reports' age, which the controller is not told

    imu: Imu | None = None  # with one, the controller also gets its specific force
    estimator: Estimator | None = None  # it runs on `imu`, or else on the default one
    autopilot: Autopilot | None = None  # follows commanded body rates; unset, an ideal loop does
    rate_time_constant: float = 0.03  # s, of that ideal loop
    attitude_gain: Vector = (6.5, 6.5, 2.8)  # 1/s, from a commanded attitude's error to the rates
    link: Link | None = None
    replay: str | None = None  # a table of an estimate beside the truth, whose errors are added
    signals: Signals | None = None
    noise: Noise | None = None
    extra_sensors: bool = False  # the controller also gets rotor speeds and specific force
    glitches: float = 0.0  # the share of velocity samples that are wild
    glitch_size: float = 3.0  # m/s, their standard deviation per axis
    delay: float = 0.0  # s, from a state's time stamp until its command arrives
    jitter: float = 0.0  # each period varies evenly by up to this share
    dropouts: float = 0.0  # the share of samples that never arrive

    crash_distance: float = 50.0  # m from the reference, beyond the distance at the start

    def __post_init__(self) -> None:
        require_classes(self, turbulence=Turbulence, drag=Aerodynamics, payload=Payload)
        require_classes(self, rotor_fault=RotorFault, battery=Battery, noise=Noise)
        require_classes(self, imu=Imu, estimator=Estimator, autopilot=Autopilot)
        require_classes(self, link=Link, signals=Signals, wall=Wall, slung_load=SlungLoad)
        force_setattr(self, "format", 2)  # which only adds keys
        require_classes(self, deck=Deck)
        force_setattr(self, "obstacles", require_obstacles(self.obstacles))
        require_within(self, "obstacle_noise", 0, 10, "m")
        require_within(self, "obstacle_delay", 0, 10, "s")
        if self.deck:
            force_setattr(self, "ground", True)
        require(
            not (self.slung_load and self.ground),
            "a `slung_load` would fall through the `ground`; remove one of them",
        )
        if isinstance(self.replay, os.PathLike):
            force_setattr(self, "replay", os.fspath(self.replay))
        require(0 <= self.seed < 2**63, f"`seed` is {self.seed}; give a whole number of 0 or more")
        require(len(self.wind) == 3, f"`wind` is {self.wind}; give x, y and z")
        require_within(self, "wind", -100, 100, "m/s")
        require_within(self, "gusts", 0, 50, "m/s")
        require_within(self, "mass_factor", 0.1, 10)
        require_within(self, "inertia_factor", 0.1, 10)
        require_within(self, "lag_factors", 0, 10)
        require_within(self, "rate_time_constant", 0.01, 0.5, "s")
        require_within(self, "attitude_gain", 1, 50, "per second")
        require(len(self.attitude_gain) == 3, "give `attitude_gain` as roll, pitch and yaw")
        require_within(self, "ground_effect", 0, 1)
        require(len(self.center_of_mass) == 3, "give `center_of_mass` as x, y and z")
        require_within(self, "center_of_mass", -0.5, 0.5, "arm lengths")
        require_within(self, "thrust_factor", 0.3, 3)
        require_within(self, "thrust_exponent", 0.3, 3)
        require_within(self, "glitches", 0, 1)
        require_within(self, "delay", 0, 0.5, "s")
        require_within(self, "jitter", 0, 0.9)
        require_within(self, "dropouts", 0, 0.9)
        require_positive(self, "glitch_size", "crash_distance")

    @property
    def link_delay(self) -> float:
        """The link's nominal delay there and back [s], which a user would tell the controller."""
        return self.link.state_delay + self.link.command_delay if self.link else 0.0

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Scenario":
        """A preset by its name, or a TOML file. Its `replay` is looked for beside it."""
        scenario = read_preset(source, SCENARIOS, cls)
        if not scenario.replay:
            return scenario
        return replace(scenario, replay=str((Path(source).parent / scenario.replay).resolve()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a TOML file that `load` reads back."""
        beside = self.replay and os.path.relpath(self.replay, Path(path).parent.resolve())
        write_toml(path, replace(self, replay=beside))


_REAL = Scenario(
    ground_effect=0.15,
    center_of_mass=(0.02, -0.01, 0.0),
    thrust_factor=0.97,
    thrust_exponent=1.1,
    imu=Imu(),
    autopilot=Autopilot(),
    link=Link(),
)
# The cameras' own pose, stamped when it was taken, so that their latency is part of the link's.
_CAMERAS = replace(
    _REAL,
    link=Link(state_delay=0.02),
    noise=Noise(position=0.0005, velocity=0.0, body_rates=0.0, specific_force=0.0),
)
_ABSENT = Flaw(absent=True)


def _fed_by(rate: float, latency: float, degrees_off: float, **errors: float) -> Scenario:
    heading = math.radians(degrees_off)
    fixes = Estimator(rate=rate, latency=latency, heading_offset=heading, **errors)
    return replace(_REAL, estimator=fixes)


SCENARIOS = {
    "calm": Scenario(),
    "windy": Scenario(wind=(5.0, -3.0, 0.0), noise=Noise()),
    "gusty": Scenario(wind=(4.0, 2.0, 0.0), gusts=1.5, noise=Noise()),
    "mocap": replace(_REAL, estimator=Estimator()),
    "mocap-differenced": replace(
        _CAMERAS, signals=Signals(differenced_velocity=True, velocity=Flaw(lag=0.04))
    ),
    "mocap-pose": replace(
        _CAMERAS, signals=Signals(velocity=_ABSENT, body_rates=_ABSENT, specific_force=_ABSENT)
    ),
    "vio": _fed_by(30, 0.06, 0.5, position_noise=0.005, wander=0.05, velocity_noise=0.03),
    "rtk": _fed_by(
        5, 0.11, 2, position_noise=0.01, wander=0.01, wander_time=5, velocity_noise=0.05
    ),
    "gps": _fed_by(5, 0.11, 3, position_noise=0.05, wander=0.5, velocity_noise=0.08),
    # Section 6.4.3 of the thesis: the rigid body, motors with no lag, and drag (6.23) alone.
    "thesis": Scenario(
        drag=Aerodynamics(
            rotor=0.0,
            linear=(0.0, 0.0, 0.0),
            quadratic=(0.0, 0.0, 0.0),
            per_axis_quadratic=(0.01, 0.01, 0.05),
        ),
        lag_factors=(0.0, 0.0),
    ),
}
