"""A gyro and an accelerometer on a shaking frame."""

import math
from functools import cache

import casadi as ca
import numpy as np

from gustline.jit import compile_function
from gustline.sim.avionics.parts import STEP, Imu
from gustline.sim.avionics.symbols import Symbols, white_noise
from gustline.sim.plant import SPECIFIC_FORCE, SPINS, Physics
from gustline.vehicle import Array
from gustline.vehicle.attitudes import to_body
from gustline.vehicle.dynamics import BODY_RATES, swept
from gustline.vehicle.rotations import rotation_matrix

# The six channels lie in this order, which is also theirs in a plant's state.
GYRO, ACCEL = slice(0, 3), slice(3, 6)
CHANNELS = slice(BODY_RATES.start, SPECIFIC_FORCE.stop)


class InertialUnit:
    """Call `sample` once in each period. Its arrays are updated in place."""

    def __init__(
        self, imu: Imu, physics: Physics, truth: Array, random: np.random.Generator
    ) -> None:
        def channels(gyro: float, accel: float) -> Array:
            return np.repeat([gyro, accel], 3)

        count, direction = physics.vehicle.rotor_count, random.uniform(0, 2 * math.pi)
        axis = np.array([math.cos(direction), math.sin(direction), 0.0])
        self.mounting: Array = np.r_[math.cos(imu.mounting / 2), math.sin(imu.mounting / 2) * axis]
        """The quaternion from its own axes to the body's."""
        self.bias: Array = random.normal(0, channels(imu.gyro_bias, imu.accel_bias))

        self._step = step = compile_function(_step(count))
        step["mounting"][:], step["bias"][:] = self.mounting, self.bias
        step["position"][:] = np.multiply(imu.position, physics.vehicle.arm)
        step["rates"][:] = truth[BODY_RATES]
        step["full_turn"][:] = physics.max_speed * STEP
        # Each rotor shakes each channel with a phase of its own, and in step with its thrust.
        amplitudes = channels(imu.gyro_vibration, imu.accel_vibration) * math.sqrt(2 / count)
        amplitudes = amplitudes[:, None] / physics.vehicle.hover_fractions
        phases = random.uniform(0, 2 * math.pi, (6, count))
        step["by_sine"][:] = amplitudes * np.cos(phases)
        step["by_cosine"][:] = amplitudes * np.sin(phases)
        step["warp"][:] = np.tan(math.pi * channels(imu.gyro_cutoff, imu.accel_cutoff) * STEP)
        self._noises = white_noise(random, channels(imu.gyro_noise, imu.accel_noise))
        self.last_truth, self._noise = step["truth"], step["noise"]
        self.last_truth[:] = truth

        self.raw, self.filtered = step["raw"], step["filtered"]
        still = to_body(self.mounting, truth[CHANNELS].reshape(2, 3)).ravel() + self.bias
        self.raw[:] = self.filtered[:] = step["low"][:] = still

    def sample(self, truth: Array) -> None:
        self.last_truth[:] = truth
        self._noise[:] = next(self._noises)
        self._step()


@cache
def _step(rotor_count: int) -> ca.Function:
    shaking = (6, rotor_count)
    s = Symbols(
        truth=SPINS.start + rotor_count,
        noise=6,
        mounting=4,
        bias=6,
        position=3,
        rates=3,  # at the last sample
        warp=6,
        full_turn=1,
        by_sine=shaking,
        by_cosine=shaking,
        angles=rotor_count,
        low=6,
        band=6,
    )
    spins, to_own_axes = s.truth[SPINS], rotation_matrix(s.mounting).T
    # A sample is the mean over its period, as an IMU's own fast sampling gives. That keeps a rotor
    # which turns once in a period from looking like a bias.
    half = s.full_turn * spins / 2 + 1e-9
    strength, middle = spins**2 * ca.sin(half) / half, s.angles + half
    vibration = s.by_sine @ (strength * ca.sin(middle)) + s.by_cosine @ (strength * ca.cos(middle))
    rates = s.truth[BODY_RATES]
    force = s.truth[SPECIFIC_FORCE] + swept(s.position, rates, (rates - s.rates) / STEP)
    felt = ca.vertcat(to_own_axes @ rates, to_own_axes @ force)
    raw = felt + s.bias + s.noise + vibration

    # A Butterworth filter as two trapezoidal integrators, whose states are `band` and `low`.
    band = (s.band + s.warp * (raw - s.low)) / (1 + s.warp * (s.warp + math.sqrt(2)))
    low = s.low + s.warp * band
    angles = middle + half
    return s.function(
        "imu",
        raw=raw,
        filtered=low,
        next_rates=rates,
        next_band=2 * band - s.band,
        next_low=2 * low - s.low,
        next_angles=angles - 2 * math.pi * ca.floor(angles / (2 * math.pi)),
    )
