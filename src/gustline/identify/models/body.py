"""Newton's and Euler's equations, as a matrix of unknowns times signals from the log.

a  = (Σ Tᵢ) n / m − (linear + quadratic ‖v‖) v / m + ω' × r + ω × (ω × r) + bias
ω' = J⁻¹ (Σ (pᵢ − c) × Tᵢ e_z + Σ sᵢ (κ Tᵢ + J_r Ωᵢ') e_z − ω × J ω + air moments)

n is the rotors' axis as the IMU sees it, which is e_z unless that is mounted askew.
"""

from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import ndimage

from gustline.identify.fitting.unknowns import Prior
from gustline.identify.flights.windows import MAX_SHIFT, Cells, Windows
from gustline.identify.models.biases import Biases
from gustline.identify.models.motors import Response, Throttles
from gustline.vehicle import GRAVITY, Array, Frame

FORCE, RATES = slice(0, 3), slice(3, 6)
"""The model's channels: specific force [m/s²] and angular acceleration [rad/s²]."""
THRUST = 2
ASKEW = np.radians(2.0)  # one deviation, of a board that is mounted and levelled by hand

_FIRST, _SECOND = np.triu_indices(3)
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(2, 0, 1)  # (a × b)ᵢ = εᵢⱼₖ aⱼ bₖ


class BodyValues(NamedTuple):
    thrust: Any  # log of the thrust at the hover speed or throttle, over the weight
    steepness: Any  # log of the power of the speed in the thrust, over 2
    askew: Any  # rad: x and y of the rotors' axis, in the IMU's frame
    inertia: Any  # log of the three moments [kg m²]
    products: Any  # xy, xz, yz, each over the root of its two moments
    yaw_arm: Any  # log of the torque per thrust [m]
    spin_up: Any  # s: a rotor's momentum over its torque, in hover
    trim: Any  # steady torque per thrust, over the arm
    damping: Any  # 1/s, of each body rate
    delay: Any  # s by which the gyro lags the rotor speeds or commands
    accel_delay: Any  # s by which the accelerometer lags the gyro
    accel_bias: Any  # m/s²
    imu_position: Any  # m, from the centre of mass
    linear_drag: Any  # 1/s
    quadratic_drag: Any  # 1/m
    rotor_drag: Any  # the share of linear drag that grows with rotor speed
    lift: Any  # 1/m: upward acceleration per squared in-plane airspeed
    flapping: Any  # pitch and roll torque per in-plane airspeed, over mass and arm [1/s]
    hub_drag: Any  # 1/s, in the plane and along z: drag that acts at each rotor, and so turns
    wind: Any  # m/s: x and y of each log in turn
    slope: Any
    bend: Any
    battery: Any
    lag: Any
    haste: Any

    @property
    def inertia_matrix(self) -> Array:
        xy, xz, yz = self.products
        root = np.exp(self.inertia / 2)
        return np.outer(root, root) * [[1, xy, xz], [xy, 1, yz], [xz, yz, 1]]

    @property
    def inverse_inertia(self) -> Any:
        return np.linalg.inv(self.inertia_matrix)


def typical_inertia(frame: Frame) -> Array:
    """The moments [kg m²] of an ordinary vehicle of this mass and size."""
    return frame.mass * frame.arm**2 * np.array([0.25, 0.25, 0.42])


def typical_yaw_arm(frame: Frame) -> float:
    """The torque per thrust [m] of ordinary propellers for this frame."""
    return 0.1 * frame.arm


def _by_products(form: Array) -> Array:
    """A quadratic form (3, 3, 3) in the rates, as coefficients of their six products."""
    return (form[:, _FIRST, _SECOND] + form[:, _SECOND, _FIRST]) / (1 + (_FIRST == _SECOND))


class BodyModel:
    """The body's motion from measured rotor speeds or, with no `hover_speed`, from commands."""

    @classmethod
    def of(cls, windows: Windows, frame: Frame, biases: Biases) -> Self:
        throttles, hover_speed = None if windows.commands is None else Throttles(windows), None
        if windows.speeds is not None:
            hover_speed = float(np.sqrt(np.median(windows.means(windows.speeds**2).mean(axis=0))))
            if throttles and throttles.hover < 0.01:  # outputs that do not drive these rotors
                throttles = None
        return cls(windows, frame, biases, throttles, hover_speed)

    def on(self, windows: Windows) -> Self:
        """The same model, on other windows of the same samples."""
        model = type(self)(windows, self.frame, self.biases, self.throttles, self.hover_speed)
        model.priors = self.priors
        return model

    def with_any_thrust_law(self) -> Self:
        """The same model, in which thrust need not go with the square of the speed."""
        model = copy(self)
        model.priors = self.priors._replace(steepness=Prior(0.0, 0.5, -1.5, 0.7))
        return model

    def __init__(
        self,
        windows: Windows,
        frame: Frame,
        biases: Biases,
        throttles: Throttles | None,
        hover_speed: float | None,
    ) -> None:
        self.windows, self.frame, self.biases = windows, frame, biases
        self.throttles, self.hover_speed = throttles, hover_speed
        self.log_share = float(np.log(frame.mass * GRAVITY / frame.rotor_count))
        """The log of one rotor's share of the weight [N]."""
        self._levers, self._arm = frame.levers, frame.arm
        rates = windows.gyro - biases.gyro.mean[:, None]
        turning = windows.cells(rates, slope=True)
        self.measured = np.concatenate([windows.cells(windows.accel), turning])
        self.measured_noise = np.concatenate(
            [windows.cells(windows.accel_noise), windows.cells(windows.gyro_noise, slope=True)]
        )
        signals = np.vstack([rates, rates[_FIRST] * rates[_SECOND], np.ones_like(rates[0])])
        self._motion = np.concatenate([turning, windows.cells(signals)])
        speeds = self.speeds(Response.typical(0.03))
        speeds = ndimage.uniform_filter1d(speeds, 5) / frame.rotor_count
        self._effort, self._rates = speeds.sum(axis=0) - 1, rates
        y, x = self._levers[1], -self._levers[2]
        self._speed_moments = np.array([x, y, x * x, x * y, y * y]) @ speeds
        self._logs = int(windows.log.max()) + 1
        self.priors = self._priors()
        # Most unknowns leave these signals as they are.
        self._rotor_cells = lru_cache(8)(self._rotor_cells_at)
        self._noise_cells = lru_cache(4)(self._noise_cells_at)
        self._air_cells = lru_cache(4)(self._air_cells_at)
        self._products = _LastProduct(), _LastProduct(), _LastProduct()

    def _priors(self) -> BodyValues:
        windows, frame, zero = self.windows, self.frame, np.zeros(3)
        tracked = [windows.tracked[windows.log == log].any() for log in range(self._logs)]
        air = float(any(tracked))
        # Where airspeed is unknown, drag along z passes for a bias. That in the plane bounds it.
        in_plane = self.measured[:2, ~windows.tracked[windows.centres], 0].real
        unseen = 0.3 * np.sqrt(np.sum(in_plane**2) / len(windows))
        bias, spread = self.biases.accel.mean, np.hypot(self.biases.accel.spread, unseen)
        if self.throttles and self.hover_speed is None:
            response = self.throttles.priors()
        else:
            response = Response(*[Prior(0.0, 0.0)] * len(Response._fields))
        return BodyValues(
            thrust=Prior(0.0, 0.5),
            steepness=Prior(0.0, 0.0),
            askew=Prior(np.zeros(2), ASKEW),
            inertia=Prior(np.log(typical_inertia(frame)), 2.0),
            products=Prior(zero, 0.05, -0.4, 0.4, optional=True),
            yaw_arm=Prior(np.log(typical_yaw_arm(frame)), 2.0),
            spin_up=Prior(0.0, 0.3, low=-0.05, optional=True),
            trim=Prior(zero, 0.2),
            damping=Prior(zero, 1.0, low=-0.5, optional=True),
            delay=Prior(0.0, 0.03, -MAX_SHIFT / 2, MAX_SHIFT),
            accel_delay=Prior(0.0, 0.01, -MAX_SHIFT / 2, MAX_SHIFT / 2, optional=True),
            accel_bias=Prior(bias, spread, bias - 5 * spread, bias + 5 * spread, optional=True),
            imu_position=Prior(zero, 0.3 * frame.arm, optional=True),
            linear_drag=Prior(air * np.array([0.3, 0.3, 0.1]), air * 0.5, low=0.0),
            quadratic_drag=Prior(zero, air * 0.1, low=0.0, optional=True),
            rotor_drag=Prior(0.7, air * 0.5, -0.2, 1.2),
            lift=Prior(0.0, air * 0.03, optional=True),
            flapping=Prior(0.0, air * 0.3, optional=True),
            hub_drag=Prior(np.zeros(2), 0.7, low=-0.2, optional=True),
            wind=Prior(np.zeros(2 * self._logs), 5.0 * np.repeat(tracked, 2), optional=True),
            **response._asdict(),
        )

    def log_coefficient(self, values: BodyValues) -> float:
        """The log of the thrust coefficient [N / (rad/s)²]."""
        assert self.hover_speed is not None
        return float(values.thrust + self.log_share - 2 * np.log(self.hover_speed))

    def speeds(self, response: Response) -> Array:
        """Each rotor's speed as a multiple of that in hover."""
        if self.windows.speeds is not None and self.hover_speed is not None:
            return self.windows.speeds / self.hover_speed
        assert self.throttles is not None
        return self.throttles.speeds(response)

    def airspeed(self, wind: Any) -> Array:
        """(3, samples) in the body frame [m/s]; 0 where the log does not give it."""
        relative = self.windows.velocity.copy()
        relative[:2] -= np.reshape(wind, (-1, 2)).T.take(self.windows.log, axis=1)
        return np.einsum("jis,js->is", self.windows.rotation, relative)

    def _wrench_cells(self, thrusts: Array, speeds: Array, delay: float, extra: float) -> Cells:
        """Thrust as the accelerometer sees it; thrust and three torques; the rotors' spin-up."""
        cells, wrench = self.windows.cells, self._levers @ thrusts
        spin_up = cells(self._levers[3] @ speeds, delay, slope=True)
        return np.concatenate([cells(wrench[0], delay + extra), cells(wrench, delay), spin_up])

    def _rotor_cells_at(
        self, response: Response, steepness: float, delay: float, extra: float
    ) -> Cells:
        speeds = self.speeds(response)
        thrusts = np.abs(speeds) ** (2 * np.exp(steepness)) if steepness else speeds**2
        return self._wrench_cells(thrusts, speeds, delay, extra)

    def _noise_cells_at(self, delay: float, extra: float) -> Cells:
        speeds, twin = self.windows.speeds, self.windows.speed_noise
        assert speeds is not None and twin is not None and self.hover_speed is not None
        noise = twin / self.hover_speed
        return self._wrench_cells(2 * speeds / self.hover_speed * noise, noise, delay, extra)

    def _air_cells_at(self, wind: tuple[float, ...]) -> Cells:
        return np.concatenate(list(map(self.windows.cells, self._air_signals(wind))))

    def _air_signals(self, wind: tuple[float, ...]) -> Iterator[Array]:
        """A few at a time, which stay in the processor's cache."""
        yield (v := self.airspeed(wind))
        yield self._effort * v
        in_plane = v[0] ** 2 + v[1] ** 2
        yield np.sqrt(in_plane + v[2] ** 2) * v
        yield in_plane
        # Σ pᵢ × drag, where each rotor's drag goes with its speed and with its own v + ω × pᵢ.
        (x, y, xx, xy, yy), (p, q, r) = self._speed_moments, self._rates
        yield q * xy - p * yy - v[2] * y
        yield p * xy - q * xx + v[2] * x
        yield v[0] * y - v[1] * x - r * (xx + yy)
        yield -2 * r * v[0] * yy  # with the next: yawing gives one side more lift
        yield -2 * r * v[1] * xx

    def _rotor_terms(self, values: BodyValues, inverse: Array) -> Array:
        """(6, 6): the accelerations for each of `_wrench_cells`."""
        thrust = np.exp(values.thrust + self.log_share)
        yaw_arm = np.exp(values.yaw_arm)
        torque = np.zeros((3, 5))
        torque[:, 0] = values.trim * [self._arm, self._arm, yaw_arm]
        torque[:, 1:4] = np.diag([1, 1, yaw_arm])
        torque[2, 4] = yaw_arm * values.spin_up
        terms = np.zeros((6, 6))
        terms[FORCE, 0] = np.r_[values.askew, 1] * thrust / self.frame.mass
        terms[RATES, 1:] = thrust * inverse @ torque
        return terms

    def _motion_terms(self, values: BodyValues, inertia: Array, inverse: Array) -> Array:
        """(6, 13): the accelerations for ω', ω, the products of ω, and a constant."""
        lever = _CROSS @ values.imu_position  # x × r = lever x
        terms = np.zeros((6, 13))
        terms[FORCE, :3] = lever
        terms[FORCE, 6:12] = _by_products(_CROSS @ lever)
        terms[FORCE, 12] = values.accel_bias
        terms[RATES, 3:6] = -np.diag(values.damping)
        terms[RATES, 6:12] = -inverse @ _by_products(_CROSS @ inertia)
        return terms

    def _air_terms(self, values: BodyValues, inverse: Array) -> Array:
        """(6, 15): the accelerations for each of `_air_cells`."""
        linear = np.diag(values.linear_drag)
        terms = np.zeros((6, 15))
        terms[FORCE, :3], terms[FORCE, 3:6] = -linear, -values.rotor_drag * linear
        terms[FORCE, 6:9] = -np.diag(values.quadratic_drag)
        terms[THRUST, 9] = values.lift
        moment = values.flapping * self.frame.mass * self._arm
        terms[RATES, :3] = moment * inverse @ _CROSS[:, :, 2]
        terms[RATES, 3:6] = values.rotor_drag * terms[RATES, :3]
        terms[RATES, 13:] = self.frame.mass * inverse[:, :2] * values.lift
        terms[RATES, 10:13] = self.frame.mass * inverse * values.hub_drag[[1, 1, 0]]
        return terms

    def predict(self, values: BodyValues) -> Cells:
        inertia = values.inertia_matrix
        inverse = values.inverse_inertia
        delays = values.delay, values.accel_delay
        rotors = self._rotor_cells(Response.of(values), values.steepness, *delays)
        air = self._air_cells(tuple(values.wind))
        of_rotors, of_motion, of_air = self._products
        cells = of_rotors(self._rotor_terms(values, inverse), rotors)
        cells = cells + of_motion(self._motion_terms(values, inertia, inverse), self._motion)
        cells += of_air(self._air_terms(values, inverse), air)
        return cells

    def predict_noise(self, values: BodyValues) -> Cells | None:
        if self.hover_speed is None:
            return None
        terms = self._rotor_terms(values, values.inverse_inertia) * np.exp(values.steepness)
        return _combine(terms, self._noise_cells(values.delay, values.accel_delay))

    def sampling_error(self, values: BodyValues) -> Array:
        """Thrust that is sampled as each held command ends seems early, and to swing more."""
        period, frequency = self.windows.period, 2 * np.pi * np.arange(self.measured.shape[2])
        skew = period / 4 if self.hover_speed is None else min(abs(values.delay), period / 2)
        return frequency**2 * period * skew


class _LastProduct:
    """`_combine`, which is not repeated for the same arguments."""

    _terms: Array | None = None
    _cells: Cells | None = None

    def __call__(self, terms: Array, cells: Cells) -> Cells:
        if cells is not self._cells or (terms != self._terms).any():
            self._terms, self._cells, self._product = terms, cells, _combine(terms, cells)
        return self._product


def _combine(terms: Array, cells: Cells) -> Cells:
    rows = terms @ cells.reshape(len(cells), -1).view(float)
    return rows.view(cells.dtype).reshape(len(terms), *cells.shape[1:])
