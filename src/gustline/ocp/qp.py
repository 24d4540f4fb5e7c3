"""The quadratic program with its inequalities, as a few solves by the Riccati recursion.

Every inequality is c z − ε λ + s = 0 with λ, s ≥ 0 and λ s = 0. A soft one has ε = 1/ρ, and a
bound an ε too small to matter. Each solve adds ½ D (c z + shift)² to the cost, row by row.

A small problem is solved with free inputs, and pivoting on that solve then gives the exact bounds.
For the other rows the last step's active set is nearly always right, and then that is the answer.
Mending the guess from each answer is quick too, but nothing promises that it ends. So at last an
interior-point method takes over, whose count of solves hardly depends on the problem.
"""

from collections.abc import Iterator

import casadi as ca

from gustline import jit
from gustline.ocp.pivoting import MOST_INPUTS, Pivoting
from gustline.ocp.quadratic import QuadraticModel
from gustline.ocp.riccati import Riccati

_GUESSES, _GUESSES_BEFORE_PIVOTING_AGAIN = 13, 3
# In double precision, and in single. Stiffer, and a small multiplier's sign would be lost in the
# rounding of its row's value.
_BOUND_STIFFNESS, _FINAL_GAP = (1e10, 1e5), (1e-10, 1e-5)
_FIRST_GAP, _SETTLED_GAP = 1.0, 1e-4
_ROUNDING = 4  # units in the last place of a row's constant, within which its value has no sign
_TO_BOUNDARY = 0.995

_Index = tuple[jit.Value, jit.Value]


def _fraction(value: jit.Value) -> jit.Value:
    return value + jit.ceil(-value)


def _evaluate(sparsity: ca.Sparsity) -> ca.Function:
    rows, z = ca.SX.sym("rows", sparsity.nnz()), ca.SX.sym("z", sparsity.size2())
    C = ca.SX(sparsity, rows)
    values = C @ z
    if jit.target().single:
        values *= ca.fabs(values) > _ROUNDING * jit.target().epsilon * ca.fabs(C[:, -1])
    return ca.Function("evaluate", [rows, z], [values])


class QuadraticProgram:
    def __init__(
        self, program: jit.Program, model: QuadraticModel, riccati: Riccati, anytime: bool
    ) -> None:
        count, rows = len(riccati.z), model.most_rows
        self._model, self._anytime = model, anytime
        self._shape = count, rows
        self._bounds = 2 * len(model.lower)
        self.penalties = program.array("penalties", rows - self._bounds)
        self._budget = program.array("budget")
        self.solves = program.array("solves")
        self.solved = program.array("solved")
        names = ["active", "stiffness", "shift"]
        names += [] if anytime else ["reach", "multipliers", "slacks"]
        self.active, self._D, self._shift, *self._interior = (
            program.array(name, count, rows, lanes=True) for name in names
        )
        self._values = program.array("row_values", count, rows, lanes=True)
        is_small = len(riccati.G) * riccati.nu <= MOST_INPUTS
        self._pivoting = Pivoting(program, riccati) if is_small else None

        @program.procedure
        def evaluate_rows() -> None:
            for kept in model.rows():
                values = self._values[:, : kept.sparsity.size1()]
                jit.call_each(_evaluate(kept.sparsity), kept.nonzeros, riccati.z, values)

        @program.procedure
        def solve_penalised() -> None:
            for kept in model.rows():
                D, shift = (each[:, : kept.sparsity.size1()] for each in (self._D, self._shift))
                penalise = self._penalise(kept.sparsity)
                jit.call_each(penalise, model.cost, kept.nonzeros, D, shift, riccati.H)
            riccati.solve()
            evaluate_rows()
            self.solves[()] += 1

        self._solve_penalised, self._evaluate_rows = solve_penalised, evaluate_rows

    def _penalise(self, sparsity: ca.Sparsity) -> ca.Function:
        model = self._model
        cost = ca.SX.sym("cost", model.cost_sparsity.nnz())
        rows = ca.SX.sym("rows", sparsity.nnz())
        C = ca.SX(sparsity, rows)
        D, shift = ca.SX.sym("D", C.size1()), ca.SX.sym("shift", C.size1())
        shifted = ca.horzcat(C[:, :-1], C[:, -1] + shift)
        H = ca.SX(model.cost_sparsity, cost) + ca.triu(shifted.T @ ca.diag(D) @ shifted)
        H[-1, -1] = 0  # a constant, which would only overflow
        nonzeros = ca.vec(ca.project(H, model.penalised_sparsity).nz[:])
        return ca.Function("penalise", [cost, rows, D, shift], [nonzeros])

    def _each_row(self, first: jit.Value | int = 0) -> Iterator[tuple[_Index, jit.Value]]:
        """From row `first` on, yield each inequality's index, and its row's stiffness 1/ε."""
        nodes, rows = self._shape
        for later in jit.loop(self._model.row_count.as_index() - first):
            row = first + later
            stiffness = jit.Variable(_BOUND_STIFFNESS[jit.target().single])
            if rows > self._bounds:
                with jit.when(row >= self._bounds):
                    stiffness.value = self.penalties[row - self._bounds]
            for node in jit.loop(nodes):
                yield (node, row), stiffness.value

    def solve(self) -> None:
        self.solves[()] = self.solved[()] = 0.0
        for guess in jit.loop(_GUESSES):
            pivots = guess.equals(0) | guess.equals(_GUESSES_BEFORE_PIVOTING_AGAIN)
            self._try_active_set(guess >= 0 if self._anytime else pivots)
            jit.leave_if(self._finished())
        if self._anytime:
            self.solved[()] = 1.0
        else:
            with jit.when(~self._finished()):
                self._follow_central_path()

    def _finished(self) -> jit.Value:
        return (self.solved[()] > 0) | (self.solves[()] >= self._budget[()])

    def _try_active_set(self, pivots: jit.Value | None = None) -> None:
        """Solve with the active rows as equalities, and mend the guess where it is wrong.

        Where it `pivots`, only the soft constraints are guessed.
        """
        first, exact = jit.index(0), jit.Variable(jit.index(0).equals(0))
        if self._pivoting and pivots is not None:
            first = jit.select(pivots, jit.index(self._bounds), first)
        for i, stiffness in self._each_row():
            self._D[i] = jit.select(i[1] < first, 0.0, self.active[i] * stiffness)
            self._shift[i] = 0.0
        self._solve_penalised()
        if self._pivoting and pivots is not None:
            with jit.when(pivots), jit.when(self._free_bounds() > 0):
                exact.value = self._pivoting.keep_within(self._values, self.active)
                self._evaluate_rows()

        # An active row gives way by ε λ, so its value has its multiplier's sign.
        def faults(i: _Index, stiffness: jit.Value) -> tuple[jit.Value, jit.Value]:
            value, active = self._values[i], self.active[i]
            return value * (1 - active), -value * stiffness * active

        worst_excess, worst_pull = jit.Variable(0.0), jit.Variable(0.0)
        for row in self._each_row(first):
            excess, pull = faults(*row)
            worst_excess.value = jit.maximum(worst_excess.value, excess)
            worst_pull.value = jit.maximum(worst_pull.value, pull)
        right = exact.value & (worst_excess.value + worst_pull.value).equals(0)
        self.solved[()] = jit.select(right, 1.0, 0.0)
        with jit.when(~right):
            # Only faults above a share of the worst are mended. The shares never repeat, as they
            # step by irrational numbers, and so the guesses hardly ever cycle.
            joining = 0.3 + 0.6 * _fraction(0.618034 * self.solves[()])
            leaving = 0.1 + 0.8 * _fraction(0.414214 * self.solves[()])
            for i, stiffness in self._each_row(first):
                excess, pull = faults(i, stiffness)
                changes = (excess > joining * worst_excess.value) | (
                    pull > leaving * worst_pull.value
                )
                self.active[i] = jit.select(changes, 1 - self.active[i], self.active[i])

    def _free_bounds(self) -> jit.Value:
        """Make none active, and return the largest excess over any."""
        worst = jit.Variable(0.0)
        for row in jit.loop(self._bounds):
            jit.clear(self.active[:, row])
            worst.value = jit.maximum(worst.value, jit.largest(self._values[:, row])[0])
        return worst.value

    def _follow_central_path(self) -> None:
        D, shift, (reach, λ, s) = self._D, self._shift, self._interior
        final_gap = _FINAL_GAP[jit.target().single]
        for i, _ in self._each_row():
            s[i] = jit.maximum(abs(self._values[i]), 1.0)
            λ[i] = _FIRST_GAP / s[i]
        gap, infeasibility, length = (jit.Variable(value) for value in (_FIRST_GAP, 1.0, 0.5))

        for _ in jit.loop(self._budget[()]):
            # After a long step the iterate is well centred, and can aim far lower.
            shortfall = 1 - length.value
            target = gap.value * jit.maximum(0.5 * shortfall * shortfall, 0.01)
            for i, stiffness in self._each_row():
                D[i] = λ[i] * stiffness / (λ[i] + s[i] * stiffness)
                shift[i] = s[i] + target / λ[i]
            self._solve_penalised()

            steepest = jit.Variable(_TO_BOUNDARY)
            for i, _ in self._each_row():
                reach[i] = D[i] * (self._values[i] + shift[i]) / λ[i] - 1  # Δλ / λ
                shift[i] = target / (λ[i] * s[i]) - 1 - reach[i]  # Δs / s
                steepest.value = jit.maximum(steepest.value, -jit.minimum(reach[i], shift[i]))
            length.value = _TO_BOUNDARY / steepest.value
            infeasibility.value *= 1 - length.value

            gap.value, changes = 0.0, jit.Variable(0.0)
            for i, _ in self._each_row():
                λ[i] *= 1 + length.value * reach[i]
                s[i] *= 1 + length.value * shift[i]
                active = jit.select(reach[i] > shift[i], 1.0, 0.0)  # the slack shrinks faster
                changes.value += abs(active - self.active[i])
                self.active[i] = active
                gap.value += λ[i] * s[i]
            gap.value /= self._shape[0] * self._model.row_count
            done = (gap.value < final_gap) & (infeasibility.value < final_gap)
            self.solved[()] = jit.select(done, 1.0, 0.0)
            # Once the active set has settled, it nearly always gives the exact answer at once.
            with jit.when(~self._finished() & (gap.value < _SETTLED_GAP) & (changes.value < 2)):
                self._try_active_set()
            jit.leave_if(self._finished())
