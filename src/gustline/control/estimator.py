"""One extended Kalman filter over the state, the rotors' thrusts and what `adaptive` learns."""

import math
import struct

import numpy as np

from gustline import jit
from gustline.control.filter_program import record_filter
from gustline.control.filter_steps import FIRST_NOISE, GROUP_SIZES, MOST_NOISE, STEP, TUNING
from gustline.control.model import Model, angular_authority
from gustline.vehicle import GRAVITY, Array, Vehicle
from gustline.vehicle.dynamics import BODY_RATES, QUATERNION, RIGID_STATES

_LONGEST_STEP = 0.0201  # s
_pack_step = struct.Struct(f"{STEP.size}d").pack_into


class Estimator:
    """Write `measurement` and `sent`, call `update`, and read `situation`."""

    def __init__(self, model: Model, vehicle: Vehicle, constants: Array, rate_lag: float) -> None:
        routine = self.routine = jit.Routine(jit.compiled(record_filter, model))
        moving = self._moving = model.moving.numel()
        mean, self._covariance = routine["mean"], routine["covariance"]
        is_learner = len(mean) > moving
        self.rigid, self.thrusts = mean[:RIGID_STATES], mean[RIGID_STATES:moving]
        self.learned = mean[moving:] if is_learner else routine["learned"]
        self.trusted = routine["trusted"]
        """The learned values by which `sink` is judged."""
        self.measurement, self.sent = routine["measurement"], routine["sent"]
        self.acting = routine["acting"]
        """The input that acted over the last step."""
        self.situation = routine["situation"]
        """The state and thrusts for when the next command arrives, then the learned values."""
        self.disturbance, self.noise = routine["disturbance"], routine["noise"]
        self.delay = jit.cells(routine["delay"])
        """Holds the stated delay and the learned one together [s]."""
        self._step, self._report = jit.cells(routine["step"]), jit.cells(routine["report"])
        self._run, self._look_ahead = routine.procedure("main"), routine.procedure("look_ahead")
        self._hover = model.hover_input(vehicle)
        longest_step = min(_LONGEST_STEP, rate_lag) if model.by_rates else _LONGEST_STEP

        authority = angular_authority(vehicle)
        turning = authority[[0, 1, 0]]
        close = np.r_[[5e-4] * 7, [0.003] * 3, (5e-3 if model.by_rates else 4e-4) * turning]
        # Where nothing in the filter explains a wrong model, the measurements must prevail.
        loose = np.r_[close[:7], [0.3] * 3, 5e-3 * turning]
        routine["constants"][:] = constants
        routine["tuning"][:] = TUNING.pack(
            drift=close if is_learner else loose,
            blind_drift=loose,
            surprise=(1.0, 1.0, 1.5 * GRAVITY, authority.max()),
            longest_step=longest_step,
        )
        self.noise[:] = FIRST_NOISE**2
        self.restart()

    def restart(self) -> None:
        """Assume that the vehicle has been hovering, level, at the origin."""
        self.rigid[:], self.rigid[QUATERNION][0] = 0, 1
        self._covariance[: self._moving] = self._covariance[:, : self._moving] = 0
        self.sent[:] = self.routine["sent_commands"][:] = self._hover
        self.routine["sent_durations"][:] = 1
        self.thrusts[:] = self._hover[: len(self.thrusts)]
        self.refresh()

    def hold_thrusts(self) -> None:
        """The inputs are unknown: assume that they kept the thrusts and rates where they were."""
        self.sent[:] = np.concatenate([self.thrusts, self.rigid[BODY_RATES]])[: len(self.sent)]

    def adopt_thrusts(self, fractions: Array) -> None:
        self.thrusts[:] = fractions.reshape(len(self.thrusts), -1).mean(1).clip(0, 1)

    def update(self, elapsed: float, measured: bool, learning: bool, inputs_known: bool) -> bool:
        """Predict over `elapsed`, then use the measurement if it is plausible. Says if it was."""
        _pack_step(self._step, 0, elapsed, measured, learning, inputs_known)
        self._run()
        return self._read_report()

    def refresh(self) -> None:
        """Bring `situation` up to date, after the estimate was changed from outside."""
        self._look_ahead()
        self._read_report()

    def distrust_sensors(self) -> None:
        """Quadruple the noise variance of whatever made the last measurement implausible."""
        raised = np.where(self.routine["surprise"] < 1, self.noise, 4 * self.noise)
        self.noise[:] = np.minimum(raised, MOST_NOISE**2)

    def adopt_measurement(self) -> None:
        """Take the measurement as the state, and draw no conclusion from the difference."""
        self.rigid[:] = self.measurement
        q = self.rigid[QUATERNION]
        q /= math.copysign(np.linalg.norm(q), q[np.abs(q).argmax()])
        self._covariance[: self._moving] = self._covariance[:, : self._moving] = 0
        spread = np.concatenate([self.noise.repeat(GROUP_SIZES), (0.05 * self.thrusts) ** 2])
        np.fill_diagonal(self._covariance[: self._moving, : self._moving], spread)
        self.refresh()

    def _read_report(self) -> bool:
        report = self._report.tolist()
        self.speed, self.climb, self.height, self.sink, self.upright, size, accepted = report
        self.healthy = size < math.inf
        return accepted > 0
