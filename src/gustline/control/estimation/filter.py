"""One extended Kalman filter over the motion, the sensors' faults and what `adaptive` learns."""

import math

import casadi as ca

from gustline import jit
from gustline.control.estimation import compass, evidence, noise, priors, sensors
from gustline.control.estimation.fusion import Fusion
from gustline.control.estimation.prediction import Predictor
from gustline.control.estimation.scatter import Scatter
from gustline.control.estimation.state import FilterState
from gustline.control.estimation.unknowns import lag_weight
from gustline.control.estimation.vibration import Hum, Vibration
from gustline.control.model.symbols import clip, clip_norm
from gustline.control.signals import SENSORS, Innovations, Sample, Setup
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import BODY_RATES, QUATERNION, RIGID_STATES, VELOCITY, unpack
from gustline.vehicle.rotations import rotation_matrix

_FIRST_DOUBTS = {"position": 0.01, "attitude": 0.01, "velocity": 0.3, "body_rates": 0.03}  # SI
_UNSEEN_DOUBT = 1.0  # m/s or rad/s, of a velocity or rate that is not given
_MISLED_RATE = 10.0  # rad/s, to which a wrong gyroscope may have brought the vehicle
_USUAL_MOTION = {"velocity": 30.0, "body_rates": 5.0}  # m/s and rad/s
_THRUST_DOUBT, _TRIM_DOUBT = 0.05, 0.2  # of the mean thrust, and of one rotor's
_TURNING_DOUBT = 1.0  # rad/s²
_FIRST_OFFSETS = {"force": 2.0, "torque": 0.02}  # where no learner explains them
_LEAST_TACHOMETER_NOISE, _FIRST_TACHOMETER_NOISE = 1e-3, 0.01  # thrust fractions
_TACHOMETER_MEMORY = 1.5  # s
_WITHOUT_GYROSCOPE = 0.1  # s
_FIRST_STARTLE = 4.0  # at first, a foot may still drag on the ground, and the wind is not known
_HANDED_OVER = 0.1  # s; fast turning after that is a flip, or a lever's own doing
_INHERITED = 12  # pairs of an error and the fault that causes it, in a sample that is adopted
_LAG_AS_NOISE = 2.0  # times its variance, since the error that it causes is not white
_FIRST_VIBRATION = {"body_rates": 0.1, "specific_force": 3.0}  # SI, until it has been seen
_FORCE_VIBRATION = 0.4  # of that variance, which overstates a noise that alternates
_ATTITUDE_VIBRATION = 0.05  # s, times the gyroscope's noise, with which the attitude's goes in step


class StatedLag(jit.Record):
    """The `Controller` writes it."""

    velocity = jit.field("s")  # NaN where it is to be found


class Filter:
    def __init__(
        self, program: jit.Program, state: FilterState, setup: Setup, innovations: Innovations
    ) -> None:
        self._state, self._setup, self._innovations = state, setup, innovations
        self._stated = program.record(StatedLag).read_only
        self.predictor = Predictor(program, state)
        self._tachometer_noise = program.array("tachometer_noise")
        self._vibration = {
            name: Vibration(program, name, at_first) for name, at_first in _FIRST_VIBRATION.items()
        }
        self.hum = Hum(program)
        self._scatter = Scatter(program, state.noise.levels)
        self.compass = program.record(compass.CompassMemory)
        self._shares = program.array("shares", _INHERITED)
        with program.scope("state"):
            self._motion = Fusion(program, state, sensors.STATE_SENSORS, innovations, jitters=True)
        assert self._motion.jitter
        self.jitter = self._motion.jitter
        with program.scope("force"):
            self._force = Fusion(program, state, sensors.FORCE_SENSORS, innovations)
        self.forget_sensors = program.procedure(self._forget_sensors)

    def restart(self) -> None:
        """Assume that the vehicle has been hovering, level, at the origin."""
        state, hover = self._state, self._setup.hover_input
        jit.assign((state.x, 0))
        state.x[QUATERNION.start] = 1.0
        jit.copy(state.thrusts, hover[: len(state.thrusts)])
        state.step.sent = hover
        self.predictor.restart(hover)
        self.forget_sensors()

    def _forget_sensors(self) -> None:
        """Know no more of their faults and noise than at first. A sample is then to be adopted."""
        state = self._state
        kalman, unknowns = state.kalman, state.unknowns
        own = unknowns.first_parameter if state.learning else unknowns.size
        trends = [channel.recent for channel in self._motion.channels + self._force.channels]
        jit.assign(*((view, 0) for view in (*trends, kalman.mean[:own])))
        kalman.fix(0, own)
        doubts = {name: fault.doubt for name, fault in priors.faults(bool(state.learning)).items()}
        doubts |= {} if state.learning else _FIRST_OFFSETS
        jit.assign(*((state.variances(name), doubt**2) for name, doubt in doubts.items()))
        with jit.when(abs(self._stated.velocity) < math.inf):
            lag = unknowns.places["velocity_lag"].start
            kalman.mean[lag], kalman.covariance[lag, lag] = self._stated.velocity, 0.0
        self._tachometer_noise[()] = _FIRST_TACHOMETER_NOISE**2
        state.noise.begin()
        self.jitter.begin(self._setup.symbols.period)
        self._scatter.forget()
        state.evidence.clear()
        state.evidence.startled = _FIRST_STARTLE
        self.compass.clear()

    def predict(self) -> None:
        for fusion in (self._motion, self._force):
            fusion.note_trends()
        self.predictor.predict()
        with jit.when(self._innovations.age[SENSORS.index("body_rates")] > _WITHOUT_GYROSCOPE):
            # Rates that are found from the attitude, and then correct it for its lag, can diverge.
            lag = self._state.unknowns.places["attitude_lag"]
            self._state.kalman.fix(lag.start, lag.stop)
            self._state.kalman.mean[lag.start] = 0.0
        for fusion in (self._motion, self._force):
            fusion.follow_trends()

    def correct(self, sample: Sample, usable: jit.Value) -> None:
        state = self._state
        step, kalman, learning = state.step, state.kalman, state.learning
        jit.assign((kalman.change, 0), (kalman.explained, 0))
        state.parameters_held[()] = jit.select(step.learning, 0.0, 1.0)
        with jit.when(self._motion.offer(sample, usable)):
            rates = state.level("rate_noise")
            turning = ca.fmax(rates[3:], self._shaken(sample, "body_rates"))
            position, tilt, velocity = self._scatter.least_noises(sample, self._innovations.offered)
            attitude = ca.fmax(tilt, _ATTITUDE_VIBRATION**2 * turning)
            shaken = ca.vertcat(position, attitude, velocity, turning)
            motion = state.evidence.symbols
            unlearned = (1 - motion.telling) * state.acceleration**2
            unlearned += step.symbols.learning * motion.surging
            rates[:3] += _LAG_AS_NOISE * jit.read(state.variances("velocity_lag")) * unlearned
            self._motion.judge(ca.vertcat(state.level("value_noise"), rates), shaken)
            if learning:
                learning.watch_for_shock(self._innovations)
            self._motion.update.correct()
            self._temper_lag()
            with jit.when(step.learning):
                self.jitter.learn(self._motion.update, step.symbols.elapsed)
            position, _, velocity, _ = ca.vertsplit(jit.read(self._motion.update.whitened), 3)
            surprise, spin = (position + velocity)[:2], jit.read(state.x[BODY_RATES])
            spin *= step.symbols.known_for < _HANDED_OVER
            evidence.note_surprise(state.evidence, surprise, spin, step.symbols.elapsed)
            self._absorb_errors()
        # While the motion is in doubt, a blow on the accelerometer would pass for drag at speed.
        with jit.when(self._force.offer(sample, usable & step.learning & self._motion.all_fit())):
            thrusts = ca.repmat(jit.read(self._tachometer_noise), len(state.thrusts))
            shaken = self._least_force_noise(sample)
            noises = ca.vertcat(state.level("push_noise")[:3], thrusts)
            self._force.judge(noises, ca.vertcat(shaken, ca.SX(thrusts.shape[0], 1)))
            self._force.update.correct()
            self._absorb_errors()
        if learning:
            self._turn_heading()
        with jit.when(step.learning & usable):
            self._estimate_noise()
            if learning:
                learning.learn(step.views["elapsed"], state.noise.levels)
                self._absorb_errors()

    def _temper_lag(self) -> None:
        """Moved further than its weighed slope allows for, it undoes the others' corrections."""
        state, kalman = self._state, self._state.kalman
        lag, now = state.unknowns.places["position_lag"], state.evidence.symbols
        excess = (1 - lag_weight(now.composure, now.wary_for)) * jit.read(kalman.change[lag])
        jit.assign(*((v[lag], jit.read(v[lag]) - excess) for v in (kalman.mean, kalman.change)))
        kalman.keep_above(lag.start, priors.FAULTS["position_lag"].least)

    def _turn_heading(self) -> None:
        """The attitude turns the other way, which leaves its expected reading as it was."""
        state, step = self._state, self._state.step.symbols
        motion, hover = unpack(jit.read(state.x)), state.at(state.unknowns.model.known.hover)
        lift = GRAVITY / hover * ca.sum1(jit.read(state.thrusts)) / len(state.thrusts)
        thrust = lift * rotation_matrix(motion.quaternion_wxyz)[:, 2]
        compass.update(self.compass, thrust, motion.velocity, step.elapsed, step.learning)
        turn, mean, places = self.compass.symbols.turn, state.kalman.mean, state.unknowns.places
        heading = mean[places["heading"]]
        jit.assign(
            (heading, jit.read(heading) + turn), (mean[places["attitude"]], -turn * state.up)
        )

    def _shaken(self, sample: Sample, sensor: str) -> ca.SX:
        with jit.when(self._innovations.offered[SENSORS.index(sensor)] > 0):
            self._vibration[sensor].update(getattr(sample.symbols, sensor))
        return self._vibration[sensor].variance

    def _least_force_noise(self, sample: Sample) -> ca.SX:
        sensor = SENSORS.index("specific_force")
        with jit.when(self._innovations.offered[sensor] > 0):
            waited = self._innovations.symbols.age[sensor]
            self.hum.update(sample.symbols.specific_force, waited)
        shaken = _FORCE_VIBRATION * self._shaken(sample, "specific_force")
        return ca.vertcat(ca.repmat(ca.fmax(shaken, self.hum.variance), 2), shaken)

    def adopt(self, sample: Sample) -> None:
        """Take the sample as the state, and draw no conclusion from the difference."""
        given, state, unknowns = sample.symbols, self._state, self._state.unknowns
        q = given.quaternion_wxyz / ca.norm_2(given.quaternion_wxyz)
        faults = unknowns.faults.named(jit.read(state.steady))
        parts = [given.position, sensors.true_attitude(q, faults)]
        doubts = [ca.repmat(_FIRST_DOUBTS[name], 3) for name in ("position", "attitude")]
        last = unpack(jit.read(state.x))
        biases = {"velocity": faults.velocity_bias, "body_rates": faults.gyroscope_bias}
        for name, bias in biases.items():
            present = state.step.symbols.present[SENSORS.index(name)]
            # What a sensor that is now set aside left behind may be wild.
            guess = clip_norm(getattr(last, name), _USUAL_MOTION[name])
            unseen = _UNSEEN_DOUBT + ca.norm_2(guess)
            if name == "body_rates":
                aside = given.present[SENSORS.index(name)]
                guess, unseen = guess * (1 - aside), unseen + aside * _MISLED_RATE
            parts.append(ca.if_else(present, getattr(given, name) - bias, guess))
            doubts.append(ca.repmat(ca.if_else(present, _FIRST_DOUBTS[name], unseen), 3))
        share = _THRUST_DOUBT if unknowns.model.by_rates else _TRIM_DOUBT
        doubts.append(share * jit.read(state.thrusts))
        doubts.append(_TURNING_DOUBT * ca.DM.ones(unknowns.loop.turning.shape))
        state.kalman.fix(0, unknowns.moving)
        jit.assign(
            (state.x[:RIGID_STATES], ca.vertcat(*parts)),
            (state.kalman.covariance.diagonal[: unknowns.moving], ca.vertcat(*doubts) ** 2),
        )
        self._inherit_faults()
        self._scatter.adopt(sample, state.step.present)
        jit.assign((self.compass.smooth[:, 1], jit.read(state.x[VELOCITY][:2])))

    def _inherit_faults(self) -> None:
        """A reading was taken as the truth, so the state's error is the opposite of its fault."""
        places, up = self._state.unknowns.places, self._state.up
        attitude = places["attitude"].start
        shared = [(attitude + i, places["heading"].start, -up[i]) for i in range(3)]
        shared += [(attitude + i, places["mounting"].start + i, -1) for i in range(2)]
        shared.append((attitude + 2, places["twist"].start, -1))
        for part, fault in (("velocity", "velocity_bias"), ("body_rates", "gyroscope_bias")):
            shared += [(places[part].start + i, places[fault].start + i, -1) for i in range(3)]
        heirs, sources, shares = map(list, zip(*shared, strict=True))
        jit.assign((self._shares, ca.vertcat(*shares)))
        self._state.kalman.inherit(heirs, sources, self._shares)

    def _absorb_errors(self) -> None:
        state = self._state
        unknowns, mean = state.unknowns, state.kalman.mean
        errors = mean[: unknowns.moving]
        corrected = unknowns.corrected(unknowns.errors.named(jit.read(errors)))
        x = jit.at(corrected, (unknowns.state, state.x))
        thrusts = slice(RIGID_STATES, RIGID_STATES + len(state.thrusts))
        x[thrusts] = clip(x[thrusts], 0, 1)
        bounded = [
            (view, clip(jit.read(view), fault.least, fault.most))
            for name, fault in priors.FAULTS.items()
            if fault.most < math.inf
            for view in [mean[unknowns.places[name]]]
        ]
        jit.assign((state.x, x), (errors, 0), *bounded)

    def _estimate_noise(self) -> None:
        state, now = self._state, self._innovations.symbols
        estimator, model, elapsed = state.noise, state.unknowns.model, state.step.symbols.elapsed
        motion, force = (jit.read(each.update.whitened) for each in (self._motion, self._force))
        steady = now.fused * (1 - now.jumped)
        position, attitude, velocity, rates, specific_force, speeds = ca.vertsplit(steady)
        fused = ca.blockcat([[position, velocity, specific_force]] * 3 + [[attitude, rates, 0]] * 3)
        pushes = ca.vertcat(force[:3], 0, 0, 0)
        whitened = ca.horzcat(motion[: noise.AXES], motion[noise.AXES :], pushes)
        damping = ca.vertcat(0, 0, 0, state.at(model.by_rates / model.rate_lags))
        # A sensor that jumps again and again is noisier than was thought.
        raised = []
        for name, jumped in (("value_noise", now.jumped[:2]), ("rate_noise", now.jumped[2:4])):
            raised += estimator.levels.raised(name, ca.kron(jumped, ca.DM.ones(3)), 4)
        # The tachometers' noise is scaled until their innovations are as large as expected.
        misfit = ca.if_else(speeds, ca.sumsqr(force[3:]) / len(state.thrusts) - 1, 0)
        spread = jit.read(self._tachometer_noise) * (1 + misfit * elapsed / _TACHOMETER_MEMORY)
        jit.assign(
            (estimator.fused, fused),
            (estimator.whitened, ca.if_else(fused, whitened, 0)),
            (estimator.damping, damping),
            (self._tachometer_noise, clip(spread, _LEAST_TACHOMETER_NOISE**2, 1)),
            *raised,
        )
        estimator.update(state.step.views["elapsed"])
