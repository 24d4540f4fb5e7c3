"""What the filter does for `adaptive` besides predicting and correcting, as compiled steps."""

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control import forgetting
from gustline.control.adaptive import CURVES, AdaptiveForm, Knowledge, bounds
from gustline.control.kalman import Kalman
from gustline.control.model import speed_scale
from gustline.control.record import clip
from gustline.gp import spectral
from gustline.vehicle import Array, Vehicle
from gustline.vehicle.dynamics import RIGID_STATES, VELOCITY, unpack
from gustline.vehicle.rotations import rotation_matrix

_OFFSET_MEMORY = 0.8  # s; what lasts longer passes to the wind, the mass or a rotor
_GUST_MEMORY = 0.15  # s more for each e-fold of the force's noise, so that gusts stay forces
_DRAG_DOUBT = 0.03  # the share of the force's process noise that the linear drag gets too
_LEAST_DRAG_SLOPE = 0.25  # 1/s, below which the wind is not moved to keep the drag the same
_TOLERATED_CORRELATION = 0.075  # squared
_EAGERNESS = 3.0  # how much sooner than other learning of drag such a force is explained
_SHOCK, _SHIELDED, _EXPOSED = 5.0, 0.3, 0.4  # standard deviations, and seconds
_HYPERPARAMETER_SPREAD = 1.5  # of their logarithms, about the start
_HYPERPARAMETER_STEP = 0.3
_WORTHWHILE_CHANGE = 0.1  # of a weight's prior variance
_HYPERPARAMETER_BOUNDS = np.log([0.05, 0.003]), np.log([2.0, 2.0])
# What cannot be seen, such as the wind in a long hover, is doubted up to these deviations.
_CEILINGS = {"wind": (4, 4, 0.4), "lightness": 0.3, "health": 0.3, "force": 2, "torque": 0.1}
_CEILINGS |= {"rotor_drag": 0.15, "linear_drag": 0.1}


def _transport(form: AdaptiveForm) -> ca.Function:
    """M, such that adding M δθ to the wind's error keeps the drag's error what it was.

    A correction moves the point of linearisation. Left alone, the filter would read the same
    force at the new point as fresh evidence, and grow sure of a wrong split of drag and wind.
    """
    θ, rigid, scale = form.parameters, ca.SX.sym("rigid", RIGID_STATES), ca.SX.sym("scale")
    state, change = unpack(rigid), ca.SX.sym("change", θ.numel())
    airspeed = rotation_matrix(state.quaternion_wxyz).T @ (state.velocity - form.fields.wind)
    H = jit.jacobian(form.drag(airspeed, 1, scale), θ)
    G = H[:, form.fields.places["wind"]]
    inverse = ca.inv(G.T @ G + _LEAST_DRAG_SLOPE**2 * ca.SX.eye(3)) @ G.T
    M = inverse @ (ca.substitute(H, θ, θ - change) - H)
    return ca.Function("transport", [rigid, θ, change, scale], [M], {"cse": True})


def _retune(harmonics: int) -> ca.Function:
    means, variances = ca.SX.sym("means", harmonics), ca.SX.sym("variances", harmonics)
    now, start = ca.SX.sym("now", 2), ca.SX.sym("start", 2)
    step = spectral.evidence_step(means, variances, now, start, _HYPERPARAMETER_SPREAD)
    step *= ca.fmin(0.5, _HYPERPARAMETER_STEP / (ca.mmax(ca.fabs(step)) + 1e-12))
    low, high = _HYPERPARAMETER_BOUNDS
    moved = clip(now + step, ca.fmin(low, now), ca.fmax(high, now))
    outputs = [moved, spectral.prior_variances(harmonics, moved)]
    return ca.Function("retune", [means, variances, now, start], outputs, {"cse": True})


class Adaptation:
    def __init__(self, program: jit.Program, kalman: Kalman, form: AdaptiveForm) -> None:
        self._kalman, self._form = kalman, form
        size, weights = form.fields.size, CURVES * form.harmonics
        self._first = len(kalman.mean) - size
        self._memory = program.array("forgetting", forgetting.memory(form).size)
        self._next_memory = program.array("next_forgetting", len(self._memory))
        self._ceilings = program.array("variance_ceilings", size)
        self._low, self._high = program.array("least", size), program.array("most", size)
        self._scale = program.array("speed_scale")
        self._shielded_for = program.array("shielded_for")
        self._transport = program.array("transport", 3, len(kalman.mean))
        self._hyperparameters = program.array("hyperparameters", CURVES, 2)
        self._start = program.array("first_hyperparameters", CURVES, 2)
        self._moved = program.array("next_hyperparameters", 2)
        self._priors = program.array("weight_variances", weights)
        self._wanted = program.array("next_weight_variances", form.harmonics)
        self._turn, self._tuning = program.array("turn"), program.array("tunes_hyperparameters")

    def watch_for_shock(self, innovation: jit.View, variances: jit.View, noise: jit.View) -> None:
        for i in range(VELOCITY.start, RIGID_STATES):
            sudden = innovation[i] * innovation[i] > _SHOCK**2 * (variances[i] + noise[i])
            with jit.when(sudden & (self._shielded_for[()] < -_EXPOSED)):
                self._shielded_for[()] = _SHIELDED

    def shield(self, F: jit.View, elapsed: jit.Value) -> None:
        """Just after a shock, keep the inertia, lag and delay out of it: none of them jumps.

        They are then exposed for a while, since a wrong one causes shocks too.
        """
        places = self._form.fields.places
        self._shielded_for[()] -= elapsed
        with jit.when(self._shielded_for[()] > 0):
            for row in jit.loop(len(F)):
                for column in range(places["torque_gain"].start, places["delay"].stop):
                    F[row, self._first + column] = 0.0

    def restraint(self) -> tuple[int, jit.Value]:
        """Where the parameters of drag begin, and what share of a correction they may take."""
        fields = self._form.fields
        places = forgetting.memory(self._form).places
        excitation, maturity = (
            self._memory[places[name].start] for name in ("excitation", "maturity")
        )
        first, P = self._first + fields.places["flapping"].start, self._kalman.covariance
        # Held drag must not leave a force unexplained, which shows as correlation with the motion.
        correlation = jit.Variable(0.0)
        for j in jit.loop(fields.places["weights"].start - fields.places["flapping"].start):
            for i in range(VELOCITY.start, RIGID_STATES):
                shared = P[i, first + j]
                correlation.value += shared * shared / (P[i, i] * P[first + j, first + j])
        needed = jit.minimum(jit.maximum(correlation.value / _TOLERATED_CORRELATION - 1, 0.0), 1.0)
        needed *= jit.minimum(_EAGERNESS * maturity, 1.0)
        return first, jit.maximum(excitation * maturity, needed * needed)

    def drift(self, elapsed: jit.Value) -> None:
        """Let the changing parameters wander, and the offsets fade."""
        places, rates = self._form.fields.places, self._memory
        variances = self._kalman.covariance.diagonal[self._first :]

        def doubt(i: jit.Value | int, rate: jit.Value) -> None:
            room = jit.maximum(self._ceilings[i] - variances[i], 0.0)
            variances[i] += jit.minimum(rate * elapsed, room)

        force, levels = (
            places["force"].start,
            self._memory[forgetting.memory(self._form).places["level"]],
        )
        gustiness = (levels[force] + levels[force + 1]) / 2
        fading = 1 / (1 + elapsed / (_OFFSET_MEMORY + _GUST_MEMORY * gustiness))
        for i in jit.loop(places["torque"].stop - force):
            self._kalman.decay(self._first + force + i, fading)
        for i in jit.loop(self._form.changing):
            doubt(i, rates[i])
        # While forces go unexplained the drag is doubted too, so that a wrong one can be unlearned.
        scale = self._scale[()]
        unexplained = (rates[force] + rates[force + 1]) * _DRAG_DOUBT / (scale * scale)
        for index in range(places["rotor_drag"].start, places["linear_drag"].stop):
            doubt(index, unexplained)

    def learn(self, elapsed: jit.View) -> None:
        """After a correction: adapt the forgetting and the hyperparameters, and bound θ."""
        kalman, form, first = self._kalman, self._form, self._first
        θ, change = kalman.mean[first:], kalman.change[0, first:]
        gain = kalman.whitened_gain[:, first : first + form.changing]
        correction = change[: form.changing], gain, kalman.covariance.diagonal[first:]
        after = kalman.mean[VELOCITY], elapsed, self._scale, self._next_memory
        jit.call(forgetting.update(form), self._memory, *correction, *after)
        jit.copy(self._memory, self._next_memory)

        rigid, M = kalman.mean[:RIGID_STATES], self._transport
        jit.call(_transport(form), rigid, θ, change, self._scale, M[:, first:])
        kalman.shear(first + form.fields.places["wind"].start, M)
        # That can stretch the wind's doubt past its prior, which is then applied again.
        for i in jit.loop(3):
            surplus = 1 / self._ceilings[i] - 1 / kalman.covariance[first + i, first + i]
            with jit.when(surplus > 0):
                kalman.add_precision(first + i, surplus)
        if form.harmonics:
            with jit.when(self._tuning[()] > 0):
                self._retune_one_weight()
        for i in jit.loop(len(θ)):
            θ[i] = jit.minimum(jit.maximum(θ[i], self._low[i]), self._high[i])

    def _retune_one_weight(self) -> None:
        """The weights take turns to get their new prior, so that every step costs the same."""
        kalman, harmonics = self._kalman, self._form.harmonics
        turn = self._turn[()].cast("fptosi", "i64")
        curve = turn / harmonics
        harmonic = turn - curve * harmonics
        first = len(kalman.mean) - len(self._priors) + curve * harmonics
        with jit.when(harmonic.equals(0)):
            means = kalman.mean.window(first, harmonics)
            variances = kalman.covariance.diagonal.window(first, harmonics)
            now, start = self._hyperparameters[curve], self._start[curve]
            jit.call(_retune(harmonics), means, variances, now, start, self._moved, self._wanted)
            jit.copy(now, self._moved)
        wanted, prior = self._wanted[harmonic], self._priors[turn]
        with jit.when(abs(wanted - prior) > _WORTHWHILE_CHANGE * prior):
            kalman.add_precision(first + harmonic, 1 / wanted - 1 / prior)
            self._priors[turn] = wanted
        self._turn[()] = jit.select(turn < len(self._priors) - 1, self._turn[()] + 1, 0.0)


class AdaptiveMemory:
    """The compiled filter's arrays that hold a `Knowledge`."""

    def __init__(
        self,
        routine: jit.Routine,
        form: AdaptiveForm,
        vehicle: Vehicle,
        prior: Knowledge,
        adapt_hyperparameters: bool,
    ) -> None:
        first = self._first = len(routine["mean"]) - form.fields.size
        self._routine = routine
        self._arrays: tuple[Array, ...] = (
            routine["mean"][first:],
            routine["covariance"][first:, first:],
            routine["hyperparameters"],
            routine["weight_variances"],
        )
        routine["least"][:], routine["most"][:] = bounds(form, vehicle)
        # Nothing is learned yet, so this is the stated delay, which may shrink to none.
        routine["least"][form.fields.places["delay"]] = -routine["delay"]
        routine["variance_ceilings"][:] = form.fields.pack(0.0, **_CEILINGS) ** 2
        routine["speed_scale"][:] = speed_scale(vehicle.arm)
        routine["first_hyperparameters"][:] = prior.hyperparameters
        routine["tunes_hyperparameters"][:] = adapt_hyperparameters

    def read(self) -> Knowledge:
        return Knowledge(*(array.copy() for array in self._arrays))

    def write(self, knowledge: Knowledge) -> None:
        for array, values in zip(self._arrays, vars(knowledge).values(), strict=True):
            array[:] = values
        routine, first = self._routine, self._first
        routine["covariance"][:first, first:] = routine["covariance"][first:, :first] = 0
        routine["forgetting"][:] = routine["turn"][:] = 0
