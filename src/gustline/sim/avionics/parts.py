"""A scenario's tables for the avionics. Sizes are per axis, and the seed draws their signs."""

import math

from gustline.files.documents import Document, Vector, require, require_classes, require_positive

PERIOD = 2000  # µs, of the IMU, the onboard estimator and the rate loop
STEP = PERIOD / 1e6  # s


def require_within(document: object, name: str, low: float, high: float, unit: str = "") -> None:
    value = getattr(document, name)
    numbers = () if value is None else value if isinstance(value, tuple | list) else (value,)
    require(
        all(low <= number <= high for number in numbers),
        f"`{name}` is {value}; give {low:g} to {high:g} {unit}".rstrip(),
    )


def require_place(document: object, name: str, farthest: float) -> None:
    require(len(getattr(document, name)) == 3, f"give `{name}` as x, y and z")
    require_within(document, name, -farthest, farthest, "arm lengths")


class Imu(Document, frozen=True, kw_only=True):
    """A gyro and an accelerometer, published behind second-order Butterworth filters."""

    position: Vector = (0.0, 0.0, 0.0)
    """From the centre of mass, in the body frame [arm lengths]."""
    mounting: float = math.radians(1)
    """Its tilt against the body, in a direction that the seed draws [rad]."""
    accel_bias: float = 0.1
    """The standard deviation from which each axis' bias is drawn [m/s²]."""
    gyro_bias: float = 0.002
    """Likewise [rad/s]."""
    accel_noise: float = 0.1
    """White, in each 2 ms sample [m/s²]."""
    gyro_noise: float = 0.005
    """Likewise [rad/s]."""
    accel_vibration: float = 2.0
    """Its RMS in hover [m/s²]. Each rotor shakes at its own speed, in step with its thrust.

    A sample is the mean over its 2 ms, so fast rotors show less.
    """
    gyro_vibration: float = 0.05
    """Likewise [rad/s]."""
    accel_cutoff: float = 30.0
    """Of the filter [Hz]."""
    gyro_cutoff: float = 40.0
    """Likewise [Hz]."""

    def __post_init__(self) -> None:
        require_place(self, "position", 1)
        sizes = (name for name in self.__struct_fields__ if name != "position")
        require_positive(self, *sizes, or_zero=True)
        require_within(self, "mounting", 0, 0.3, "rad")
        require_within(self, "accel_bias", 0, 2, "m/s²")
        require_within(self, "gyro_bias", 0, 0.2, "rad/s")
        require_within(self, "accel_cutoff", 5, 200, "Hz")
        require_within(self, "gyro_cutoff", 10, 200, "Hz")


class Estimator(Document, frozen=True, kw_only=True):
    """An onboard Kalman filter, and the fixes that it gets. The defaults are motion capture's."""

    rate: float = 100.0
    """Of the fixes [Hz]."""
    latency: float = 0.02
    """From a fix's measurement until the filter has it [s]."""
    position_noise: float = 0.0005
    """White [m]."""
    wander: float = 0.0
    """The standard deviation of the position's Gauss–Markov error, which starts at 0 [m]."""
    wander_time: float = 30.0
    """Its correlation time [s]."""
    velocity_noise: float | None = None
    """White [m/s]. Unset, a fix has no velocity."""
    heading_offset: float = 0.0
    """To a side that the seed draws [rad]."""

    def __post_init__(self) -> None:
        require_within(self, "rate", 1, 500, "Hz")
        require_within(self, "latency", 0, 0.5, "s")
        require_within(self, "position_noise", 0, 10, "m")
        require_within(self, "wander", 0, 100, "m")
        require_within(self, "velocity_noise", 0, 10, "m/s")
        require_within(self, "heading_offset", 0, 1, "rad")
        require_positive(self, "wander_time")


class AngleLoop(Document, frozen=True, kw_only=True):
    """As ArduCopter does, it integrates the commanded rates into an attitude, and holds that."""

    gain: float = 4.5
    """With which the estimated attitude is held to that [1/s]."""
    max_acceleration: Vector = (19.2, 19.2, 4.7)
    """How fast the commanded rates may change, about each body axis [rad/s²]."""

    def __post_init__(self) -> None:
        require_within(self, "gain", 0, 30, "per second")
        require_positive(self, "max_acceleration")


class Autopilot(Document, frozen=True, kw_only=True):
    """A PID loop on the gyro's rates, tuned from the vehicle file."""

    bandwidth: float = 20.0
    """The rates trail by its inverse, at a damping ratio of 0.7 [rad/s]. Real ones have 12 to 30.

    Where the filters and the motors' delay forbid it, it is cut to what stays steady.
    """
    integral: float = 1.5
    """The integral gain over the proportional one [1/s]. The integrator starts trimmed."""
    derivative_cutoff: float = 40.0
    """Of the derivative term's filter [Hz]."""
    angle_loop: AngleLoop | None = None
    """An `AngleLoop` in front of it."""

    def __post_init__(self) -> None:
        require_classes(self, angle_loop=AngleLoop)
        require_within(self, "bandwidth", 2, 60, "rad/s")
        require_within(self, "integral", 0, 10, "per second")
        require_within(self, "derivative_cutoff", 5, 200, "Hz")


class Link(Document, frozen=True, kw_only=True):
    """Between the vehicle and the controller's computer. States keep their measurement's stamp."""

    state_delay: float = 0.015
    """To the controller [s]."""
    command_delay: float = 0.015
    """And back [s]."""
    jitter: float = 0.2
    """Each delay varies evenly by up to this share. Commands keep their order."""
    loss: float = 0.01
    """The share of states, and of commands, that never arrive. The last command is held."""

    def __post_init__(self) -> None:
        require_within(self, "state_delay", 0, 0.25, "s")
        require_within(self, "command_delay", 0, 0.25, "s")
        require_within(self, "jitter", 0, 1)
        require_within(self, "loss", 0, 0.9)


class Flaw(Document, frozen=True, kw_only=True):
    """What is wrong with one signal from `start` until `end`, in the order in which it acts."""

    delay: float = 0.0
    """By which it is older than its stamp says [s]."""
    lag: float = 0.0
    """Of a first-order low-pass filter [s]."""
    rate: float | None = None
    """At which it is updated [Hz]. It is held in between."""
    wrong_frame: bool = False
    """A velocity is in the body frame; body rates or a specific force are in the world's."""
    order: str = "xyz"
    """The axes that it gives in turn. The attitude may have four, as in "xyzw"."""
    scale: Vector = (1.0, 1.0, 1.0)
    """A factor on each axis; for the attitude, on the quaternion's x, y and z.

    North-east-down is the order "yxz" with the scale 1, 1, −1. Degrees are 57.3.
    """
    bias: Vector = (0.0, 0.0, 0.0)
    """Added, in the signal's unit. For the attitude, a rotation vector in the world frame [rad]."""
    stuck: str = ""
    """The axes, such as "z", that repeat their last value before `start` exactly.

    An attitude takes only "xyz". With that on every signal, only the state's stamps advance.
    """
    absent: bool = False
    """The controller gets None, or for the position or the attitude NaN. It is still recorded."""
    start: float = 0.0
    """[s]"""
    end: float | None = None
    """[s]. Unset, it lasts."""

    def __post_init__(self) -> None:
        require_within(self, "delay", 0, 2, "s")
        require_within(self, "lag", 0, 10, "s")
        require_within(self, "bias", -1e6, 1e6)
        require(len(self.bias) == 3, f"`bias` is {self.bias}; give x, y and z")
        require_within(self, "scale", -1e6, 1e6)
        require(len(self.scale) == 3, f"`scale` is {self.scale}; give x, y and z")
        require(
            sorted(self.order) in (list("xyz"), list("wxyz")),
            f'`order` is {self.order!r}; give each of x, y and z once, as in "yxz"',
        )
        require(
            isinstance(self.stuck, str) and set(self.stuck) <= set("xyz"),
            f'`stuck` is {self.stuck!r}; give its axes, as in "z" or "xyz"',
        )
        require_positive(self, "rate")
        require_positive(self, "start", or_zero=True)
        require(self.end is None or self.end > self.start, "`end` must come after `start`")


class Signals(Document, frozen=True, kw_only=True):
    """Plain flaws in the signals that the controller gets."""

    position: Flaw | None = None
    """Its `Flaw`."""
    attitude: Flaw | None = None
    """Likewise."""
    velocity: Flaw | None = None
    """Likewise."""
    body_rates: Flaw | None = None
    """Likewise."""
    specific_force: Flaw | None = None
    """Likewise."""
    differenced_velocity: bool = False
    """The velocity is the change of the measured position, over the time."""

    def __post_init__(self) -> None:
        require_classes(self, position=Flaw, attitude=Flaw, velocity=Flaw)
        require_classes(self, body_rates=Flaw, specific_force=Flaw)
        for name in ("position", "velocity", "body_rates", "specific_force"):
            flaw = getattr(self, name)
            require(not flaw or "w" not in flaw.order, f"`{name}.order` has a w; give x, y and z")
        require(
            not any(flaw and flaw.wrong_frame for flaw in (self.position, self.attitude)),
            "a position or an attitude has no `wrong_frame`; give it an `order` and a `scale`",
        )
        if self.attitude:
            require(
                len(set(self.attitude.stuck)) in (0, 3),
                'an attitude is stuck only as a whole; give "xyz"',
            )
            require(all(self.attitude.scale), "`attitude.scale` has a 0; give other factors")
