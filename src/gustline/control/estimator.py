"""One extended Kalman filter over the state, the rotors' thrusts and what `adaptive` learns."""

import math
from functools import lru_cache

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.adaptation import Adaptation
from gustline.control.adaptive import AdaptiveForm
from gustline.control.history import CommandHistory
from gustline.control.kalman import Kalman
from gustline.control.model import Correction, Model, angular_authority
from gustline.control.record import Record, clip, clip_norm
from gustline.vehicle import GRAVITY, Array, Vehicle, dynamics
from gustline.vehicle.dynamics import BODY_RATES, POSITION, QUATERNION, RIGID_STATES, VELOCITY
from gustline.vehicle.rotations import aligned, rotation_matrix

_GROUPS = (POSITION, QUATERNION, VELOCITY, BODY_RATES)
_GROUP_SIZES = (3, 4, 3, 3)

# Standard deviations of the measured position, quaternion, velocity and rates.
_FIRST_NOISE = np.array([1e-3, 1e-3, 1e-2, 1e-2])
_LEAST_NOISE = np.array([2e-4, 3e-4, 3e-3, 4e-3])
_MOST_NOISE = np.array([1.0, 0.05, 1.0, 1.0])
_NOISE_MEMORY = 150  # samples
_GATE = 5.0  # standard deviations
_DELAY_PROBE = 0.005  # s
_LONGEST_STEP = 0.0201  # s

_STEP = Record(elapsed=1, substeps=1, measured=1, learning=1, thrusts_known=1)
_TUNING = Record(drift=RIGID_STATES, blind_drift=RIGID_STATES, surprise=4, longest_step=1)
_REPORT = Record(speed=1, climb=1, height=1, sink=1, upright=1, size=1)


def _per_state(by_group: ca.SX) -> ca.SX:
    return ca.vertcat(*(ca.repmat(by_group[i], size) for i, size in enumerate(_GROUP_SIZES)))


def _per_group(by_state: ca.SX) -> ca.SX:
    return ca.vertcat(*(ca.sum1(by_state[group]) for group in _GROUPS))


def _thrusts_after(model: Model, elapsed: ca.SX) -> ca.SX:
    """It is a rotor's speed, the root of its thrust, that lags."""
    now, target = (ca.sqrt(ca.fmax(f, 0) + 1e-4) for f in (model.thrusts, model.thrust_commands))
    return dynamics.lag(now, target, elapsed, model.motor_lag) ** 2 - 1e-4


def _advance(model: Model) -> ca.Function:
    h = ca.SX.sym("h")
    rigid = dynamics.rk4(lambda t, x: model.derivative(x, _thrusts_after(model, t)), model.rigid, h)
    rigid[QUATERNION] /= ca.norm_2(rigid[QUATERNION])
    return ca.Function(
        "advance",
        [ca.vertcat(model.rigid, model.thrusts), model.learned, model.input, model.constants, h],
        [ca.vertcat(rigid, _thrusts_after(model, h))],
        {"cse": True},
    )


def _linearise(model: Model, filtered: ca.SX) -> ca.Function:
    """The step's Jacobian to second order in h, and the noise that the step adds."""
    h, moving = ca.SX.sym("h"), ca.vertcat(model.rigid, model.thrusts)
    everything, inputs = ca.vertcat(moving, filtered, model.input), model.input.numel()
    final = _thrusts_after(model, h)
    mean_thrusts = (model.thrusts + 4 * _thrusts_after(model, h / 2) + final) / 6
    A = h * ca.jacobian(model.derivative(model.rigid, mean_thrusts), everything)
    rigid = ca.SX.eye(everything.numel())[:RIGID_STATES, :] + A + A[:, :RIGID_STATES] @ A / 2
    F = ca.vertcat(rigid, ca.jacobian(final, everything))
    # A longer delay acts through the inputs, by putting earlier ones in their place.
    earlier = ca.SX.sym("earlier", inputs)
    by_delay = F[:, -inputs:] @ (earlier - model.input) / _DELAY_PROBE
    F = F[:, :-inputs] + by_delay @ ca.jacobian(ca.SX(model.correction.delay), everything[:-inputs])

    modelled = ca.if_else(_STEP.learning, _TUNING.drift, _TUNING.blind_drift) ** 2 * h
    # A change of thrust is only known roughly: motors speed up faster than they slow down.
    changing = (0.25 * (final - model.thrusts)) ** 2 * 0.01 / ca.fmax(h, 1e-3)
    unknown = ca.if_else(_STEP.thrusts_known, 1e-6, 0.1) * model.known.hover**2 * h
    modelled = ca.if_else(_STEP.thrusts_known, modelled, _TUNING.drift**2 * h)
    return ca.Function(
        "linearise",
        [
            moving,
            model.learned,
            model.input,
            model.constants,
            h,
            earlier,
            _STEP.vector,
            _TUNING.vector,
        ],
        [
            F,
            ca.vertcat(modelled, changing + unknown),
        ],
        {"cse": True},
    )


def _innovate() -> ca.Function:
    """The innovation, and for each group how far it lies past what noise and physics allow."""
    predicted, measured, spread = (ca.SX.sym(name, RIGID_STATES) for name in "xyP")
    noise, seen = ca.SX.sym("noise", 4), ca.SX(measured)
    q = measured[QUATERNION]
    seen[QUATERNION] = aligned(q / ca.norm_2(q), predicted[QUATERNION])
    innovation = seen - predicted
    expected = ca.sqrt(_per_group(spread + _per_state(noise)) / 3)
    allowed = _GATE * expected + _TUNING.surprise * ca.fmax(_STEP.elapsed, 0.01)
    surprise = ca.sqrt(_per_group(innovation**2)) / allowed
    return ca.Function(
        "innovate",
        [predicted, measured, spread, noise, _STEP.vector, _TUNING.vector],
        [innovation, _per_state(noise), surprise],
    )


def _estimate_noise() -> ca.Function:
    """One step of expectation–maximisation: R moves towards residual² + posterior variance."""
    innovation, change, spread = (ca.SX.sym(name, RIGID_STATES) for name in "vdP")
    noise, count = ca.SX.sym("noise", 4), ca.SX.sym("count")
    seen = _per_group((innovation - change) ** 2 + spread) / 3
    moved = noise + (seen - noise) / ca.fmin(count + 10, _NOISE_MEMORY)
    bounded = clip(moved, _LEAST_NOISE**2, _MOST_NOISE**2)
    return ca.Function("noise", [innovation, change, spread, noise, count], [bounded])


def _disturbance(model: Model) -> ca.Function:
    """What the learner adds to the acceleration, in the world frame."""
    extra = model.accelerations[0] - model.accelerations_under(Correction())[0]
    rotation = rotation_matrix(model.state.quaternion_wxyz)
    moving = ca.vertcat(model.rigid, model.thrusts)
    arguments = [moving, model.learned, model.constants]
    return ca.Function("disturbance", arguments, [clip_norm(rotation @ extra, GRAVITY)])


def _report(model: Model) -> ca.Function:
    state = model.state
    rising = model.derivative(model.rigid, model.thrusts)[VELOCITY][2]
    upright = rotation_matrix(state.quaternion_wxyz)[2, 2]
    speed, height = ca.norm_2(state.velocity), state.position[2]
    moving = ca.vertcat(model.rigid, model.thrusts)
    return ca.Function(
        "report",
        [moving, model.learned, model.input, model.constants],
        [ca.vertcat(speed, state.velocity[2], height, -rising, upright, ca.sum1(ca.fabs(moving)))],
    )


@lru_cache(maxsize=32)
def _program(model: Model) -> jit.Program:
    program, inputs = jit.Program(), model.input.numel()
    form = model.discrepancy if isinstance(model.discrepancy, AdaptiveForm) else None
    filtered = model.learned if form else ca.SX(0, 1)
    moving = RIGID_STATES + model.thrusts.numel()
    kalman = Kalman(program, moving + filtered.numel(), moving, RIGID_STATES)
    adaptation = Adaptation(program, kalman, form) if form else None
    x, variances = kalman.mean[:moving], kalman.covariance.diagonal[:RIGID_STATES]
    learned = kalman.mean[moving:] if form else program.array("learned", model.learned.numel())
    history = CommandHistory(program, inputs)

    constants = program.array("constants", model.constants.numel())
    step, tuning = program.array("step", _STEP.size), program.array("tuning", _TUNING.size)
    sent, u = program.array("sent", inputs), program.array("acting", inputs)
    measurement, innovation, spread = (
        program.array(name, RIGID_STATES) for name in ("measurement", "innovation", "spread")
    )
    noise, next_noise, surprise = (
        program.array(name, 4) for name in ("noise", "next_noise", "surprise")
    )
    advanced, forecast, process_noise = (
        program.array(name, moving) for name in ("advanced", "forecast", "process_noise")
    )
    F = program.array("jacobian", moving, len(kalman.mean))
    h, samples = program.array("h"), program.array("samples")
    trusted = program.array("trusted", len(learned))
    report = program.array("report", _REPORT.size + 1)
    delay, earlier = program.array("delay"), program.array("earlier", inputs)
    advance = _advance(model)

    def read(view: jit.View, record: Record, name: str) -> jit.Value:
        return view[record.places[name].start]

    @program.procedure
    def predict() -> None:
        elapsed, substeps = read(step, _STEP, "elapsed"), read(step, _STEP, "substeps")
        history.push(sent, elapsed)
        h[()] = elapsed / substeps
        age = jit.Variable(delay[()] + elapsed)
        for _ in jit.loop(substeps):
            history.mean(u, age.value - h[()], age.value)
            history.mean(earlier, age.value - h[()] + _DELAY_PROBE, age.value + _DELAY_PROBE)
            age.value -= h[()]
            point = x, learned, u, constants, h
            jit.call(_linearise(model, filtered), *point, earlier, step, tuning, F, process_noise)
            jit.call(advance, *point, advanced)
            jit.copy(x, advanced)
            kalman.predict(F, process_noise)
        if adaptation:
            with jit.when(read(step, _STEP, "learning") > 0):
                adaptation.drift(elapsed)
            with jit.when(read(step, _STEP, "learning").equals(0)):
                kalman.decouple()

    @program.procedure
    def correct() -> None:
        seen = x[:RIGID_STATES], measurement, variances, noise, step, tuning
        jit.call(_innovate(), *seen, innovation, spread, surprise)
        plausible = (surprise[0] < 1) & (surprise[1] < 1) & (surprise[2] < 1) & (surprise[3] < 1)
        with jit.when(plausible):
            report[-1] = 1.0
            kalman.correct(
                innovation, spread, *(adaptation.restraint() if adaptation else (0, h[()]))
            )
            for i in range(RIGID_STATES, moving):
                x[i] = jit.minimum(jit.maximum(x[i], 0.0), 1.0)
            change = kalman.change[0, :RIGID_STATES]
            jit.call(_estimate_noise(), innovation, change, variances, noise, samples, next_noise)
            jit.copy(noise, next_noise)
            samples[()] += 1
            if adaptation:
                with jit.when(read(step, _STEP, "learning") > 0):
                    adaptation.learn(step[_STEP.places["elapsed"]])

    @program.procedure
    def look_ahead() -> None:
        jit.copy(forecast, x)
        total_delay = ca.Function("delay", [model.learned, model.constants], [model.delay])
        jit.call(total_delay, learned, constants, delay)
        # NaN counts as no steps: a loop's count must be a number.
        count = jit.select(
            delay[()] > 1e-5, jit.ceil(delay[()] / read(tuning, _TUNING, "longest_step")), 0.0
        )
        h[()] = delay[()] / count
        age = jit.Variable(delay[()])
        for _ in jit.loop(count):
            history.mean(u, age.value - h[()], age.value)
            age.value -= h[()]
            jit.call(advance, forecast, learned, u, constants, h, advanced)
            jit.copy(forecast, advanced)
        jit.call(_disturbance(model), forecast, learned, constants, program.array("disturbance", 3))
        jit.call(_report(model), x, trusted if form else learned, sent, constants, report[:-1])

    @program.procedure
    def main() -> None:
        report[-1] = 0.0
        predict()
        with jit.when(read(step, _STEP, "measured") > 0):
            correct()
        look_ahead()

    return program


class Estimator:
    """Write `measurement` and `sent`, call `update`, and read `forecast`: the state and thrusts
    at the moment when the next command will arrive.
    """

    def __init__(self, model: Model, vehicle: Vehicle, constants: Array, rate_lag: float) -> None:
        routine = self.routine = jit.Routine(_program(model))
        self._moving = moving = len(routine["forecast"])
        self._mean, self._covariance = routine["mean"], routine["covariance"]
        self.is_learner = len(self._mean) > moving
        self.learned = self._mean[moving:] if self.is_learner else routine["learned"]
        self.learned_covariance = self._covariance[moving:, moving:]
        self.trusted = routine["trusted"]
        """The learned values by which `sink` is judged."""
        self.measurement, self.sent = routine["measurement"], routine["sent"]
        self.rigid, self.thrusts = self._mean[:RIGID_STATES], self._mean[RIGID_STATES:moving]
        self.forecast, self.noise = routine["forecast"], routine["noise"]
        self.delay = memoryview(routine["delay"])
        """Holds the stated delay and the learned one together [s]."""
        self.acting, self.disturbance = routine["acting"], routine["disturbance"]
        self._step, self._report = memoryview(routine["step"]), routine["report"]
        self._run, self._look_ahead = routine.procedure("main"), routine.procedure("look_ahead")
        self._hover = model.hover_input(vehicle)
        self._longest_step = min(_LONGEST_STEP, rate_lag) if model.by_rates else _LONGEST_STEP

        authority = angular_authority(vehicle)
        # How far each state wanders from the model in a second.
        close = np.r_[[5e-4] * 3, [5e-4] * 4, [0.004] * 3, 4e-4 * authority[[0, 1, 0]]]
        loose = np.r_[close[:7], [0.3] * 3, 5e-3 * authority[[0, 1, 0]]]
        if model.by_rates:
            close[BODY_RATES] = loose[BODY_RATES]
        routine["constants"][:] = constants
        routine["tuning"][:] = _TUNING.pack(
            drift=close if self.is_learner else loose,
            blind_drift=loose,
            surprise=(1.0, 1.0, 1.5 * GRAVITY, authority.max()),
            longest_step=min(0.0101, self._longest_step),
        )
        self.noise[:] = _FIRST_NOISE**2
        self.restart()

    def restart(self) -> None:
        """Assume that the vehicle has been hovering, level, at the origin."""
        self.rigid[:], self.rigid[QUATERNION][0] = 0, 1
        self._covariance[: self._moving] = self._covariance[:, : self._moving] = 0
        self.sent[:] = self.routine["sent_commands"][:] = self._hover
        self.routine["sent_durations"][:] = 1
        self.thrusts[:] = self._hover[: len(self.thrusts)]
        self._look_ahead()
        self._read_report()

    def hold_thrusts(self) -> None:
        """The inputs are unknown: assume that they kept the thrusts and rates where they were."""
        self.sent[:] = np.r_[self.thrusts, self.rigid[BODY_RATES]][: len(self.sent)]

    def adopt_thrusts(self, fractions: Array) -> None:
        self.thrusts[:] = fractions.reshape(len(self.thrusts), -1).mean(1).clip(0, 1)

    def update(self, elapsed: float, measured: bool, learning: bool, thrusts_known: bool) -> bool:
        """Predict over `elapsed`, then use the measurement if it is plausible, and say if it was."""
        step = self._step
        step[0], step[1] = elapsed, math.ceil(elapsed / self._longest_step)
        step[2], step[3], step[4] = measured, learning, thrusts_known
        self._run()
        return self._read_report()

    def distrust_sensors(self) -> None:
        """Quadruple the noise variance of whatever made the last measurement implausible."""
        raised = np.where(self.routine["surprise"] < 1, self.noise, 4 * self.noise)
        self.noise[:] = np.minimum(raised, _MOST_NOISE**2)

    def adopt_measurement(self) -> None:
        """Take the measurement as the state, and draw no conclusion from the difference."""
        self.rigid[:] = self.measurement
        q = self.rigid[QUATERNION]
        q /= math.copysign(np.linalg.norm(q), q[np.abs(q).argmax()])
        self._covariance[: self._moving] = self._covariance[:, : self._moving] = 0
        spread = np.r_[np.repeat(self.noise, _GROUP_SIZES), (0.05 * self.thrusts) ** 2]
        np.fill_diagonal(self._covariance[: self._moving, : self._moving], spread)
        self._look_ahead()
        self._read_report()

    def _read_report(self) -> bool:
        self.speed, self.climb, self.height, self.sink, self.upright, size, accepted = (
            self._report.tolist()
        )
        self.healthy = size < math.inf
        return accepted > 0
