"""How noisy the sensors and the motion are, by recursive maximum likelihood.

The likelihood's gradient needs the filter's derivative by each noise level. The whole filter's
would cost too much, so it is taken from a small filter for each axis, which is fed the whole one's
whitened innovations. Translation and rotation have the same form:

    value' = rate,   rate' = push − damping × rate,   readings: value, rate + bias, push + offset
"""

import math

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.model.symbols import Symbols, clip

AXES = 6  # x, y, z, then roll, pitch, yaw
LEVELS = Symbols(
    value=1,  # how far each of these five wanders in a second
    rate=1,
    push=1,
    bias=1,
    offset=1,
    value_noise=1,  # of one sample of each reading
    rate_noise=1,
    push_noise=1,
)
_STATES, _READINGS = 5, np.array([[1, 0, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0, 1, 0, 1]])
_SYMMETRIC = _STATES * (_STATES + 1) // 2
_FADING = 1 / 30  # 1/s; keeps the variance of what nothing reads bounded

_WANDERING = 0.1  # 1/s, the variance by which a level's logarithm is taken to drift
MOST_DOUBT = 2.0  # that logarithm's variance
_LONGEST_STEP = 0.7  # of that logarithm, in one sample
_LARGEST_SURPRISE = 12.0  # standard deviations


class NoiseLevels(jit.Record):
    """For each axis, the logarithms of the variances that `LEVELS` names, in SI units."""

    present = jit.field("1", AXES, LEVELS.size, lanes=True)
    first = jit.field("1", AXES, LEVELS.size, lanes=True)
    least = jit.field("1", AXES, LEVELS.size, lanes=True)
    most = jit.field("1", AXES, LEVELS.size, lanes=True)
    doubt = jit.field("1", AXES, LEVELS.size, lanes=True)  # their variance
    variances = jit.field("SI", AXES, LEVELS.size, lanes=True)  # whose logarithms are `present`

    def logarithm(self, name: str) -> ca.SX:
        """For each axis, of the level called `name`."""
        return jit.read(self.present[:, LEVELS.places[name].start])

    def over_least(self, name: str) -> ca.SX:
        """That logarithm, less its least."""
        return self.logarithm(name) - jit.read(self.least[:, LEVELS.places[name].start])

    def variance(self, name: str) -> ca.SX:
        return jit.read(self.variances[:, LEVELS.places[name].start])

    def raised(self, name: str, where: ca.SX, factor: float) -> list[tuple[jit.View, ca.SX]]:
        """The assignments that multiply a level on the axes `where` is 1."""
        j = LEVELS.places[name].start
        return [
            (self.present[:, j], self.logarithm(name) + where * math.log(factor)),
            (self.variances[:, j], self.variance(name) * (1 + where * (factor - 1))),
        ]

    def keep_above(self, name: str, variances: ca.SX, first: int = 0) -> None:
        """Raise a level from the `first` axis on, but not past its most, which may be stated."""
        where = slice(first, first + variances.numel()), LEVELS.places[name].start
        floor = ca.fmin(ca.log(variances), jit.read(self.most[where]))
        jit.assign((self.present[where], ca.fmax(jit.read(self.present[where]), floor)))
        jit.assign((self.variances[where], ca.exp(jit.read(self.present[where]))))


def _symmetric(entries: ca.SX) -> ca.SX:
    return ca.tril2symm(ca.SX(ca.Sparsity.lower(_STATES), entries))


def _lower(matrix: ca.SX) -> ca.SX:
    return ca.vertcat(*ca.tril(ca.densify(matrix)).nonzeros())


_STEP = Symbols(  # what the derivatives need of one step of an axis' filter
    h=1,
    kept=2,  # of the rate, and of each state after it
    noise=LEVELS.size,
    gains=(_STATES, len(_READINGS)),
    inverses=len(_READINGS),  # 1/S, or 0 for a reading that is absent
    roots=len(_READINGS),  # of those
    surprises=len(_READINGS),
)
_ROWS = [ca.sparsify(ca.DM(row)).T for row in _READINGS]


def _transition(h: ca.SX, kept: ca.SX) -> ca.SX:
    F = ca.diag(ca.vertcat(1, kept[0], *[kept[1]] * 3))
    F[0, 1] = F[1, 2] = h
    return F


def advance() -> ca.Function:
    """One step of an axis' filter: its covariance afterwards, and the values of `_STEP`."""
    packed, noise = ca.SX.sym("covariance", _SYMMETRIC), ca.SX.sym("variances", LEVELS.size)
    whitened, fused = ca.SX.sym("whitened", 3), ca.SX.sym("fused", 3)
    h, damping = ca.SX.sym("h"), ca.SX.sym("damping")
    kept = 1 / (1 + ca.vertcat(damping, _FADING) * h)
    F, gains, inverses = _transition(h, kept), [], ca.SX(len(_ROWS), 1)
    P = F @ _symmetric(packed) @ F.T + ca.diag(noise[:_STATES] * h)
    for i, H in enumerate(_ROWS):
        PH = P @ H.T
        inverses[i] = fused[i] / (H @ PH + noise[_STATES + i])
        gains.append(PH * inverses[i])
        P -= gains[i] @ PH.T
    surprises = clip(whitened, -_LARGEST_SURPRISE, _LARGEST_SURPRISE)
    step = ca.vertcat(h, kept, noise, *gains, inverses, ca.sqrt(inverses), surprises)
    arguments = [packed, noise, whitened, fused, h, damping]
    return ca.Function("advance_axis", arguments, [_lower(P), step], {"cse": True})


def score() -> ca.Function:
    """That step of the filter's derivative by one level, with the gradient and the information."""
    memory, level, step = ca.SX.sym("memory", _SYMMETRIC + _STATES), ca.SX.sym("level"), _STEP
    own = ca.if_else(level == ca.DM(range(LEVELS.size)), step.noise, 0)
    F = _transition(step.h, step.kept)
    dx = F @ memory[_SYMMETRIC:]
    dP = F @ _symmetric(memory[:_SYMMETRIC]) @ F.T + ca.diag(own[:_STATES] * step.h)
    gradient = information = 0
    for i, H in enumerate(_ROWS):
        K, inverse, root, e = step.gains[:, i], step.inverses[i], step.roots[i], step.surprises[i]
        dP = _symmetric(_lower(dP))
        dPH = dP @ H.T
        dS, shift = H @ dPH + own[_STATES + i], H @ dx
        gradient += dS * inverse * (e**2 - 1) / 2 + e * shift * root
        information += (dS * inverse) ** 2 / 2 + shift**2 * inverse
        dK_S = dPH - K * dS
        dx += dK_S * (e * root) - K * shift
        dP -= dK_S @ K.T + K @ dPH.T
    results = [ca.vertcat(_lower(dP), dx), gradient, information]
    return ca.Function("score", [memory, level, step.vector], results, {"cse": True})


class NoiseEstimator:
    def __init__(self, program: jit.Program) -> None:
        self.levels, self._advance, self._score = program.record(NoiseLevels), advance(), score()

        def per_axis(name: str, *shape: int) -> jit.View:
            return program.array(name, AXES, *shape, lanes=True)

        size, scratch = _SYMMETRIC + _STATES, jit.Workspace(program)
        self._covariances = per_axis("small", _SYMMETRIC)
        self._derivatives = per_axis("small_derivatives", LEVELS.size, size)
        self._next = scratch.array("next", AXES, size, lanes=True)
        self._step = scratch.array("small_step", AXES, _STEP.size, lanes=True)
        self._evidence = scratch.array("noise_evidence", AXES, LEVELS.size, 2, lanes=True)
        """The gradient and the information."""
        self._level = program.array("level")
        self.whitened, self.fused = per_axis("whitened", 3), per_axis("fused", 3)
        self.damping = per_axis("damping")
        """These three are to be written before each `update`."""

    def begin(self) -> None:
        levels = self.levels
        levels.present = levels.first
        for axis in jit.loop(AXES):
            first = _lower(ca.diag(ca.exp(jit.read(levels.most[axis, :_STATES])) / 100))
            jit.assign((self._covariances[axis], first))
            for j in jit.loop(LEVELS.size):
                levels.doubt[axis, j] = MOST_DOUBT
                variance = ca.exp(jit.read(levels.first[axis].at(j)))
                jit.assign((levels.variances[axis].at(j), variance))
                jit.assign((self._derivatives[axis, j], 0))

    def update(self, elapsed: jit.View) -> None:
        """Each level is itself filtered, with the gradient as its evidence."""
        levels, evidence, covariances = self.levels, self._evidence, self._next[:, :_SYMMETRIC]
        given = levels.variances, self.whitened, self.fused, elapsed.shared, self.damping
        jit.call_each(self._advance, self._covariances, *given, covariances, self._step)
        jit.copy(self._covariances.T, covariances.T)
        for j in jit.loop(LEVELS.size):
            self._level[()], memory = j.as_real(), self._derivatives[:, j]
            results = self._next, evidence[:, j, 0], evidence[:, j, 1]
            jit.call_each(self._score, memory, self._level.shared, self._step, *results)
            jit.copy(memory.T, self._next.T)
        # In passes of their own, the levels do not wait for each other.
        for j in jit.loop(LEVELS.size):
            jit.assign((evidence[:, j], _pooled(jit.read(evidence[:, j]))))
        for j in jit.loop(LEVELS.size):
            columns = levels.present, levels.least, levels.most, levels.doubt, evidence
            moved = self._next[:, 0], self._next[:, 1], levels.variances[:, j]
            jit.call_each(filtered(), *(each[:, j] for each in columns), elapsed.shared, *moved)
            jit.copy(levels.present[:, j], moved[0])
            jit.copy(levels.doubt[:, j], moved[1])


def filtered() -> ca.Function:
    """One level after its evidence: its logarithm, the doubt in that, and the variance."""
    names = "level", "least", "most", "doubt", "gradient", "information", "elapsed"
    level, least, most, before, gradient, information, elapsed = map(ca.SX.sym, names)
    doubt = ca.fmin(before + _WANDERING * elapsed, MOST_DOUBT)
    doubt /= 1 + doubt * information
    step = clip(doubt * gradient, -_LONGEST_STEP, _LONGEST_STEP)
    moved = clip(level + ca.if_else(ca.fabs(step) <= _LONGEST_STEP, step, 0), least, most)
    arguments = [level, least, most, before, ca.vertcat(gradient, information), elapsed]
    return ca.Function("filtered", arguments, [moved, doubt, ca.exp(moved)])


def _pooled(evidence: ca.SX) -> ca.SX:
    """The two horizontal axes share their levels."""
    x, y, z, roll, pitch, yaw = ca.vertsplit(evidence)
    return ca.vertcat(x + y, x + y, z, roll + pitch, roll + pitch, yaw)
