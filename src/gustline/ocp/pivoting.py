"""The inputs' bounds, by Goldfarb and Idnani's dual method on the factors of one Riccati solve.

With multipliers μ, the inputs move from their free optimum by T Tᵀ μ. A pivot makes one input's
move the cause and its −μ the effect, or the reverse, and so adds one term w v vᵀ to that matrix.
The sum is never formed: a pivot needs only one column of it.
"""

import casadi as ca

from gustline import jit
from gustline.ocp.riccati import Riccati

MOST_INPUTS = 128  # over the whole horizon; the cost grows with the cube of their count
_PIVOTS_PER_INPUT = 2
_NEGLIGIBLE = 1e-10, 1e-5  # in double precision, and in single
_TINY = 1e-30


def _elementwise(negligible: float) -> tuple[ca.Function, ca.Function]:
    names = "effect", "low", "high", "side", "diagonal", "rate", "push"
    effect, low, high, side, diagonal, rate, push = map(ca.SX.sym, names)
    excess = ca.fmax(effect - high, low - effect)
    out = (side == 0) * (excess > negligible)
    cost = ca.if_else(out, excess**2 / ca.fmax(diagonal, _TINY), 0)
    steepness = -side * rate * push / ca.fmax(side * effect, _TINY)
    return (
        ca.Function("cost_of_returning", [effect, low, high, side, diagonal], [cost]),
        ca.Function("steepness", [effect, side, rate, push], [steepness]),
    )


class Pivoting:
    def __init__(self, program: jit.Program, riccati: Riccati) -> None:
        self._riccati, self._nodes, self._nu = riccati, len(riccati.G), riccati.nu
        size, lanes = self._nodes * self._nu, program.target.lanes
        band = 2 * lanes if lanes > 1 else 1  # a single column shares the code of `advance`
        self._spread = jit.padded(size, band)
        count = self._spread + _PIVOTS_PER_INPUT * size
        scratch = jit.Workspace(program)
        self._terms, self._weights = scratch.array("terms", count, size), scratch.array("w", count)
        """Each v and its w: the columns of T, the last first, and then the pivots."""
        self._responses = [
            scratch.array(name, len(riccati.z.T), band) for name in ("response", "next_response")
        ]
        self._low, self._high, self._side, self._effects, self._diagonal, self._scores = (
            scratch.array(f"pivoting_{name}", size)
            for name in ("low", "high", "side", "effects", "diagonal", "scores")
        )
        """`side` is 1 at the upper bound, −1 at the lower, and there the effect has that sign."""
        self._push = program.array("pivoting_push")
        self._cost, self._steepness = _elementwise(_NEGLIGIBLE[program.target.single])

    @staticmethod
    def scratch_size(inputs: int) -> int:
        """Of its terms, nearly."""
        return (1 + _PIVOTS_PER_INPUT) * inputs**2 if inputs <= MOST_INPUTS else 0

    def keep_within(self, excess: jit.View, active: jit.View) -> jit.Value:
        """Mend a solution with free inputs, from each bound's `excess`, and say if that ended.

        Upper bounds come first. If it did not end, `active` is still a good guess.
        """
        nu, riccati, T = self._nu, self._riccati, self._terms[: self._spread]
        riccati.spread(T, *self._responses)
        for vector in (self._effects, self._side, self._diagonal):
            jit.clear(vector)
        for row in jit.loop(len(T)):
            self._weights[row] = 1.0
            jit.accumulate(self._diagonal, 1.0, T[row], T[row])
        for k in jit.loop(self._nodes):
            for j in jit.loop(nu):
                self._high[k * nu + j], self._low[k * nu + j] = -excess[k, j], excess[k, nu + j]
        ended = self._satisfy_bounds()
        for k in jit.loop(self._nodes):
            for j in jit.loop(nu):
                i = k * nu + j
                side = self._side[i]
                active[k, j], active[k, nu + j] = jit.maximum(side, 0.0), jit.maximum(-side, 0.0)
                riccati.z[k, j] += jit.select(side.equals(0), self._effects[i], self._bound(i))
            riccati.advance(k)
        return ended

    def _bound(self, i: jit.Value) -> jit.Value:
        return jit.select(self._side[i] > 0, self._high[i], self._low[i])

    def _satisfy_bounds(self) -> jit.Value:
        effects, side, scores = self._effects, self._side, self._scores
        entering, pull = jit.Variable(jit.index(-1)), jit.Variable(0.0)
        ended = jit.Variable(entering.value > 0)
        for pivots in jit.loop(len(self._terms) - self._spread):
            with jit.when(entering.value < 0):
                # The free input that would cost the most to bring within its bounds.
                state = effects, self._low, self._high, side, self._diagonal
                jit.call_each(self._cost, *state, scores)
                cost, entering.value = jit.largest(scores)
                ended.value, pull.value = cost <= 0, 0.0
            jit.leave_if(ended.value)
            i, term = entering.value, self._spread + pivots
            rates = self._column(i, term)
            jit.leave_if(~(rates[i] > 0))  # rounding has spoilt the terms
            above = effects[i] > self._high[i]
            self._push[()] = (jit.select(above, self._high[i], self._low[i]) - effects[i]) / rates[
                i
            ]

            # Go only as far as every active bound still pulls, and free the first that does not.
            jit.call_each(self._steepness, effects, side, rates, self._push.shared, scores)
            steepest, blocking = jit.largest(scores)
            push, blocked = self._push[()] / jit.maximum(steepest, 1.0), steepest > 1
            pull.value -= push
            jit.accumulate(effects, push, rates)
            with jit.when(blocked):
                self._column(blocking, term)

            j = jit.select(blocked, blocking, i)
            effects[j] = jit.select(blocked, self._bound(j), pull.value)
            side[j] = jit.select(blocked, 0.0, jit.select(above, 1.0, -1.0))
            entering.value = jit.select(blocked, i, -1)
            self._pivot(j, term, jit.select(blocked, 1.0, -1.0))
        return ended.value

    def _earlier(self, i: jit.Value, term: jit.Value) -> tuple[jit.Value, jit.Value]:
        """The first and the count of the terms before this one that can move input i."""
        first = self._spread - (i / self._nu + 1) * self._nu
        return first, term - first

    def _column(self, i: jit.Value, term: jit.Value) -> jit.View:
        """Column i of the sum so far, which is written where this term is to be."""
        first, count = self._earlier(i, term)
        terms, weights = (each.window(first, len(each)) for each in (self._terms, self._weights))
        jit.combine(self._terms[term], terms, count, lambda row: weights[row] * terms[row, i])
        return self._terms[term]

    def _pivot(self, j: jit.Value, term: jit.Value, sign: jit.Value) -> None:
        """From column j, the term that stands in for all that the others held of input j."""
        v, (first, count) = self._terms[term], self._earlier(j, term)
        weight = self._weights[term] = -1 / v[j]
        jit.accumulate(self._diagonal, weight, v, v)
        self._diagonal[j], v[j] = weight, sign
        for row in jit.loop(count):
            self._terms[first + row, j] = 0.0
