"""Easing: how hard the controller answers the filter's corrections.

All feedback reaches the optimiser as corrections to the estimate. Each is at first added to the
reference too, so that nothing has to be done about it, and that offset then dies away as a linear
system of one bandwidth. So the feedback is as gentle as the avionics need, while what is known
beforehand, the path and the learned forces, is still followed with the optimiser's full precision.
The offset dies along the body's axes: in a tilt, a quick change of height alone would take a turn.
"""

import math

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import beyond, clip, followed
from gustline.control.reference.anticipation import AnticipationMemory, anticipate
from gustline.control.reference.transition import ORDERS
from gustline.control.signals import Estimate, Forecast, Setup, Verdict
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import QUATERNION
from gustline.vehicle.rotations import rotation_matrix

# The bandwidth is that at which the wobble is about 0.05 rad/s.
_LAG_PHASE = 1.7  # rad, that the delay and the actuators may cost at the bandwidth
_UNAIDED = 2.0  # times the delay, where no rate loop on board steadies the vehicle meanwhile
_BRIDGED = 0.5  # of the position's own lag, as the fresher readings bridge the rest
_USUAL_DRIFT, _USUAL_BANDWIDTH = 0.05, 6.5  # m/√s, as on RTK, and the rad/s that suit it
_DRIFT_POWER = 0.75  # under 1, as a position that drifts less has a velocity that drifts as much
_SCATTER_AS_DRIFT, _LEAST_SCATTER = 1.0, 0.0015  # 1/√s, and m
_ALONG_THRUST = 2.5  # times that bandwidth: a change of thrust needs no turn
_YAW, _GENTLE = 3.0, 4.0  # rad/s; the second is the most while the monitor has doubts
_EASED, _UNEASED = 12.0, 18.0  # rad/s, between which the optimiser's own bandwidth takes over
_SHAPE = (1.0, 2.45, 4.05, 4.15, 1.0)  # of the characteristic polynomial: near Butterworth's
_MOST = (0.5, 1.5, 6.0, 50.0, 1e3)  # SI, of the offset's derivatives; more is answered at once
_YIELDING = 0.7  # of a swinging load's pull, to which the vehicle gives way, and so damps it
_LAST_POLE = 40.0  # times the bandwidth
_DISOBEYING = 1.5  # rad/s of unforeseen turning, at which the bandwidth is halfway to gentle
_UNMET_FOR, _WARY_FOR = 0.15, 1.5  # s, over which that is summed, and in which it is forgotten


class EasingTuning(jit.Record):
    """The `Controller` writes it."""

    bandwidth = jit.field("rad/s")  # NaN where it is to be found


class EasingMemory(jit.Record):
    bandwidth = jit.field("rad/s", 4)  # along the body's x, y and z, and of yaw
    unmet = jit.field("rad/s, world frame", 2)  # the turning that the filter did not foresee
    most_unmet = jit.field("rad/s")  # lately
    offset = jit.field("SI, world frame", 4, ORDERS)  # from the forecast with its lead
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


def _padded(lead: ca.SX) -> ca.SX:
    return ca.diagcat(lead, ca.SX(1, ORDERS - 1))


class Easing:
    def __init__(self, program: jit.Program, model: Model, setup: Setup) -> None:
        self._model, self._setup = model, setup
        self._tuning, self._memory = (
            program.record(EasingTuning).read_only,
            program.record(EasingMemory),
        )
        self._anticipation = program.record(AnticipationMemory)
        self._gains = program.array("easing_gains", 4, ORDERS)
        self._axes = program.array("easing_axes", 3, 3)
        self._dying = program.array("dying_offset", 4, ORDERS)  # along those axes
        self._size = program.array("size_of_the_offset")
        self._lead = program.array("last_lead", 3)
        self.offsets = self._memory.offsets

    def run(
        self, estimate: Estimate, forecast: Forecast, verdict: Verdict, afresh: jit.Value
    ) -> None:
        now, memory, degraded = estimate.symbols, self._memory, verdict.symbols.degraded
        found = self._bandwidth(estimate, forecast)
        if self._model.by_rates:
            found[:2] -= self._disobedience(estimate) * ca.fmax(found[:2] - _GENTLE, 0)
        gentle = _GENTLE * ca.DM([1, 1, _ALONG_THRUST, 1])
        memory.update(bandwidth=ca.if_else(degraded, ca.fmin(found, gentle), found))
        ω = ca.fmin(memory.symbols.bandwidth, _UNEASED)
        terms = [0, *(share * ω ** (4 - power) for power, share in enumerate(_SHAPE))]
        gains = [terms[i + 1] * _LAST_POLE * ω + terms[i] for i in range(ORDERS)]
        jit.assign(
            (self._gains, ca.horzcat(*gains)),
            (self._axes, rotation_matrix(forecast.symbols.state[QUATERNION])),
            (self._lead, self._anticipation.symbols.lead),
        )
        axis = jit.read(self._axes)[:, 2]
        anticipate(self._anticipation, estimate, ω[0], axis, heeded=1 - verdict.symbols.troubled)

        gains, share = jit.read(self._gains), clip((_UNEASED - ω) / (_UNEASED - _EASED), 0, 1)
        to_world, lead = ca.diagcat(jit.read(self._axes), 1), self._anticipation.symbols.lead
        change = ca.horzcat(now.correction, ca.SX(4, 1)) + _padded(lead - jit.read(self._lead))
        change[:2, 1] += _YIELDING * verdict.symbols.swing * now.elapsed
        offset = _decayed(to_world.T @ memory.symbols.offset, gains, now.elapsed)
        offset += ca.diag(share) @ to_world.T @ change
        excess = ca.fmax(ca.sqrt(offset**2 @ ca.DM(_MOST) ** -2), 1)
        jit.assign((self._dying, ca.diag(1 / excess) @ offset))
        jit.assign((self._size, ca.sumsqr(jit.read(self._dying))))
        with jit.when(afresh | ~(self._size[()] < math.inf)):
            jit.assign((self._dying, 0), (memory.unmet, 0), (memory.views["most_unmet"], 0))
            self._anticipation.clear()
        dying = jit.read(self._dying)
        memory.update(offset=to_world @ dying)
        jit.assign((self.offsets[0], memory.symbols.offset - _padded(lead)))
        for k in jit.loop(len(self._setup.intervals)):
            offset = _decayed(dying, gains, jit.read(self._setup.intervals.at(k)))
            shown = to_world @ offset - _padded(lead)
            jit.assign((self._dying, offset), (self.offsets[k + 1], shown))

    def _disobedience(self, estimate: Estimate) -> ca.SX:
        """From 0 to 1. A rate loop that has run out of slew or torque lags more at each swing."""
        now, past = estimate.symbols, self._memory.symbols
        unmet = followed(past.unmet, 0, now.elapsed, _UNMET_FOR) + now.correction[:2, 3] / GRAVITY
        most = ca.fmax(ca.norm_2(unmet), followed(past.most_unmet, 0, now.elapsed, _WARY_FOR))
        self._memory.update(unmet=unmet, most_unmet=most)
        return beyond(past.most_unmet, _DISOBEYING)

    def _bandwidth(self, estimate: Estimate, forecast: Forecast) -> ca.SX:
        """A smooth minimum of what the lags and what the position's drift allow."""
        now, model, stated = estimate.symbols, self._model, self._tuning.symbols.bandwidth
        rate_lag = jit.at(ca.sum1(model.rate_lags[:2]) / 2, *model.on(self._setup, forecast))
        rate_lag += now.rate_lag_doubt
        behind = forecast.symbols.position_lag
        lag = forecast.symbols.delay - behind + now.delay_doubt
        motor_lag = jit.at(model.motor_lag, *model.on(self._setup, forecast))
        lag = lag + rate_lag if model.by_rates else _UNAIDED * lag + motor_lag
        lag += _BRIDGED * behind
        scatter = _SCATTER_AS_DRIFT * ca.fmax(now.position_scatter - _LEAST_SCATTER, 0)
        drift = ca.sqrt(now.position_drift[[0, 0, 2]] ** 2 + scatter**2) / _USUAL_DRIFT
        by_drift = drift**_DRIFT_POWER / _USUAL_BANDWIDTH**4
        found = 1 / ca.sqrt(ca.sqrt((lag / _LAG_PHASE) ** 4 + by_drift))
        linear = ca.if_else(stated > 0, stated, found) * ca.DM([1, 1, _ALONG_THRUST])
        return ca.vertcat(linear, ca.if_else(stated > 0, stated / 2, _YAW))
