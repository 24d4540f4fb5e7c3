"""Which bounds are active, by Goldfarb and Idnani's dual method on a small dense tableau.

With multipliers μ, the inputs move from their free optimum by y = S μ. A pivot makes one input's
value the cause and its multiplier the effect, or the reverse, and costs far less than a recursion.
"""

from gustline import jit
from gustline.ocp.riccati import Riccati

MOST_INPUTS = 128  # over the whole horizon; the tableau's cost grows with the cube of their count
_PIVOTS_PER_INPUT = 5
_NEGLIGIBLE = 1e-10


class Pivoting:
    def __init__(self, program: jit.Program, riccati: Riccati) -> None:
        self._riccati, self._nodes, self._nu = riccati, len(riccati.G), riccati.nu
        size = self._nodes * self._nu
        self._response = program.array("response", len(riccati.z.T), size)
        self._next = program.array("next_response", len(riccati.z.T), size)
        self._T, self._Tt, self._A = (
            program.array(name, size, size) for name in ("spread", "spread_transposed", "tableau")
        )
        self._low, self._high, self._side, self._y = (
            program.array(f"pivoting_{name}", size) for name in ("low", "high", "side", "effects")
        )
        """`side` is 1 at the upper bound, −1 at the lower. There y holds μ, which opposes it."""
        self._factors = program.array("pivot_factors", 2, size)

    def find(self, excess: jit.View, active: jit.View) -> None:
        """After a solve with free inputs, from each bound's `excess`. Upper bounds come first."""
        nu = self._nu
        self._riccati.spread(self._T, self._response, self._next)
        jit.copy(self._Tt, self._T.T)
        jit.matmul(self._A, self._T, self._Tt)
        for k in jit.loop(self._nodes):
            for j in range(nu):
                i = k * nu + j
                self._high[i], self._low[i] = -excess[k, j], excess[k, nu + j]
                self._y[i] = self._side[i] = 0.0
        self._satisfy_bounds()
        for k in jit.loop(self._nodes):
            for j in range(nu):
                side = self._side[k * nu + j]
                active[k, j], active[k, nu + j] = jit.maximum(side, 0.0), jit.maximum(-side, 0.0)

    def _satisfy_bounds(self) -> None:
        A, y, side = self._A, self._y, self._side
        entering, pull = jit.Variable(jit.index(-1)), jit.Variable(0.0)
        for _ in jit.loop(_PIVOTS_PER_INPUT * len(y)):
            with jit.when(entering.value < 0):
                entering.value, pull.value = self._most_violated(), 0.0
            i = entering.value
            jit.leave_if(i < 0)
            above = y[i] > self._high[i]
            push = (jit.select(above, self._high[i], self._low[i]) - y[i]) / A[i, i]

            # Go only as far as every active bound still pulls, and free the first that does not.
            share, pivot = jit.Variable(1.0), jit.Variable(i)
            for j in jit.loop(len(y)):
                room, rate = jit.maximum(-side[j] * y[j], 0.0), side[j] * A[j, i] * push
                with jit.when(rate * share.value > room):
                    share.value, pivot.value = room / rate, j
            push *= share.value
            pull.value += push
            for j in jit.loop(len(y)):
                y[j] += A[j, i] * push

            j = pivot.value
            enters, bound = j.equals(i), jit.select(side[j] > 0, self._high[j], self._low[j])
            y[j] = jit.select(enters, pull.value, bound)
            side[j] = jit.select(enters, jit.select(above, 1.0, -1.0), 0.0)
            entering.value = jit.select(enters, -1, i)
            self._pivot(j)

    def _most_violated(self) -> jit.Value:
        """The free input that would cost the most to bring within its bounds; −1 if none is out."""
        worst, found = jit.Variable(0.0), jit.Variable(jit.index(-1))
        for i in jit.loop(len(self._y)):
            excess = jit.maximum(self._y[i] - self._high[i], self._low[i] - self._y[i])
            with jit.when(self._side[i].equals(0) & (excess > _NEGLIGIBLE)):
                cost = excess * excess / self._A[i, i]
                found.value = jit.select(cost > worst.value, i, found.value)
                worst.value = jit.maximum(worst.value, cost)
        return found.value

    def _pivot(self, j: jit.Value) -> None:
        A, (column, row) = self._A, (self._factors[0], self._factors[1])
        reciprocal = 1 / A[j, j]
        jit.copy(column, A[:, j])
        jit.copy(row, A[j])
        jit.scale(row, -reciprocal)
        jit.matmul(A, self._factors[:1].T, self._factors[1:], plus=A)
        jit.scale(column, reciprocal)
        jit.copy(A[:, j], column)
        jit.copy(A[j], row)
        A[j, j] = reciprocal
