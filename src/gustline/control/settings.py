"""What can be tuned, and the limits that a flight keeps to."""

import math
import os
from typing import Literal

import numpy as np

from gustline.files.documents import (
    Document,
    Vector,
    read_preset,
    require,
    require_classes,
    require_positive,
    write_toml,
)
from gustline.vehicle import Array

FAR = 1e12  # m


class Limits(Document, frozen=True, kw_only=True):
    """Soft limits on the state. Those left unset do not apply."""

    speed: float | None = None
    """[m/s]"""
    tilt: float | None = None
    """From level [rad], up to π/2."""
    body_rate: float | None = None
    """About each body axis [rad/s]."""
    box_min: Vector | None = None
    """The box's lowest x, y and z in the world frame [m]. -inf leaves a side open."""
    box_max: Vector | None = None
    """Its highest [m]. inf leaves a side open."""

    def __post_init__(self) -> None:
        require_positive(self, "speed", "tilt", "body_rate")
        require((self.tilt or 0) <= math.pi / 2, f"`tilt` is {self.tilt}; give radians, up to π/2")
        low, high = self.box
        require(
            len(low) == len(high) == 3 and all(a < b for a, b in zip(low, high, strict=True)),
            "`box_min` must lie below `box_max` in x, y and z",
        )

    @property
    def box(self) -> tuple[Array, Array]:
        """The corners. An open side lies very far away, which keeps arithmetic on it finite."""
        low = (-FAR,) * 3 if self.box_min is None else self.box_min
        high = (FAR,) * 3 if self.box_max is None else self.box_max
        return np.clip(low, -FAR, FAR), np.clip(high, -FAR, FAR)


class Horizon(Document, frozen=True, kw_only=True):
    """The prediction's intervals, which grow by one ratio from the first to the last."""

    nodes: int = 12
    """The number of intervals, from 2 to 200."""
    first_interval: float = 0.02
    """[s]. The controller's `dt` replaces it, if that is longer."""
    last_interval: float = 0.16
    """[s]"""
    terminal_time: float = 0.3
    """For which the last node's error is charged [s]."""
    motor_lag: bool = True
    """Whether the prediction has the rotors' thrusts as states."""

    def __post_init__(self) -> None:
        require(2 <= self.nodes <= 200, f"`nodes` is {self.nodes}; give 2 to 200")
        require_positive(self, "terminal_time", or_zero=True)
        for name in ("first_interval", "last_interval"):
            value = getattr(self, name)
            require(0.001 <= value <= 0.5, f"`{name}` is {value}; give 0.001 to 0.5 seconds")


class Weights(Document, frozen=True, kw_only=True):
    """The cost per second of each squared error, in SI units."""

    position: float = 300.0
    """On the position's error [m]."""
    velocity: float = 3.0
    """On the velocity's [m/s]."""
    tilt: float = 0.0
    """On half the tilt's [rad]."""
    yaw: float = 3.0
    """On half the heading's [rad]."""
    body_rates: float = 0.01
    """On the body rates' [rad/s]."""
    input: float = 0.0
    """On a thrust fraction's distance from its reference."""
    input_rate: float = 0.005
    """On its change [1/s]."""

    def __post_init__(self) -> None:
        require_positive(self, *self.__struct_fields__, or_zero=True)
        require_positive(self, "position")


class RecursiveSettings(Document, frozen=True, kw_only=True):
    """The `rgp` learner: for each body axis, a GP from velocity to unexplained acceleration."""

    points: int = 20
    """At which each curve is held, from 2 to 50."""
    speed_range: float | None = None
    """They span ± this [m/s]. Unset, the first path's top speed, or 12 √(g × arm) if more."""
    span_path: bool = False
    """Span only that top speed, down to 1 m/s."""
    length_scale: float | None = None
    """[m/s]. Unset, half the range."""
    signal_std: float = 3.0
    """Of the prior [m/s²]."""
    noise_std: float = 1.0
    """Of each observation [m/s²]."""

    def __post_init__(self) -> None:
        require(2 <= self.points <= 50, f"`points` is {self.points}; give 2 to 50")
        require_positive(self, "speed_range", "length_scale", "signal_std", "noise_std")


class AdaptiveSettings(Document, frozen=True, kw_only=True):
    """The `adaptive` learner's GP of drag. Its hyperparameters start from these."""

    harmonics: int = 11
    """Basis functions for each curve, up to 32. 0 leaves the physical mean alone."""
    length_scale: float | None = None
    """[m/s]. Unset, 0.15 × 8 √(g × arm)."""
    signal_std: float = 0.1
    """Of each axis' curve [m/s²]."""
    adapt_hyperparameters: bool = True
    """Whether those two are learned in flight."""

    def __post_init__(self) -> None:
        require(0 <= self.harmonics <= 32, f"`harmonics` is {self.harmonics}; give 0 to 32")
        require_positive(self, "length_scale", "signal_std")


class AvionicsSettings(Document, frozen=True, kw_only=True):
    """What is known of the state estimate. Whatever is left unset is found in flight."""

    bandwidth: float | None = None
    """Of the feedback [rad/s], 0.5 or more. inf leaves it to the weights alone."""
    position_noise: float | None = None
    """The standard deviation of one sample [m], as is each other noise."""
    position_drift: float | None = None
    """Of its jumps beyond what the velocity explains [m/√s]."""
    attitude_noise: float | None = None
    """[rad]"""
    attitude_drift: float | None = None
    """[rad/√s]"""
    velocity_noise: float | None = None
    """[m/s]"""
    velocity_drift: float | None = None
    """[m/s/√s]"""
    velocity_lag: float | None = None
    """Behind the position [s], from −0.1 to 0.3."""
    body_rates_noise: float | None = None
    """[rad/s]"""
    specific_force_noise: float | None = None
    """[m/s²]"""

    def __post_init__(self) -> None:
        noises = [name for name in self.__struct_fields__ if name.endswith(("noise", "drift"))]
        require_positive(self, *noises, or_zero=True)
        require(
            self.bandwidth is None or self.bandwidth >= 0.5,
            f"`bandwidth` is {self.bandwidth}; give 0.5 rad/s or more",
        )
        require(
            -0.1 <= (self.velocity_lag or 0) <= 0.3,
            f"`velocity_lag` is {self.velocity_lag}; give -0.1 to 0.3 seconds",
        )

    @property
    def noise_levels(self) -> dict[str, tuple[float | None, float | None]]:
        """Of translation and rotation, by the filter's names for them."""
        return {
            "value_noise": (self.position_noise, self.attitude_noise),
            "value": (self.position_drift, self.attitude_drift),
            "rate_noise": (self.velocity_noise, self.body_rates_noise),
            "rate": (self.velocity_drift, None),
            "push_noise": (self.specific_force_noise, None),
        }


class Settings(Document, frozen=True, kw_only=True):
    """The controller's tuning. The defaults serve every vehicle."""

    format: Literal[1, 2] = 2
    """The file's version."""
    horizon: Horizon = Horizon()
    """The prediction's `Horizon`."""
    weights: Weights = Weights()
    """The cost's `Weights`."""
    rgp: RecursiveSettings = RecursiveSettings()
    """That learner's `RecursiveSettings`."""
    adaptive: AdaptiveSettings = AdaptiveSettings()
    """That learner's `AdaptiveSettings`."""
    avionics: AvionicsSettings = AvionicsSettings()
    """The `AvionicsSettings`."""
    limits: Limits | None = None
    """Soft `Limits` on the state."""
    feedforward: bool = True
    """Attitude, rates and input references from flatness; else level, still and at hover thrust."""
    max_error: float = 0.5
    """The most position error that the optimiser is shown [m]."""
    rate_time_constant: float = 0.03
    """The lag of the autopilot's rate loop [s]. `adaptive` starts from a little more."""
    yaw_time_constant: float | None = None
    """The same in yaw, where that is much slower [s]."""
    max_angular_acceleration: Vector | None = None
    """At which the autopilot slews the commanded rates, about each body axis [rad/s²]."""
    attitude_gain: Vector = (6.5, 6.5, 2.8)
    """The rates that its attitude loop asks for, per radian about each body axis [1/s]."""
    solver_budget: int = 50
    """The most Riccati solves in a step."""
    solver_anytime: bool = False  # when those are spent, fly the last guess and not the fallback
    command_history: int = 256
    """The steps whose commands are kept: 32, 64, 128 or 256. The delay may be half as long."""

    def __post_init__(self) -> None:
        require_classes(self, horizon=Horizon, weights=Weights, limits=Limits)
        require_classes(
            self, rgp=RecursiveSettings, adaptive=AdaptiveSettings, avionics=AvionicsSettings
        )
        require_positive(self, "max_error", "solver_budget")
        require(self.solver_budget <= 1000, "`solver_budget` is past the limit of 1000")
        require(
            self.command_history in (32, 64, 128, 256),
            f"`command_history` is {self.command_history}; give 32, 64, 128 or 256",
        )
        require(
            0.005 <= self.rate_time_constant <= 0.5,
            f"`rate_time_constant` is {self.rate_time_constant}; give 0.005 to 0.5 seconds",
        )
        require(
            self.yaw_time_constant is None or 0.005 <= self.yaw_time_constant <= 2,
            f"`yaw_time_constant` is {self.yaw_time_constant}; give 0.005 to 2 seconds",
        )
        slew = self.max_angular_acceleration
        require(
            slew is None or (len(slew) == 3 and all(most >= 0.5 for most in slew)),
            f"`max_angular_acceleration` is {slew}; give roll, pitch and yaw, 0.5 rad/s² or more",
        )
        require(
            len(self.attitude_gain) == 3 and all(1 <= gain <= 50 for gain in self.attitude_gain),
            f"`attitude_gain` is {self.attitude_gain}; give roll, pitch and yaw, 1 to 50 a second",
        )
        require(
            self.weights.input > 0 or (self.weights.input_rate > 0 and self.horizon.motor_lag),
            "nothing restrains the inputs; give `weights.input`, or `weights.input_rate` with "
            "`horizon.motor_lag`",
        )

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Settings":
        """Read `source`: a preset ("default", "compact" or "thesis"), or a TOML file."""
        return read_preset(source, _PRESETS, cls)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a TOML file that `load` reads back to `path`."""
        write_toml(path, self)


_PRESETS = {
    "default": Settings(),
    "compact": Settings(
        horizon=Horizon(nodes=5, last_interval=0.2),
        adaptive=AdaptiveSettings(harmonics=0),
        solver_budget=2,
        solver_anytime=True,
        command_history=64,
    ),
    "thesis": Settings(
        horizon=Horizon(
            nodes=5, first_interval=0.2, last_interval=0.2, terminal_time=1.0, motor_lag=False
        ),
        weights=Weights(
            position=10, velocity=0.05, tilt=0.1, yaw=0.1, body_rates=0.05, input=0.1, input_rate=0
        ),
        rgp=RecursiveSettings(span_path=True, length_scale=1.0, signal_std=0.1, noise_std=0.1),
        avionics=AvionicsSettings(bandwidth=math.inf),
        feedforward=False,
        max_error=3.0,
    ),
}
