"""What the filter expects of the sensors and the motion before it has seen any."""

from typing import NamedTuple

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.estimation.noise import LEVELS, NoiseLevels
from gustline.control.model.symbols import beyond
from gustline.control.settings import Settings


class Fault(NamedTuple):
    """All in the unit that `Unknowns.faults` gives."""

    doubt: float  # the first standard deviation
    drift: float = 0.0  # in a second; 0 too where that is estimated
    least: float = -np.inf
    most: float = np.inf


_FILTERED = Fault(0.005, 1e-4, -0.1, 0.1)  # the lag of an autopilot's low-pass filter
FAULTS = {
    "heading": Fault(0.01, 2e-3),  # until `evidence` releases the rest
    "mounting": Fault(0.015, 0.0, -0.3, 0.3),  # an autopilot is mounted about a degree off
    "twist": Fault(0.08, 0.0, -1.0, 1.0),  # a rigid body is lined up with the cameras by eye
    "tracked_height": Fault(0.1, 0.0, -2.0, 2.0),  # markers and autopilots sit on top
    "velocity_bias": Fault(0.05, 0.0, -3.0, 3.0),
    "velocity_scale": Fault(0.005, 1e-4, -0.6, 0.6),  # `forgetting` frees that of optical flow
    "velocity_height": Fault(0.05, 0.0, -1.0, 1.0),
    "gyroscope_bias": Fault(0.01, 0.0, -1.0, 1.0),
    "accelerometer_bias": Fault(0.2),
    "accelerometer_place": Fault(0.1, 0.0, -1.0, 1.0),
    "thrust_bias": Fault(0.02, 0.01),  # the thrust curve's error moves with the thrust
    # A false one spoils a flip, so only the lasting evidence that `forgetting` asks for frees it.
    # One that is falsely negative rocks the vehicle, and the rocking then seems to prove it.
    "position_lag": Fault(0.001, 1e-4, -0.02, 0.2),
    "attitude_lag": Fault(0.01, 1e-4, -0.1, 0.1),
    "velocity_lag": Fault(0.055, 1e-4, -0.1, 0.3),  # differenced and smoothed, it is 20–80 ms late
    "gyroscope_lag": _FILTERED,
    "accelerometer_lag": _FILTERED,
    "thrust_lag": _FILTERED,
    "spin_up": Fault(0.1, 0.0, -0.5, 0.5),  # real rotors have 0.04 to 0.25 s
    "rate_scale": Fault(0.05, 1e-4, -0.9, 0.9),  # a radio's stick range may be wrongly stated
    "integral_gain": Fault(2.0, 0.01, 0.0, 12.0),  # ArduCopter's angle loop acts as one of 4.5/s
    "loop_shape": Fault(0.3, 0.0, -1.2, 0.8),  # damping ratios from 0.5 to 1.4
    "imbalance": Fault(0.02, 0.0, -0.3, 0.3),  # a few millimetres on a small vehicle
}


def faults(knows_drag: bool) -> dict[str, Fault]:
    """In a turn the attitude's faults look like drag, so without a model of that they are fixed."""
    fixed = () if knows_drag else ("heading", "mounting", "attitude_lag", "position_lag")
    return FAULTS | {name: FAULTS[name]._replace(doubt=1e-4, drift=0.0) for name in fixed}


# Of each noise level, as a standard deviation: the least, the first and the most. The least keeps
# the filter listening on a perfect simulator, and the first suits motion capture.
_TRANSLATION = {
    "value": (5e-4, 5e-4, 1.0),  # m/√s
    "rate": (3e-3, 3e-3, 1.0),  # m/s/√s
    "push": (2e-3, 0.7, 1.0),  # m/s²/√s; at first nothing is known of the wind
    "bias": (1e-3, 1e-3, 10.0),  # m/s/√s
    "offset": (1.5e-3, 1.5e-3, 10.0),  # m/s²/√s
    "value_noise": (2e-4, 1e-3, 1.0),  # m
    "rate_noise": (3e-3, 1e-2, 3.0),  # m/s
    "push_noise": (0.02, 0.3, 10.0),  # m/s²
}
# Those of `rate` and `push` are in the angular acceleration that hover leaves room for.
_ROTATION = {
    "value": (1e-3, 1e-3, 0.2),  # rad/√s
    "rate": (4e-4, 4e-4, 0.05),
    "push": (1.5e-3, 1.5e-3, 0.1),  # in an airflow, the rotors' unequal drag gives that much
    "bias": (1e-4, 1e-4, 0.3),  # rad/s/√s
    "offset": (1.0, 1.0, 1.0),  # nothing reads the angular acceleration
    "value_noise": (6e-4, 2e-3, 0.1),  # rad
    "rate_noise": (4e-3, 1e-2, 1.0),  # rad/s
    "push_noise": (1.0, 1.0, 1.0),
}
# A real rate loop fits its model only roughly, and its integrator takes up a lasting torque.
# These are in rad/s/√s and rad/s²/√s: the loop's tuning sets them, and not the vehicle's authority.
_BEHIND_RATE_LOOP = {"rate": (0.08, 0.4, 4.0), "push": (0.016, 0.016, 0.4)}

_ONBOARD_RATE, _ONBOARD_DRIFT = 0.05, 0.004  # m/s/√s, and the m/√s from which half of it holds
_QUICKEST_FORCE = 20.0  # rad/s; gusts are slower, and the rotors' vibration, aliased, is quicker
_WILD_FORCE = 0.3  # m/s²/√s; more than that is seldom a gust, so it is followed more slowly still
_FINDING_WIND = 1.5  # s, at the start, in which so much is expected


def keep_levels_plausible(
    levels: NoiseLevels, position_drift: ca.SX, period: ca.SX, age: ca.SX
) -> None:
    """The likelihood would put two things down to a force, whose estimate then shakes the vehicle.

    An onboard filter that corrects its position corrects its velocity too, in rare steps. And an
    accelerometer's vibration may be smooth from one sample to the next.
    """
    onboard = beyond(position_drift[:2] ** 2, _ONBOARD_DRIFT**2)
    levels.keep_above("rate", (_ONBOARD_RATE * onboard) ** 2)
    push = levels.variance("push")[:2]
    suspect = 1 + (age > _FINDING_WIND) * push / _WILD_FORCE**2
    levels.keep_above("push_noise", suspect * push / _QUICKEST_FORCE**2 / period)


def set_noise_levels(routine: jit.Routine, settings: Settings) -> None:
    """All but those that `scale_noise_levels` then writes."""
    levels = routine.record(NoiseLevels)
    stated = settings.avionics.noise_levels
    for name, place in LEVELS.places.items():
        linear, angular = np.array(_TRANSLATION[name]), np.array(_ROTATION[name])
        for values, given in zip((linear, angular), stated.get(name, (None, None)), strict=True):
            if given is not None:
                values[:] = max(given, values[0])
        columns = 2 * np.log([linear] * 3 + [angular] * 3).T
        for target, column in zip((levels.least, levels.first, levels.most), columns, strict=True):
            target[:, place.start] = column


def scale_noise_levels(levels: NoiseLevels, authority: ca.SX, by_rates: bool) -> None:
    """Those of the rotation that follow the vehicle's angular `authority` [rad/s²]."""
    shares = _BEHIND_RATE_LOOP if by_rates else _ROTATION
    scale = 0 if by_rates else 2 * ca.log(ca.sum1(authority[:2]) / 2)
    jit.assign(
        *(
            (target[3:, LEVELS.places[name].start], scale + 2 * np.log(share))
            for name in ("rate", "push")
            for target, share in zip(
                (levels.least, levels.first, levels.most), shares[name], strict=True
            )
        )
    )
