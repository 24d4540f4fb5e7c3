"""What the later stages are told of the filter: its estimate, its forecast and its corrections."""

import casadi as ca

from gustline import jit
from gustline.control.estimation import sensors
from gustline.control.estimation.caution import caution
from gustline.control.estimation.filter import Filter
from gustline.control.estimation.state import FilterState
from gustline.control.model.dynamics import Correction
from gustline.control.model.symbols import clip, clip_norm
from gustline.control.signals import SENSORS, Estimate, Forecast, Innovations, Memory, Sample, Setup
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import QUATERNION, RIGID_STATES, VELOCITY
from gustline.vehicle.rotations import rotation_matrix

_OUTLIER, _KNOCK_MEMORY = 4.0, 2.0  # standard deviations, and s
_LARGEST_KNOCK = 10.0  # m
_SETTLING = 0.2  # s, over which the height's drift counts as its noise
_SLOWER_LOOP = 0.1  # s, by which a real rate loop may be slower than stated, if none learns it
_POSITION, _VELOCITY = SENSORS.index("position"), SENSORS.index("velocity")


class PublishingMemory(jit.Record):
    knocks = jit.field("m²/s", 3)  # the variance that the position's outliers add


class Publisher:
    def __init__(
        self,
        program: jit.Program,
        state: FilterState,
        kalman_filter: Filter,
        setup: Setup,
        estimate: Estimate,
        innovations: Innovations,
        forecast: Forecast,
    ) -> None:
        self._state, self._unknowns, self._model = state, state.unknowns, state.unknowns.model
        self._ahead, self._jitter = kalman_filter.predictor.ahead, kalman_filter.jitter
        self._hum = kalman_filter.hum
        self._setup, self._memory = setup, program.record(PublishingMemory)
        self._estimate, self._innovations, self._forecast = estimate, innovations, forecast
        self._flat, self._before = (program.array(name, 4, 5) for name in ("flat", "uncorrected"))
        self._flatten = program.procedure(self._write_flat_outputs)

    def note_uncorrected(self) -> None:
        self._flatten()
        jit.copy(self._before, self._flat)

    def publish_correction(self) -> None:
        """How the forecast has changed since `note_uncorrected`."""
        self._flatten()
        change = jit.read(self._flat) - jit.read(self._before)
        pushed = rotation_matrix(jit.read(self._ahead[0][QUATERNION])) @ change[:3, -1]
        self._estimate.update(correction=change[:, :-1], force_correction=pushed)

    def _write_flat_outputs(self) -> None:
        """The forecast's x, y, z and heading offset, with three derivatives, and its force."""
        motion, force = self._model.state, self._model.accelerations[0]
        R, turning = rotation_matrix(motion.quaternion_wxyz), ca.cross(motion.body_rates, force)
        path = ca.horzcat(motion.position, motion.velocity, R @ force, R @ turning, force)
        heading = ca.horzcat(self._unknowns.yaw_offset, 0, 0, 0, 0)
        told = jit.at(ca.vertcat(path, heading), (self._model.learned, self._forecast.learned))
        jit.assign((self._flat, self._state.at(told, self._ahead)))

    def publish_forecast(self, now: jit.Value, memory: Memory) -> None:
        model, unknowns, state, forecast = self._model, self._unknowns, self._state, self._forecast
        ahead, step = self._ahead[0], state.step
        forecast.position_lag = step.position_lag
        forecast.delay = step.position_lag + step.delay + step.lead
        forecast.time, forecast.state = now + forecast.delay, ahead[:RIGID_STATES]
        forecast.thrusts = ahead[RIGID_STATES : model.moving.numel()]
        if model.by_rates:
            wound = unknowns.faults.integral_gain * unknowns.loop.windup
            coming = step.symbols.lead * unknowns.angular_acceleration
            coming[2] = 0
            tipped = model.rate_lags * unknowns.tipping
            forecast.update(added_rates=state.at(wound + coming + tipped, self._ahead))
            forecast.rate_scale = state.kalman.mean[unknowns.places["rate_scale"].start]
            self._lead_thrust(memory)
        else:
            forecast.spin_up = state.kalman.mean[unknowns.places["spin_up"].start]
            forecast.update(caution=caution(state, self._setup.symbols.period))
        forecast.tracked_height = state.kalman.mean[unknowns.places["tracked_height"].start]
        forecast.update(heading_offset=state.at(unknowns.yaw_offset))
        midway = self._setup.symbols.period / 2 - step.symbols.lead
        reported = sensors.reported_attitude(unknowns, midway)
        forecast.update(reported_attitude=state.at(reported, self._ahead))
        extra = model.accelerations[0] - model.accelerations_under(Correction())[0]
        disturbance = clip_norm(rotation_matrix(model.state.quaternion_wxyz) @ extra, GRAVITY)
        forecast.update(disturbance=jit.at(disturbance, *model.on(self._setup, forecast)))

    def _lead_thrust(self, memory: Memory) -> None:
        """The plan starts late by the rate loop's inner lag, for which the thrust does not wait."""
        forecast, planned = self._forecast, jit.read(memory.targets.inputs[:3, 0])
        first, second = ca.vertsplit(ca.diff(planned) / self._setup.symbols.intervals[:2])
        rise = clip(first, ca.fmin(second, 0), ca.fmax(second, 0))  # A step is no trend.
        added = memory.verdict.symbols.tracking * self._state.step.symbols.lead * rise
        forecast.update(added_thrust=added, thrusts=clip(forecast.symbols.thrusts + added, 0, 1))

    def publish_estimate(self, sample: Sample) -> None:
        model, state, estimate, kept = self._model, self._state, self._estimate, self._memory
        estimate.state, estimate.thrusts = state.x[:RIGID_STATES], state.thrusts
        estimate.acting = state.acting
        # An onboard filter jumps at each fix, and the noise levels take such jumps for outliers.
        now, seen, knocks = estimate.symbols, self._innovations, kept.symbols.knocks
        surprise = jit.read(seen.values[_POSITION, :3]) / jit.read(seen.deviations[_POSITION, :3])
        knock = now.correction[:3, 0] ** 2
        knock = ca.if_else((ca.fabs(surprise) > _OUTLIER) * (knock < _LARGEST_KNOCK**2), knock, 0)
        kept.update(knocks=knocks + (knock - knocks * now.elapsed) / _KNOCK_MEMORY)

        judge = state.learning.trusted if state.learning else state.learned
        sink = -model.derivative(model.rigid, model.thrusts)[VELOCITY][2]
        height, climb = (jit.read(state.variances(name))[2] for name in ("position", "velocity"))
        height += _SETTLING * state.level("value")[2]
        smeared = self._jitter.variance * ca.sumsqr(jit.read(state.x[VELOCITY]))
        spun = ca.sum1(sensors.thrusts_at(model, sample.symbols.rotor_speeds) - model.thrusts)
        estimate.update(
            specific_force=state.at(self._unknowns.specific_force),
            unexplained=jit.read(state.kalman.mean[self._unknowns.places["force"]]),
            bump=seen.symbols.jumped[_VELOCITY] * jit.read(seen.values[_VELOCITY, :3]),
            thrust_error=state.at(spun / model.known.hover / len(state.thrusts)),
            sink=state.at(jit.at(sink, (model.learned, judge))),
            position_noise=ca.sqrt(ca.fmax(state.level("value_noise")[2], height)),
            velocity_noise=ca.sqrt(ca.fmax(state.level("rate_noise")[2], ca.fmin(climb, 0.01))),
            position_scatter=ca.sqrt(state.level("value_noise")[0] + smeared),
            position_drift=ca.sqrt(state.level("value")[:3] + kept.symbols.knocks),
            force_drift=ca.sqrt(state.level("push")[0]),
            hum=ca.sqrt(self._hum.variance),
        )
        if state.learning:
            delay, gain = (jit.read(state.variances(name))[0] for name in ("delay", "torque_gain"))
            lag = state.at(model.rate_lags[0])
            estimate.update(delay_doubt=ca.sqrt(delay), rate_lag_doubt=lag * ca.sqrt(gain))
            if model.by_rates:
                slower = ca.sum1(model.rate_lags[:2]) / 2 - model.known.rate_lag
                estimate.update(excess_rate_lag=ca.fmax(state.at(slower), 0))
        else:
            estimate.rate_lag_doubt = _SLOWER_LOOP
