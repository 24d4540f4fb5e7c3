"""The filter's prediction: up to the sample, and on to when the next command acts."""

import casadi as ca

from gustline import jit
from gustline.control.estimation import evidence, priors, process
from gustline.control.estimation.history import CommandHistory
from gustline.control.estimation.state import FilterState
from gustline.control.model.symbols import clip
from gustline.vehicle.dynamics import POSITION, RIGID_STATES, VELOCITY

_LONGEST_STEP, _SHORTEST_STEP = 0.0201, 0.002  # s, of Runge–Kutta
_THRUST_DRIFT, _UNKNOWN_THRUST_DRIFT = 1e-3, 0.7  # of the hover thrust in a second
_HANDOVER_DRIFT = 1.5  # likewise
# Where nothing in the filter may explain a wrong model, as on the ground, the readings prevail.
_BLIND_VELOCITY_DRIFT, _BLIND_RATE_DRIFT = 2.0, 3e-3  # m/s/√s, and of the torque's scale
_SPREAD = 3**0.5  # standard deviations: the outer points of the three-point Gauss–Hermite rule
_LEAST_SPREAD = 0.005  # s


class Predictor:
    def __init__(self, program: jit.Program, state: FilterState) -> None:
        self._state, unknowns, array = state, state.unknowns, program.array
        size, inputs = len(state.x), len(state.acting)
        self.history = CommandHistory(program, inputs)
        self.ahead = [array("ahead", size), *state.here[1:-1], array("coming", inputs)]
        """The views of `process.point`, after `look_ahead`."""
        self._slope, self._sum_up = process.advance(unknowns)
        self._linearise = process.linearise(unknowns)
        self._slopes, self._share = array("slopes", 5, RIGID_STATES), array("stage_share")
        """The first row stays 0."""
        self._h, self._advanced, self._reach = (
            array("h"),
            array("advanced", size),
            array("reach", 2),
        )
        self._F = state.kalman.workspace.array("F", unknowns.moving, unknowns.size)
        self._acceleration = array("acceleration", 3)
        self._Q = array("Q", unknowns.moving)
        self._by_delay, self._misfit = array("by_delay", inputs), array("misfit", inputs)

    def restart(self, hover: jit.View) -> None:
        self.history.fill(hover)
        jit.assign((self._acceleration, 0))
        self._state.step.update(position_lag=0)

    def predict(self) -> None:
        state, h, F, Q = self._state, self._h, self._F, self._Q
        step, nonzero = state.step, ca.DM(self._linearise.sparsity_out(0), 1).full() > 0
        self.history.push(step.sent, step.elapsed)
        lag = jit.at(state.unknowns.position_lag, (state.unknowns.blind, step.views["blind"]))
        step.update(position_lag=state.at(lag))
        substeps = jit.ceil(step.elapsed / self._longest_step())
        h[()] = step.elapsed / substeps
        weights = (state.evidence.views[name] for name in state.unknowns.evidence)
        modes = *weights, step.views["inputs_known"], step.views["blind"]
        age = jit.Variable(step.delay + step.elapsed)
        for _ in jit.loop(substeps):
            self.history.mean(state.acting, age.value - h[()], age.value)
            if state.learning:
                self._fit_delay(age.value)
            age.value -= h[()]
            jit.call(self._linearise, *state.here, h, self._by_delay, self._misfit, *modes, F, Q)
            self._advance(*state.here)
            self._hold_position_back()
            jit.assign((Q, jit.read(Q) + self._drift() * jit.read(h)))
            if state.learning:
                state.learning.screen(F, h[()], step.known_for)
            state.kalman.predict(F, nonzero, Q)
        with jit.when(step.learning):
            self._let_wander()
        with jit.when(~step.learning):
            state.kalman.decouple(state.unknowns.first_parameter)
            jit.assign((state.windup, 0))

    def look_ahead(self) -> None:
        """Run on from the present position, through the commands that are still on their way."""
        state, h, ahead, coming = self._state, self._h, self.ahead[0], self.ahead[-1]
        delay = state.step.delay
        jit.copy(ahead, state.x)
        jit.copy(coming, state.acting)
        trail = self._trail(jit.read(state.x[VELOCITY]), jit.read(self._acceleration))
        jit.assign((ahead[POSITION], jit.read(state.x[POSITION]) + trail))
        count = jit.select(delay > 1e-5, jit.ceil(delay / self._longest_step()), 0.0)  # 0 for NaN
        h[()] = delay / count
        age = jit.Variable(delay)
        for _ in jit.loop(count):
            self.history.mean(coming, age.value - h[()], age.value)
            age.value -= h[()]
            self._advance(*self.ahead)
        if state.unknowns.model.by_rates:
            rigid = self._advanced[:RIGID_STATES]
            jit.call(process.coast(state.unknowns), *self.ahead, state.step.views["lead"], rigid)
            jit.copy(ahead[:RIGID_STATES], rigid)

    def _trail(self, velocity: ca.SX, acceleration: ca.SX) -> ca.SX:
        """The present position less the late one, which is the state's."""
        lag = self._state.step.symbols.position_lag
        return lag * velocity - lag**2 / 2 * acceleration

    def _hold_position_back(self) -> None:
        """After `_advance`, by as much as that has lengthened the trail."""
        position = self._state.x[POSITION]
        first, *midway, last = (jit.read(self._slopes[k, VELOCITY]) for k in range(1, 5))
        gained = jit.read(self._h) / 6 * (first + 2 * sum(midway) + last)
        held = jit.read(position) - self._trail(gained, last - first)
        jit.assign((position, held), (self._acceleration, last))

    def _advance(self, *point: jit.View) -> None:
        """Move the point's state on by h."""
        h, k = self._h, self._slopes
        for stage in jit.loop(4):
            self._share[()] = jit.lookup((0, 1, 1, 2), stage).as_real() / 2
            jit.call(self._slope, *point, h, self._share, k[stage], k[stage + 1])
        jit.call(self._sum_up, *point, h, k[1], k[2], k[3], k[4], self._advanced)
        jit.copy(point[0], self._advanced)

    def _fit_delay(self, age: jit.Value) -> None:
        """Fit the input as a line in the delay, across the delay's doubt.

        A tangent would take the commands' jitter for evidence, and grow sure of a wrong delay.
        What the line misses is noise, which lasts for as long as the line reaches.
        """
        h, reach, variance = self._h, self._reach, self._state.variances("delay")
        reach[0] = jit.maximum(_SPREAD * jit.sqrt(variance[0]), _LEAST_SPREAD)
        reach[1] = jit.minimum(reach[0], jit.maximum(age - h[()], 0.0))
        self.history.mean(self._by_delay, age + reach[0] - h[()], age + reach[0])
        self.history.mean(self._misfit, age - reach[1] - h[()], age - reach[1])
        older, newer = jit.read(self._by_delay), jit.read(self._misfit)
        back, forward = ca.vertsplit(jit.read(reach))
        slope = (older - newer) / (back + forward)
        bend = newer + slope * forward - jit.read(self._state.acting)
        weight = jit.read(variance) * (_SPREAD / back) ** 2 * ca.fmax(back / jit.read(h), 1)
        if self._state.unknowns.model.by_rates:
            slope[3] = 0  # The yaw's loop is slow and little known, and would pass for a delay.
        jit.assign((self._by_delay, slope), (self._misfit, weight * bend**2))

    def _longest_step(self) -> jit.Value:
        model = self._state.unknowns.model
        quickest = self._state.at(ca.mmin(model.rate_lags) / 2) if model.by_rates else _LONGEST_STEP
        jit.assign((self._h, clip(quickest, _SHORTEST_STEP, _LONGEST_STEP)))
        return jit.select(self._h[()] > 0, self._h[()], _LONGEST_STEP)

    def _drift(self) -> ca.SX:
        """The variance that each error gains in a second."""
        state = self._state
        step, unknowns = state.step.symbols, state.unknowns
        turning = _BLIND_RATE_DRIFT * self._turning_scale()[0]
        blind = ca.vertcat(*[_BLIND_VELOCITY_DRIFT] * 3, *[turning] * 3)
        thrust = ca.if_else(step.inputs_known, _THRUST_DRIFT, _UNKNOWN_THRUST_DRIFT)
        if not unknowns.model.by_rates:
            # At first another pilot's commands still arrive, with a trim that is not known.
            handed_over = step.learning * (step.known_for - step.elapsed < step.delay)
            thrust = ca.fmax(thrust, handed_over * _HANDOVER_DRIFT)
        return ca.vertcat(
            state.level("value"),
            state.level("rate") + step.blind * blind**2,
            ca.repmat(thrust * state.at(unknowns.model.known.hover), len(state.thrusts)) ** 2,
            ca.SX.zeros(unknowns.loop.turning.shape),
        )

    def _turning_scale(self) -> ca.SX:
        """The angular acceleration about each axis of one unit of the parameter `torque`."""
        unknowns = self._state.unknowns
        return self._state.at(unknowns.torque_scale * ca.diag(unknowns.model.body.inverse_inertia))

    def _let_wander(self) -> None:
        state, pairs = self._state, []
        push, bias, elapsed = state.level("push"), state.level("bias"), state.step.symbols.elapsed
        estimated = {
            "velocity_bias": bias[:3],
            "gyroscope_bias": bias[3:],
            "accelerometer_bias": state.level("offset")[:3],
            "force": push[:3],
            "torque": push[3:] / self._turning_scale() ** 2,
        }
        for name, rate in estimated.items():
            pairs.append((state.variances(name), jit.read(state.variances(name)) + rate * elapsed))
        for name, fault in priors.faults(bool(state.learning)).items():
            if fault.drift:
                # What is never seen is doubted no more than it was at first.
                now = jit.read(state.variances(name))
                added = clip(fault.doubt**2 - now, 0, fault.drift**2 * elapsed)
                pairs.append((state.variances(name), now + added))
        jit.assign(*pairs)
        motion = state.up, state.acceleration, elapsed, state.learning is not None
        evidence.update(state.evidence, state.kalman, state.unknowns.places, *motion)
        if state.learning:
            gentle = state.evidence.symbols.wary_for <= 0
            state.learning.drift(state.step.views["elapsed"], state.noise.levels, gentle)
