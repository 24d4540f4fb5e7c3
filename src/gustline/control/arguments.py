"""From the arguments of `step` to a `Sample`. A wrong shape or type raises; a wrong value not."""

import math
from numbers import Real
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.control.signals import SENSORS, Sample
from gustline.control.timing import write_stamp
from gustline.vehicle import Array, Command, State, Vehicle

_PLAUSIBLE = {
    "position": (0.0, 2e7),
    "quaternion_wxyz": (0.1, 10.0),
    "velocity": (0.0, 1e6),
    "body_rates": (0.0, 1e6),
}
"""The least and the most norm of a reading, in whatever unit it was given."""
_FORCE, _SPEEDS = SENSORS.index("specific_force"), SENSORS.index("rotor_speeds")


def numbers(values: ArrayLike, count: int, name: str) -> Array:
    """`values` as a vector of `count` floats."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be {count} real numbers, not {values!r}")
    if array.shape != (count,):
        raise ValueError(f"{name} must be {count} numbers, and has shape {array.shape}")
    return array.astype(float)


def is_plausible(state: State) -> bool:
    """Whether these numbers could be a state at all."""
    readings = ((getattr(state, name), sizes) for name, sizes in _PLAUSIBLE.items())
    return all(each is None or low <= math.hypot(*each) < high for each, (low, high) in readings)


def admit(sample: Sample) -> None:
    """The step's first stage: a reading that no vehicle could give is absent, and the rest stay."""
    given = sample.symbols
    present, readings = ca.SX(given.present), {}
    for name, (low, high) in _PLAUSIBLE.items():
        reading = getattr(given, name)
        fits = (ca.sumsqr(reading) >= low**2) * (ca.sumsqr(reading) < high**2)
        present[SENSORS.index(name)] *= fits
        readings[name] = ca.if_else(fits, reading, low * ca.DM.eye(reading.numel())[:, 0])
    attitude = readings["quaternion_wxyz"]
    sign = ca.if_else(ca.mmax(attitude) < -ca.mmin(attitude), -1, 1)  # q and −q are one reading
    readings["quaternion_wxyz"] = sign * attitude
    sample.update(plausible=ca.sum1(given.present - present) == 0, present=present, **readings)


class SampleWriter:
    def __init__(self, routine: jit.Routine, vehicle: Vehicle, by_rates: bool) -> None:
        self._routine, self._vehicle, self._by_rates = routine, vehicle, by_rates
        self._sample, self._pack = routine.record(Sample), routine.packer(Sample, "engaged")
        self._present, self._stamp = jit.cells(self._sample.present), jit.cells(self._sample.stamp)
        self._readings = [jit.cells(getattr(self._sample, name)) for name in SENSORS]
        self._rounds = routine.target.single

    def __reduce__(self) -> tuple[Any, ...]:
        return SampleWriter, (self._routine, self._vehicle, self._by_rates)

    def write(
        self, t: float, state: State, applied: Command | ArrayLike | None, engaged: bool
    ) -> None:
        if type(t) is not float:
            if not isinstance(t, Real):
                raise TypeError(f"t must be a number of seconds, not {type(t).__name__}")
            t = float(min(max(t, -1e300), 1e300))
        if not isinstance(state, State):
            raise TypeError(f"state must be a gustline.State, not {type(state).__name__}")
        position, attitude, velocity, body_rates, _, _ = self._readings
        try:  # the quick way, which only arrays of the right shape and type pass
            position[:], attitude[:] = state.position, state.quaternion_wxyz
            velocity[:], body_rates[:] = state.velocity, state.body_rates
            # fmt: off
            self._pack(
                t, t - t, 0.0,  # as `write_stamp` parts it in double precision
                1.0, 1.0, 1.0, 1.0, 0.0, 0.0,  # present
                0.0, 0.0, 1.0 if engaged else 0.0,  # voltage, overridden, engaged
            )
            # fmt: on
        except (TypeError, ValueError, NotImplementedError, OverflowError):
            self._write_slowly(t, state, bool(engaged))
        if self._rounds:
            write_stamp(self._stamp, t)
        if state.specific_force is not None:
            self._write_reading(_FORCE, state.specific_force)
        if state.rotor_speeds is not None:
            self._write_reading(_SPEEDS, state.rotor_speeds)
        if (voltage := state.voltage) is not None:
            is_plain = isinstance(voltage, float)
            self._sample.voltage = voltage if is_plain else numbers([voltage], 1, "voltage").item()
        if applied is not None:
            self._sample.applied[:], self._sample.overridden = self._as_input(applied), True

    def _write_slowly(self, t: float, state: State, engaged: bool) -> None:
        sample = self._sample
        write_stamp(self._stamp, t)
        sample.present[:], sample.voltage, sample.overridden, sample.engaged = 0, 0, False, engaged
        for index, name in enumerate(SENSORS[:_FORCE]):
            if (reading := getattr(state, name)) is not None:
                self._write_reading(index, reading)

    def _write_reading(self, index: int, reading: Any) -> None:
        cells = self._readings[index]
        try:  # only an array of the same shape and type passes
            cells[:] = reading
        except (TypeError, ValueError, NotImplementedError):
            with np.errstate(over="ignore"):
                np.asarray(cells)[:] = numbers(reading, len(cells), SENSORS[index])
        self._present[index] = 1.0

    def _as_input(self, applied: Command | ArrayLike) -> Array | float:
        vehicle = self._vehicle
        fractions = applied.thrust_fractions if isinstance(applied, Command) else applied
        if fractions is not None:
            fractions = numbers(fractions, vehicle.rotor_count, "applied")
        if not self._by_rates:
            return math.nan if fractions is None else fractions
        if not isinstance(applied, Command) or applied.body_rates is None:
            return math.nan
        share = applied.collective_thrust / (vehicle.rotor_count * vehicle.motor.full_thrust)
        return np.r_[share, numbers(applied.body_rates, 3, "applied.body_rates")]
