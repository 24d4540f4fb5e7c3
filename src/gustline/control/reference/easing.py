"""Easing: how hard the controller answers the filter's corrections.

All feedback reaches the optimiser as corrections to the estimate. Each is at first added to the
reference too, so that nothing has to be done about it, and that offset then dies away as a linear
system of one bandwidth. So the feedback is as gentle as the avionics need, while what is known
beforehand, the path and the learned forces, is still followed with the optimiser's full precision.
The small steps between the set-points of a stream die away in the same manner.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import clip
from gustline.control.reference.transition import ORDERS
from gustline.control.signals import Estimate, Forecast, Setup, Verdict

# The bandwidth is that at which more would add wobble and hardly lessen the error.
_LAG_PHASE = 1.6  # rad, that the delay and the actuators may cost at the bandwidth
_UNAIDED = 2.0  # times the delay, where no rate loop on board steadies the vehicle meanwhile
_USUAL_DRIFT, _USUAL_BANDWIDTH = 0.05, 7.2  # m/√s, as on RTK, and the rad/s that suit it
_VERTICAL = 2.5  # times that: a change of thrust needs no turn
_YAW, _GENTLE = 3.0, 4.0  # rad/s; the second is the most while the monitor has doubts
_EASED, _UNEASED = 12.0, 18.0  # rad/s, between which the optimiser's own bandwidth takes over
_SHAPE = (1.0, 2.6, 4.2, 4.0, 1.0)  # of the characteristic polynomial: Butterworth's, more damped
_MOST = (
    0.5,
    1.5,
    6.0,
    50.0,
    1e3,
)  # SI, of the offset and its derivatives; more is answered at once
_LAST_POLE = 12.0  # times the bandwidth


class EasingTuning(jit.Record):
    """The `Controller` writes it."""

    bandwidth = jit.field("rad/s")  # NaN where it is to be found


class EasingMemory(jit.Record):
    bandwidth = jit.field("rad/s", 4)  # of x, y, z and yaw
    offsets = jit.field("SI", "nodes", 4, ORDERS, lanes=True)


def _decayed(offset: ca.SX, gains: ca.SX, h: ca.SX) -> ca.SX:
    """One trapezoidal step of x⁽ⁿ⁾ = −Σ gainsₖ x⁽ᵏ⁾, which is stable however long it is."""
    x, n = ca.horzsplit(offset), offset.size2()
    k = ca.horzsplit(gains)
    known = [x[i] + h / 2 * x[i + 1] for i in range(n - 1)]
    known.append(x[-1] - h / 2 * sum(g * v for g, v in zip(k, x, strict=True)))
    fixed, share = [0 * x[0]] * n, [1.0] * n  # each new entry is fixed + share × the last
    for i in reversed(range(n - 1)):
        fixed[i], share[i] = known[i] + h / 2 * fixed[i + 1], h / 2 * share[i + 1]
    pull = sum(g * v for g, v in zip(k, fixed, strict=True))
    last = (known[-1] - h / 2 * pull) / (
        1 + h / 2 * sum(g * s for g, s in zip(k, share, strict=True))
    )
    return ca.horzcat(*(f + s * last for f, s in zip(fixed, share, strict=True)))


class Easing:
    def __init__(self, program: jit.Program, model: Model, setup: Setup) -> None:
        self._model, self._setup = model, setup
        self._tuning, self._memory = (
            program.record(EasingTuning).read_only,
            program.record(EasingMemory),
        )
        self._gains = program.array("easing_gains", 4, ORDERS)
        self.offsets = self._memory.offsets

    def run(
        self,
        estimate: Estimate,
        forecast: Forecast,
        verdict: Verdict,
        afresh: jit.Value,
        nudge: ca.SX,
    ) -> None:
        now, offsets = estimate.symbols, self.offsets
        found, gentle = self._bandwidth(estimate, forecast), _GENTLE * ca.DM([1, 1, _VERTICAL, 1])
        degraded = verdict.symbols.degraded
        self._memory.update(bandwidth=ca.if_else(degraded, ca.fmin(found, gentle), found))
        ω = ca.fmin(self._memory.symbols.bandwidth, _UNEASED)
        terms = [0, *(share * ω ** (4 - power) for power, share in enumerate(_SHAPE))]
        gains = [terms[i + 1] * _LAST_POLE * ω + terms[i] for i in range(ORDERS)]
        jit.assign((self._gains, ca.horzcat(*gains)))

        gains, share = jit.read(self._gains), clip((_UNEASED - ω) / (_UNEASED - _EASED), 0, 1)
        eased = ca.horzcat(ca.diag(share) @ now.correction, ca.SX(4, 1))
        offset = _decayed(jit.read(offsets[0]), gains, now.elapsed) + eased + nudge
        excess = ca.fmax(ca.sqrt(offset**2 @ ca.DM(_MOST) ** -2), 1)
        jit.assign((offsets[0], ca.diag(1 / excess) @ offset))
        with jit.when(afresh):
            jit.assign((offsets[0], 0))
        for k in jit.loop(len(self._setup.intervals)):
            h = jit.read(self._setup.intervals.at(k))
            jit.assign((offsets[k + 1], _decayed(jit.read(offsets[k]), gains, h)))

    def _bandwidth(self, estimate: Estimate, forecast: Forecast) -> ca.SX:
        """A smooth minimum of what the lags and what the position's drift allow."""
        now, model, stated = estimate.symbols, self._model, self._tuning.symbols.bandwidth
        rate_lag = jit.at(ca.sum1(model.rate_lags[:2]) / 2, *model.on(self._setup, forecast))
        lag = forecast.symbols.delay + now.delay_doubt
        motor_lag = jit.at(model.motor_lag, *model.on(self._setup, forecast))
        lag = lag + rate_lag if model.by_rates else _UNAIDED * lag + motor_lag
        by_drift = now.position_drift[[0, 0, 2]] / _USUAL_DRIFT / _USUAL_BANDWIDTH**4
        found = 1 / ca.sqrt(ca.sqrt((lag / _LAG_PHASE) ** 4 + by_drift))
        linear = ca.if_else(stated > 0, stated, found) * ca.DM([1, 1, _VERTICAL])
        return ca.vertcat(linear, ca.if_else(stated > 0, stated / 2, _YAW))
