"""The derivatives that set-points do not give, from a polynomial through the highest one they do.

It is fitted in polynomials that are orthogonal over the samples, by their three-term recurrence.
Times are shares of the samples' span, and values are relative to the newest.
"""

import casadi as ca

from gustline import jit

WINDOWS = (0.6, 0.65, 0.45)  # s, over which the trend of each derivative is fitted
POWERS = 4
_JUMPS = (0.15, 1.0, 4.0)  # m or rad, and per s and s², by which a value may lie off its trend
_CUBIC_SPAN, _MOST_SAMPLES = 0.475, 70  # s, from which noise no longer spoils a cubic
_LEAST_SPAN = 0.05  # s
_ROUNDING = 1e-4  # s, so that a regular stream's samples never lie on the edge of those
_SIGNIFICANT = 1.5  # standard deviations
_VANISHING = 1e-9  # the norm of a polynomial of more powers than there are different times


class TrendMemory(jit.Record):
    """The samples, newest first. Pairs are for the position and the yaw."""

    ages = jit.field("s", _MOST_SAMPLES)
    values = jit.field("SI", _MOST_SAMPLES, 4)
    counts = jit.field("count", 2)  # of those that belong to the trend
    orders = jit.field("of the derivative", 2)


class Fitting(jit.Record):
    outputs = jit.field("1 or 0", 4)  # which of x, y, z and yaw
    per_age = jit.field("1/s")
    shape = jit.field("1", POWERS)  # the coefficients of one orthogonal polynomial
    norm = jit.field("1")
    moment = jit.field("1")
    along = jit.field("SI", 4)
    last_shape = jit.field("1", POWERS)
    last_norm = jit.field("1")
    shapes = jit.field("1", POWERS, POWERS)
    amounts = jit.field("SI", POWERS, 4)  # of each shape
    explained = jit.field("SI²", POWERS)  # by each
    polynomial = jit.field("SI", 4, POWERS)
    misfit = jit.field("SI²")
    worst = jit.field("SI")


def _of_order(order: jit.Value, table: tuple[float, float, float]) -> jit.Value:
    return jit.select(order < 1, table[0], jit.select(order < 2, table[1], table[2]))


def _evaluated(coefficients: ca.SX, x: ca.SX) -> ca.SX:
    *lower, value = ca.horzsplit(coefficients)
    for coefficient in reversed(lower):
        value = value * x + coefficient
    return value


class Trend:
    def __init__(self, program: jit.Program) -> None:
        self._memory, self._fitting = program.record(TrendMemory), program.record(Fitting)
        self.orders = program.array("trend_orders", 2)
        """To be written: which derivative the new value is, or -1 for none."""
        self.terms = program.array("trend_terms", 4, POWERS)
        """The first column is to be written. `add` takes its noise out, and finds the rest."""

    def forget(self) -> None:
        self._memory.update(counts=0)

    def add(self, elapsed: jit.Value) -> None:
        """Take the value in `terms`, which is `elapsed` seconds newer than the last."""
        memory, ages = self._memory, self._memory.ages
        kept = jit.minimum(jit.maximum(memory.counts[0], memory.counts[1]), _MOST_SAMPLES - 1)
        for i in jit.loop(kept, reverse=True):
            ages[i + 1] = ages[i] + elapsed
            jit.copy(memory.values[i + 1], memory.values[i])
        jit.assign((memory.values[0], jit.read(self.terms[:, 0])), (self.terms[:, 1:], 0))
        for group in jit.loop(2):
            order = self.orders[group]
            goes_on = order.equals(memory.orders[group]) & (order >= 0)
            more = jit.minimum(memory.counts[group], kept) + 1
            count = jit.Variable(jit.select(goes_on, more, 1.0))
            for _ in jit.loop(_MOST_SAMPLES):
                span = ages[count.value.as_index() - 1]
                jit.leave_if(~(span > _of_order(order, WINDOWS) + _ROUNDING))
                count.value -= 1
            span = ages[count.value.as_index() - 1]
            with jit.when((count.value >= 3) & (span >= _LEAST_SPAN - _ROUNDING)):
                is_yaw = jit.select(group > 0, 1.0, 0.0)
                for output in range(4):
                    self._fitting.outputs[output] = is_yaw if output == 3 else 1 - is_yaw
                jumped = self._fit(count.value, span, _of_order(order, _JUMPS))
                count.value = jit.select(jumped, 1.0, count.value)
            memory.counts[group], memory.orders[group] = count.value, order

    def _fit(self, count: jit.Value, span: jit.Value, jump: jit.Value) -> jit.Value:
        """Add the trend to `terms`, or say that the samples are not of one motion."""
        fitting, now = self._fitting, self._fitting.symbols
        powers = jit.minimum(jit.select(span > _CUBIC_SPAN + _ROUNDING, 4.0, 3.0), count - 1)
        fitting.per_age = -1 / span
        self._project(count, powers)
        jit.matmul(fitting.polynomial, fitting.amounts.T, fitting.shapes)
        fitting.update(misfit=0, worst=0)
        for i in jit.loop(count):
            x, value = self._sample(i)
            off = value - _evaluated(now.polynomial, x)
            worst = ca.fmax(now.worst, ca.mmax(ca.fabs(off)))
            fitting.update(misfit=now.misfit + ca.sumsqr(off), worst=worst)
        jumped = fitting.worst > jump * jit.minimum(count / 8, 1.0)
        with jit.when(~jumped):
            # What each further power adds is shrunk towards 0, if it could be noise.
            noise = _SIGNIFICANT**2 * fitting.misfit / (count - powers)
            for power in jit.loop(powers - 1):
                explained = fitting.explained[power + 1]
                share = jit.select(explained > noise, 1 - noise / explained, 0.0)
                jit.scale(fitting.amounts[power + 1], share)
            jit.matmul(fitting.polynomial, fitting.amounts.T, fitting.shapes)
            per_time = ca.vertcat(*((-now.per_age) ** power for power in range(POWERS)))
            jit.assign((self.terms, jit.read(self.terms) + now.polynomial @ ca.diag(per_time)))
        return jumped

    def _sample(self, i: jit.Value) -> tuple[ca.SX, ca.SX]:
        """Its time, from -1 to 0, and its value."""
        memory, now = self._memory, self._fitting.symbols
        change = jit.read(memory.values[i]) - jit.read(memory.values[0])
        return jit.read(memory.ages.at(i)) * now.per_age, now.outputs * change

    def _project(self, count: jit.Value, powers: jit.Value) -> None:
        fitting, now = self._fitting, self._fitting.symbols
        fitting.update(shape=ca.DM.eye(POWERS)[:, 0], last_shape=0, last_norm=1)
        for power in jit.loop(POWERS):
            jit.assign((fitting.amounts[power], 0), (fitting.explained.at(power), 0))
        for power in jit.loop(powers):
            fitting.update(norm=0, moment=0, along=0)
            for i in jit.loop(count):
                x, value = self._sample(i)
                q = _evaluated(now.shape.T, x)
                fitting.update(
                    norm=now.norm + q * q,
                    moment=now.moment + x * q * q,
                    along=now.along + q * value,
                )
            jit.leave_if(fitting.norm < _VANISHING)
            jit.assign(
                (fitting.shapes[power], now.shape),
                (fitting.amounts[power], now.along / now.norm),
                (fitting.explained.at(power), ca.sumsqr(now.along) / now.norm),
            )
            raised = ca.vertcat(0, now.shape[:-1]) - now.moment / now.norm * now.shape
            fitting.update(
                shape=raised - now.norm / now.last_norm * now.last_shape,
                last_shape=now.shape,
                last_norm=now.norm,
            )
