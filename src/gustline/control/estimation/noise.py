"""How noisy the sensors and the motion are, by recursive maximum likelihood.

The likelihood's gradient needs the filter's derivative by each noise level. The whole filter's
would cost too much, so it is taken from a small filter for each axis, which is fed the whole one's
whitened innovations. Translation and rotation have the same form:

    value' = rate,   rate' = push − damping × rate,   readings: value, rate + bias, push + offset
"""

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
_MOST_DOUBT = 2.0  # that logarithm's variance
_LONGEST_STEP = 0.7  # of that logarithm, in one sample
_LARGEST_SURPRISE = 12.0  # standard deviations


class NoiseLevels(jit.Record):
    """For each axis, the logarithms of the variances that `LEVELS` names, in SI units."""

    present = jit.field("1", AXES, LEVELS.size, lanes=True)
    first = jit.field("1", AXES, LEVELS.size, lanes=True)
    least = jit.field("1", AXES, LEVELS.size, lanes=True)
    most = jit.field("1", AXES, LEVELS.size, lanes=True)
    doubt = jit.field("1", AXES, LEVELS.size, lanes=True)  # their variance


def variances(levels: NoiseLevels, name: str) -> jit.View:
    """For each axis, the logarithm of the level called `name`."""
    return levels.present[:, LEVELS.places[name].start]


def _symmetric(entries: ca.SX) -> ca.SX:
    return ca.tril2symm(ca.SX(ca.Sparsity.lower(_STATES), entries))


def _lower(matrix: ca.SX) -> ca.SX:
    return ca.vertcat(*ca.tril(ca.densify(matrix)).nonzeros())


def score() -> ca.Function:
    """One step of an axis' filter and of its derivatives, with the gradient and the information."""
    count, sizes = LEVELS.size, (_SYMMETRIC, *[_SYMMETRIC + _STATES] * LEVELS.size)
    memory, levels = ca.SX.sym("memory", sum(sizes)), ca.SX.sym("levels", count)
    whitened, fused = ca.SX.sym("whitened", 3), ca.SX.sym("fused", 3)
    h, damping = ca.SX.sym("h"), ca.SX.sym("damping")
    packed, *parts = ca.vertsplit(memory, [0, *np.cumsum(sizes).tolist()])
    P, noise = _symmetric(packed), ca.exp(levels)
    dP, dx = [_symmetric(p[:_SYMMETRIC]) for p in parts], [p[_SYMMETRIC:] for p in parts]

    F = ca.diag(ca.vertcat(1, 1 / (1 + damping * h), *[1 / (1 + _FADING * h)] * 3))
    F[0, 1] = F[1, 2] = h
    P = F @ P @ F.T + ca.diag(noise[:_STATES] * h)
    for j in range(count):
        dx[j], dP[j] = F @ dx[j], F @ dP[j] @ F.T
        if j < _STATES:
            dP[j][j, j] += noise[j] * h

    gradient, information = ca.SX.zeros(count), ca.SX.zeros(count)
    for i, row in enumerate(_READINGS):
        H, own = ca.sparsify(ca.DM(row)).T, _STATES + i
        PH = P @ H.T
        inverse = fused[i] / (H @ PH + noise[own])  # 1/S, or 0 for a reading that is absent
        root, K = ca.sqrt(inverse), PH * inverse
        e = clip(whitened[i], -_LARGEST_SURPRISE, _LARGEST_SURPRISE)
        for j in range(count):
            dPH = dP[j] @ H.T
            dS, shift = H @ dPH + (noise[own] if j == own else 0), H @ dx[j]
            gradient[j] += dS * inverse * (e**2 - 1) / 2 + e * shift * root
            information[j] += (dS * inverse) ** 2 / 2 + shift**2 * inverse
            dK_S = dPH - K * dS
            dx[j] += dK_S * (e * root) - K * shift
            dP[j] -= dK_S @ K.T + K @ dPH.T
        P -= K @ PH.T
    after = ca.vertcat(_lower(P), *(ca.vertcat(_lower(a), b) for a, b in zip(dP, dx, strict=True)))
    arguments = [memory, levels, whitened, fused, h, damping]
    return ca.Function("score", arguments, [after, gradient, information], {"cse": True})


class NoiseEstimator:
    def __init__(self, program: jit.Program) -> None:
        self.levels, self._score = program.record(NoiseLevels), score()

        def per_axis(name: str, *shape: int) -> jit.View:
            return program.array(name, AXES, *shape, lanes=True)

        self._memory = per_axis("small", self._score.size1_in(0))
        self._next = jit.Workspace(program).array("next", *self._memory.shape, lanes=True)
        self._gradient, self._information = (
            per_axis(name, LEVELS.size) for name in ("gradient", "information")
        )
        self.whitened, self.fused = per_axis("whitened", 3), per_axis("fused", 3)
        self.damping = per_axis("damping")
        """These three are to be written before each `update`."""

    def begin(self) -> None:
        self.levels.update(doubt=_MOST_DOUBT, present=self.levels.symbols.first)
        jit.assign((self._memory, 0))
        for axis in jit.loop(AXES):
            first = _lower(ca.diag(ca.exp(jit.read(self.levels.most[axis, :_STATES])) / 100))
            jit.assign((self._memory[axis, :_SYMMETRIC], first))

    def update(self, elapsed: jit.View) -> None:
        """Each level is itself filtered, with the gradient as its evidence."""
        levels, evidence = self.levels, (self._gradient, self._information)
        given = levels.present, self.whitened, self.fused, elapsed.shared, self.damping
        jit.call_each(self._score, self._memory, *given, self._next, *evidence)
        jit.copy(self._memory.T, self._next.T)
        for j in jit.loop(LEVELS.size):
            columns = levels.present, levels.least, levels.most, levels.doubt, *evidence
            level, least, most, doubt, gradient, information = (jit.read(c[:, j]) for c in columns)
            doubt = ca.fmin(doubt + _WANDERING * jit.read(elapsed), _MOST_DOUBT)
            doubt /= 1 + doubt * _pooled(information)
            step = clip(doubt * _pooled(gradient), -_LONGEST_STEP, _LONGEST_STEP)
            moved = clip(level + ca.if_else(ca.fabs(step) <= _LONGEST_STEP, step, 0), least, most)
            jit.assign((levels.present[:, j], moved), (levels.doubt[:, j], doubt))


def _pooled(evidence: ca.SX) -> ca.SX:
    """The two horizontal axes share their levels."""
    x, y, z, roll, pitch, yaw = ca.vertsplit(evidence)
    return ca.vertcat(x + y, x + y, z, roll + pitch, roll + pitch, yaw)
