"""From commands to rotor speed: a steady curve, then a delay and a first-order lag."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.linalg.lapack import dtbtrs

from gustline.identify.fitting.unknowns import Prior
from gustline.identify.flights.signals import resample
from gustline.identify.flights.windows import MAX_SHIFT, Cells, Windows
from gustline.logs import Signal
from gustline.vehicle import Array, Motor

_HASTE_ROUNDS = 4
_RUN = 16  # samples


class Response(NamedTuple):
    """How a motor follows its command. Its fields are also among each model's unknowns."""

    slope: Any  # log of the per cent of thrust for each per cent of drive, in hover
    bend: Any  # 0 if thrust is linear in the drive, 1 if speed is
    battery: Any  # the power of the voltage in the drive: 1 for a plain ESC, 0 for a governor
    lag: Any  # log of the time constant [s]: the mean of those up and down
    haste: Any  # their difference over their sum; above 0 if it speeds up sooner than it slows

    @classmethod
    def of(cls, values: Any) -> "Response":
        return cls(values.slope, values.bend, values.battery, values.lag, values.haste)

    @classmethod
    def typical(cls, time_constant: float) -> "Response":
        return cls(np.log(1.6), 1.0, 1.0, np.log(time_constant), 0.0)

    @property
    def time_constant(self) -> float:
        """That whose inverse is the mean of the inverses of those up and down [s]."""
        return float(np.exp(self.lag) * (1 - self.haste**2))

    def thrust(self, drive: Any) -> Any:
        """Steady thrust at a drive, both as multiples of their values in hover."""
        rise = np.exp(self.slope) * (drive - 1)
        if self.bend > 0:
            rise = np.maximum(rise, -2 / self.bend)  # flat below the parabola's vertex
        return np.maximum(1 + rise + self.bend * rise**2 / 4, 0)

    def raised(self, power: float) -> "Response":
        """That whose thrust is this one's to a power, to second order about hover."""
        bend = (self.bend + 2 * (power - 1)) / power
        return self._replace(slope=self.slope + np.log(power), bend=bend)

    def polynomial(self, hover_throttle: float) -> Array:
        """`thrust` as coefficients in the throttle, lowest power first."""
        slope = np.exp(self.slope)
        rise = np.polynomial.Polynomial([-slope, slope / hover_throttle])
        return np.r_[(1 + rise + self.bend * rise**2 / 4).coef, 0.0][:3]


def speeds_from_throttles(
    motor: Motor, throttles: Array, voltage: Array | None, step: float
) -> Array:
    """A vehicle file's rotor speeds, as shares of the full speed, at the end of each `step` [s].

    `throttles` is (rotors, steps). The motor's delay is left to the caller.
    """
    targets = np.sqrt(motor.thrust_fraction(throttles, voltage))
    keep = np.exp(-step / motor.time_constant)
    first = targets[:, :1]
    return keep * _low_passed(targets - first, keep) + (1 - keep) * (targets - first) + first


class Throttles:
    """The logged commands, and the rotor speeds that a response makes of them."""

    def __init__(self, windows: Windows) -> None:
        assert windows.commands is not None
        self._commands, self._step = windows.commands, windows.step
        volts = windows.voltage[windows.centres]
        self.voltage = float(np.median(volts)) if np.all(volts > 0) else None
        """The usual voltage in flight [V], at which the curve is stated."""
        self.follows_battery = bool(np.ptp(volts) > 1e-4)
        """Whether the voltage is really measured, and is no constant in its place."""
        self._supply = np.ones_like(windows.voltage)
        if self.voltage is not None:
            self._supply = np.clip(windows.voltage / self.voltage, 0.5, 1.5)
        drive = self._commands * self._supply
        self.hover = float(np.median(windows.means(drive).mean(axis=0)))
        """The usual throttle at that voltage."""
        flown = np.quantile(drive[:, windows.centres], (0.01, 0.99))
        self.range = (float(flown[0]), float(flown[1]))
        self._lagged = lru_cache(2)(self._follow)

    def priors(self) -> Response:
        return Response(
            slope=Prior(np.log(1.6), 0.5),
            bend=Prior(0.8, 0.5, -0.5, 2.0),
            battery=Prior(1.0, 0.0 if self.voltage is None else 0.5, -0.5, 2.0, optional=True),
            lag=Prior(np.log(0.04), 1.5, np.log(0.001), np.log(0.5)),
            haste=Prior(0.0, 0.25, -0.5, 0.5),
        )

    def _follow(self, response: Response) -> Array:
        """Per grid step: the speed that is aimed at, that at its start, and its mean speed.

        Unequal lags are τ Ω' = e + haste |e| with e = steady − Ω, which is solved by iteration.
        """
        supply = self._supply**response.battery / self.hover
        steps = response.time_constant / self._step
        decay, found = np.exp(-1 / steps), np.empty((3, *self._commands.shape))
        for rotor, commands in enumerate(self._commands[:, None]):  # one fits in the cache
            mean = steady = np.sqrt(response.thrust(commands * supply)) - 1
            for _ in range(_HASTE_ROUNDS if response.haste else 1):
                aim = np.abs(steady - mean) * response.haste + steady
                start = _low_passed(aim, decay)
                mean = (start - aim) * (steps * (1 - decay)) + aim
            for slot, values in enumerate((aim, start, mean)):
                np.add(values[0], 1, out=found[slot, rotor])
        return found

    def speeds(self, response: Response) -> Array:
        """Each rotor's speed as a multiple of that in hover, averaged over each grid step."""
        return self._lagged(response)[2]

    def speeds_at(self, response: Response, stamps: Array) -> Array:
        """The same speeds at instants, which are counted in grid samples."""
        aim, start, _ = self._lagged(response)
        whole, part = np.divmod(np.clip(stamps + 0.5, 0, aim.shape[1] - 1), 1)
        aim, start = aim[:, whole.astype(int)], start[:, whole.astype(int)]
        return aim + (start - aim) * np.exp(-part * self._step / response.time_constant)


def _low_passed(aims: Array, decay: float) -> Array:
    """yₖ = decay yₖ₋₁ + (1 − decay) aimₖ₋₁, from 0. Importing `lfilter` would take a second."""
    count, length = aims.shape
    runs = np.zeros((count, -(-length // _RUN), _RUN))
    runs.reshape(count, -1)[:, :length] = aims
    # Within a run it is a matrix product, so the slow recursion is only from run to run.
    powers = decay ** np.arange(_RUN + 1)
    within = toeplitz(np.zeros(_RUN), np.append(0, (1 - decay) * powers[:-1]))
    pushes = np.zeros(runs.shape[:2])
    pushes[:, 1:] = runs[:, :-1] @ within[:, -1]
    band = np.full((2, runs.shape[1]), -powers[-1], order="F")
    firsts = dtbtrs(band, pushes.T, uplo="L", diag="U", overwrite_b=True)[0].T
    runs[..., -1] = firsts  # The last aim plays no part within its own run.
    within[-1] = powers
    return (runs @ within[:, :-1]).reshape(count, -1)[:, :length]


class MotorValues(NamedTuple):
    speed: Any  # log of the speed at the hover throttle [rad/s]
    mismatch: Any  # per rotor, the share by which it runs faster than the others
    delay: Any  # s
    slope: Any
    bend: Any
    battery: Any
    lag: Any
    haste: Any


class MotorModel:
    """Each rotor's measured speed, from its command."""

    def __init__(self, windows: Windows, throttles: Throttles, hover_speed: float) -> None:
        assert windows.speeds is not None and windows.speed_noise is not None
        self.windows, self.throttles = windows, throttles
        self.measured = windows.cells(windows.speeds)
        self.measured_noise = windows.cells(windows.speed_noise)
        self.priors = MotorValues(
            Prior(np.log(hover_speed), 0.5),
            Prior(np.zeros(len(windows.speeds)), 0.1),
            Prior(0.0, 0.03, -MAX_SHIFT, MAX_SHIFT),
            *throttles.priors(),
        )
        self._speed_cells = lru_cache(8)(self._speed_cells_at)

    def _speed_cells_at(self, response: Response, delay: float) -> Cells:
        # Sampled as the real ones were: a slow log misses the ripple that held commands cause.
        stamps, grid = self.windows.speed_stamps, np.arange(len(self.windows.time), dtype=float)
        if len(stamps) > len(grid) / 2:
            return self.windows.cells(self.throttles.speeds(response), delay)
        sampled = self.throttles.speeds_at(response, stamps - delay / self.windows.step)
        return self.windows.cells(resample(Signal(stamps, sampled.T), grid, 1.0))

    def predict(self, values: MotorValues) -> Cells:
        gains = np.exp(values.speed) * (1 + values.mismatch - values.mismatch.mean())
        return gains[:, None, None] * self._speed_cells(Response.of(values), values.delay)

    def predict_noise(self, values: MotorValues) -> None:
        """A command is known exactly."""

    def sampling_error(self, values: MotorValues) -> Array:
        return np.zeros(1)
