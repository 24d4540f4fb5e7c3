"""How `adaptive` forgets, and how it tunes its GP, as compiled steps of the filter.

In a filter whose forgetting is right, successive corrections to a parameter are uncorrelated.
Their running sum, squared and divided by its expected variance, is then about 1. Above that,
the parameter is moving faster than the filter allows; below, it is being shaken for nothing.
"""

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.adaptive import CURVES, AdaptiveForm, Knowledge, bounds
from gustline.control.kalman import Kalman
from gustline.control.model import speed_scale
from gustline.control.record import Record, clip
from gustline.gp import spectral
from gustline.vehicle import Array, Vehicle

_OFFSET_MEMORY = 0.5  # s; what lasts longer passes to the wind, the mass or a rotor
_HYPERPARAMETER_SPREAD = 1.5  # of their logarithms, about the start
_HYPERPARAMETER_STEP = 0.3
_HYPERPARAMETER_BOUNDS = np.log([0.05, 0.003]), np.log([2.0, 2.0])




def _forget(form: AdaptiveForm) -> ca.Function:
    """From the last correction, each changing parameter's process noise per second."""
    θ, count = form.fields, form.changing
    change, elapsed = ca.SX.sym("change", count), ca.SX.sym("elapsed")
    gain, memory = ca.SX.sym("W", 13, count), _memory(form)
    variances, scale = ca.SX.sym("variances", θ.size), ca.SX.sym("scale")
    T = ca.SX.sym("T", 24)

    def table(**values: object) -> ca.SX:
        out = ca.SX.zeros(count)
        for name, value in values.items():
            out[θ.places[name]] = ca.vertcat(*value) if isinstance(value, tuple) else value
        return out

    variance = ca.sum1(gain**2).T

    def trend(total: ca.SX, spread: ca.SX, window: float) -> tuple[ca.SX, ca.SX, ca.SX]:
        keep = ca.exp(-elapsed / window)
        total, spread = keep * total + change, keep**2 * spread + variance
        return total, spread, total**2 / (spread + 1e-30)

    k = dict(zip(DEFAULTS, ca.vertsplit(T)))
    *quick, sudden = trend(memory.quick_total, memory.quick_spread, k["qw"])
    *slow, steady = trend(memory.slow_total, memory.slow_spread, table(wind=k["ww"], lightness=1, health=1, force=k["sw"], torque=k["sw"]))
    calm = table(wind=(k["w"], k["w"], k["w"] / 2), lightness=k["l"], health=k["h"], force=k["f"], torque=k["t"])
    wild = table(wind=(k["wm"], k["wm"], k["wm"] / 5), lightness=k["lm"], health=k["hm"], force=k["fm"], torque=k["tm"])
    pace = table(wind=k["wp"], lightness=1.0, health=1.0, force=k["fp"], torque=k["tp"])
    jump = table(lightness=k["lj"], health=k["hj"])
    rise = pace * elapsed * (ca.fmin(steady, 10) - table(wind=k["wth"], lightness=2, health=2, force=k["th"], torque=k["th"]))
    level = clip(memory.level + rise, 0, 2 * ca.log(wild / calm))
    alarm = clip((sudden - k["a"]) / k["a"], 0, 1)
    rate = calm**2 * ca.exp(level) + alarm * jump**2

    def of(name: str) -> ca.SX:
        return variances[θ.places[name]]

    harmonics = np.tile(np.arange(1, form.harmonics + 1), CURVES)
    slope = of("rotor_drag") + of("linear_drag") + of("quadratic_drag") * scale**2 / 2
    slope += ca.dot(ca.DM(harmonics**2), of("weights")) / scale**2
    rate[θ.places["force"]] += ca.fmin(k["c"] * slope * ca.sum1(of("wind")), k["cap"] ** 2)
    return ca.Function(
        "forget", [memory.vector, change, gain, elapsed, variances, scale, T], [ca.vertcat(rate, level, *quick, *slow)]
    )

DEFAULTS = dict(qw=.05, sw=.3, ww=2, w=.002, l=3e-4, h=3e-4, f=.002, t=1e-4, wm=.5, lm=.01, hm=.01, fm=1, tm=.03, wp=1, fp=1, tp=1, lj=.3, hj=.3, th=2, wth=2, a=16, c=4, mem=.7, cap=.7)


def _memory(form: AdaptiveForm) -> Record:
    names = ("rate", "level", "quick_total", "quick_spread", "slow_total", "slow_spread")
    return Record(**dict.fromkeys(names, form.changing))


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
    """The steps that the filter takes for θ, besides predicting and correcting."""

    def __init__(self, program: jit.Program, kalman: Kalman, form: AdaptiveForm) -> None:
        self._kalman, self._form = kalman, form
        size, weights = form.fields.size, CURVES * form.harmonics
        self._first = len(kalman.mean) - size
        self._memory = program.array("forgetting", _memory(form).size)
        self._next_memory = program.array("next_forgetting", len(self._memory))
        self._ceilings = program.array("variance_ceilings", form.changing)
        self._low, self._high = program.array("least", size), program.array("most", size)
        self._hyperparameters = program.array("hyperparameters", CURVES, 2)
        self._start = program.array("first_hyperparameters", CURVES, 2)
        self._moved = program.array("next_hyperparameters", 2)
        self._priors = program.array("weight_variances", weights)
        self._wanted = program.array("next_weight_variances", form.harmonics)
        self._turn, self._tuning = program.array("turn"), program.array("tunes_hyperparameters")
        self._T, self._scale = program.array("T", 24), program.array("speed_scale")
        self._elapsed = program.array("time_since_correction")

    def drift(self, elapsed: jit.Value) -> None:
        """Let the changing parameters wander, and the offsets fade."""
        places, P = self._form.fields.places, self._kalman.covariance
        fading = 1 / (1 + elapsed / self._T[22])
        for i in jit.loop(places["torque"].stop - places["force"].start):
            self._kalman.decay(self._first + places["force"].start + i, fading)
        for i in jit.loop(self._form.changing):
            at = self._first + i
            # What cannot be seen, such as the wind in a long hover, stops at its ceiling.
            room = jit.maximum(self._ceilings[i] - P[at, at], 0.0)
            P[at, at] += jit.minimum(self._memory[i] * elapsed, room)

    def learn(self, elapsed: jit.Value) -> None:
        """After a correction: bound θ, and adapt the forgetting and the hyperparameters."""
        kalman, θ = self._kalman, self._kalman.mean[self._first :]
        changing = slice(self._first, self._first + self._form.changing)
        self._elapsed[()] = elapsed
        correction = kalman.change[0, changing], kalman.whitened_gain[:, changing]
        jit.call(_forget(self._form), self._memory, *correction, self._elapsed, kalman.covariance.diagonal[self._first :], self._scale, self._T, self._next_memory)
        jit.copy(self._memory, self._next_memory)
        if self._form.harmonics:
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
            posterior = (
                v.window(first, harmonics) for v in (kalman.mean, kalman.covariance.diagonal)
            )
            now, start = self._hyperparameters[curve], self._start[curve]
            jit.call(_retune(harmonics), *posterior, now, start, self._moved, self._wanted)
            jit.copy(now, self._moved)
        kalman.add_precision(first + harmonic, 1 / self._wanted[harmonic] - 1 / self._priors[turn])
        self._priors[turn] = self._wanted[harmonic]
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
        routine["T"][:], routine["speed_scale"][:] = list(DEFAULTS.values()), speed_scale(vehicle.arm)
        routine["first_hyperparameters"][:] = prior.hyperparameters
        routine["tunes_hyperparameters"][:] = adapt_hyperparameters
        ceilings = form.fields.pack(
            0.0, wind=(5, 5, 2), lightness=0.3, health=0.3, force=2, torque=0.1
        )
        routine["variance_ceilings"][:] = ceilings[: form.changing] ** 2

    def read(self) -> Knowledge:
        return Knowledge(*(array.copy() for array in self._arrays))

    def write(self, knowledge: Knowledge) -> None:
        for array, values in zip(self._arrays, vars(knowledge).values(), strict=True):
            array[:] = values
        routine, first = self._routine, self._first
        routine["covariance"][:first, first:] = routine["covariance"][first:, :first] = 0
        routine["forgetting"][:] = routine["turn"][:] = 0
