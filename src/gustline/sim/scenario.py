"""The hidden truth of a simulated flight: what the plant knows and the controller does not."""

import math
import os
from pathlib import Path
from typing import Literal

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
    require_place,
    require_within,
)
from gustline.sim.scenario_tables import (
    Aerodynamics,
    Battery,
    Deck,
    Noise,
    Payload,
    RotorFault,
    SlungLoad,
    Turbulence,
    Wall,
)
from gustline.vehicle import Obstacle
from gustline.vehicle.obstacle import require_obstacles


class Scenario(Document, frozen=True, kw_only=True):
    """The air, faults, sensors and timing of a flight. The same seed gives the same flight."""

    format: Literal[1, 2] = 2
    """The file's version."""
    seed: int = 0
    """Of gusts, turbulence, noise, glitches, timing and the avionics' errors."""

    wind: Vector = (0.0, 0.0, 0.0)
    """The air's steady velocity, in the world frame [m/s]."""
    gusts: float = 0.0
    """Their RMS on each horizontal axis, at 0.2 to 2 rad/s [m/s]."""
    turbulence: Turbulence | None = None
    """`Turbulence` on top of those."""
    ground: bool = False
    """A floor with friction, on which the centre of mass rests at z = 0.

    A flight that starts there starts with its rotors at idle.
    """
    deck: Deck | None = None
    """A `Deck`: the ground's slope and motion. It sets `ground`."""
    ground_effect: float = 0.0
    """The share of thrust that is gained on the `ground`.

    It fades with the height h as Cheeseman and Bennett's 1 / (1 − (R / 4h)²), with the arm as R.
    """

    drag: Aerodynamics = Aerodynamics()
    """The true `Aerodynamics`."""
    mass_factor: float = 1.0
    """The true mass over the vehicle file's."""
    inertia_factor: float = 1.0
    """Likewise."""
    lag_factors: tuple[float, float] | None = None
    """The true lags, up and down, over the motor's. Unset, 0.66 and 1.32; in RotorPy 1 and 1."""
    center_of_mass: Vector = (0.0, 0.0, 0.0)
    """The true one, from the vehicle file's, in the body frame [arm lengths]."""
    thrust_factor: float = 1.0
    """The true thrust over the commanded one, in hover."""
    thrust_exponent: float = 1.0
    """The true thrust goes as the commanded one to this power."""
    payload: Payload | None = None
    """A `Payload`."""
    rotor_fault: RotorFault | None = None
    """A `RotorFault`."""
    rotor_order: tuple[int, ...] | None = None
    """For each rotor, whose command it really gets: [1, 0, 2, 3] swaps the first two."""
    battery: Battery | None = None
    """A `Battery`."""
    wall: Wall | None = None
    """A `Wall`."""
    slung_load: SlungLoad | None = None
    """A `SlungLoad`."""
    obstacles: tuple[Obstacle, ...] = ()
    """Each `Obstacle`, where it is at time 0. To touch one is to crash."""
    obstacle_noise: float = 0.0
    """White, on each axis of a reported centre [m]."""
    obstacle_delay: float = 0.0
    """The reports' age, which the controller is not told [s]."""

    tracked_point: Vector = (0.0, 0.0, 0.0)
    """Whose motion is measured and scored, from the centre of mass [arm lengths, body frame]."""
    imu: Imu | None = None
    """An `Imu`. The body rates are then its gyro's, and the controller gets its specific force."""
    estimator: Estimator | None = None
    """An onboard `Estimator`. It runs on `imu`, or else on the default one."""
    autopilot: Autopilot | None = None
    """The `Autopilot` that follows commanded body rates. Unset, an ideal loop does."""
    rate_time_constant: float = 0.03
    """The lag of that ideal loop [s]."""
    attitude_gain: Vector = (6.5, 6.5, 2.8)
    """From a commanded attitude's error to the rates, in roll, pitch and yaw [1/s]."""
    link: Link | None = None
    """A `Link`."""
    replay: str | None = None
    """The path of a table of an estimate beside the truth, whose errors are added."""
    signals: Signals | None = None
    """Flaws in single `Signals`."""
    noise: Noise | None = None
    """White sensor `Noise`."""
    extra_sensors: bool = False
    """The controller also gets rotor speeds and specific force. They are always recorded."""
    glitches: float = 0.0
    """The share of velocity samples that are wild."""
    glitch_size: float = 3.0
    """Their standard deviation on each axis [m/s]."""
    delay: float = 0.0
    """From a state's stamp until its command arrives, beyond the link's and the motor's [s]."""
    jitter: float = 0.0
    """Each period varies evenly by up to this share. The stamps stay true."""
    dropouts: float = 0.0
    """The share of samples that never arrive. The last command is held."""

    crash_distance: float = 50.0
    """From the reference, beyond the distance at the start [m]."""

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
        require_place(self, "center_of_mass", 0.5)
        require_place(self, "tracked_point", 2)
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
        """Read `source`: a preset's name, or a TOML file. A `replay` is looked for beside that."""
        scenario = read_preset(source, SCENARIOS, cls)
        if not scenario.replay:
            return scenario
        return replace(scenario, replay=str((Path(source).parent / scenario.replay).resolve()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a TOML file that `load` reads back to `path`."""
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
