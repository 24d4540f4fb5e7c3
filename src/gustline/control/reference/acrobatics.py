"""Loops and flips: when the reference may leave upright flight, and its attitude meanwhile.

A trajectory's inversions are judged whole, when it is given. One is entered only by a vehicle that
is on the path, and is then flown to its end, since no way out of a loop is as safe as the loop.
"""

import math
from collections import deque
from collections.abc import Sequence

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.settings import Limits
from gustline.control.signals import Estimate, Forecast, Setup, Targets, Verdict
from gustline.trajectory.feasibility import Inversion
from gustline.vehicle.dynamics import BODY_RATES, QUATERNION
from gustline.vehicle.rotations import conjugate, multiply, rotation_matrix

_AHEAD = 2  # inversions that the horizon can hold
_ON_PATH = 0.3  # m, of the vehicle
_DETOUR = 0.5  # m/s and m/s², of the reference from its leg
_WEAKER = 1.05  # times the usable thrust, which a vehicle that proves heavy may need
_SLEW_MARGIN = 0.7  # of an autopilot's limit on the angular acceleration


class Upcoming(jit.Record):
    """The next inversions that the limits allow. `Programme` writes it."""

    starts = jit.field("s", _AHEAD)
    ends = jit.field("s", _AHEAD)
    thrusts = jit.field("m/s²", _AHEAD)


class AcrobaticsMemory(jit.Record):
    committed = jit.flag()
    until = jit.field("s")
    in_sight = jit.flag()  # some node is free, and so is the heading


class Programme:
    """Hands a leg's inversions to the step, in their turn."""

    def __init__(self, routine: jit.Routine) -> None:
        self._upcoming, self._memory = routine.record(Upcoming), routine.record(AcrobaticsMemory)
        self._setup, self._forecast = routine.record(Setup), routine.record(Forecast)
        self._waiting = deque[tuple[float, float, float]]()
        self._publish()

    def load(self, inversions: Sequence[Inversion], began: float, limits: Limits) -> None:
        if inversions or self._waiting:
            allowed = (one for one in inversions if self._allows(one, limits))
            self._waiting = deque((began + o.start, began + o.end, o.thrust) for o in allowed)
            self._publish()

    def is_committed(self) -> bool:
        """Whether an inversion is under way, so that all else must wait. Call it at each step."""
        if not self._waiting:
            return False
        now = self._forecast.time
        while self._waiting and self._waiting[0][1] <= now:
            self._waiting.popleft()
            self._publish()
        return bool(self._memory.committed and now < self._memory.until)

    def _allows(self, inversion: Inversion, limits: Limits) -> bool:
        low, high = limits.box
        return (
            limits.tilt is None
            and not self._setup.attitude_lags.any()  # An autopilot's attitude loop limits the tilt.
            and inversion.turning <= _SLEW_MARGIN * self._setup.most_turning[:2].min()
            and inversion.speed <= (limits.speed or math.inf)
            and inversion.rate <= (limits.body_rate or math.inf)
            and bool((low <= inversion.box_min).all() and (high >= inversion.box_max).all())
        )

    def _publish(self) -> None:
        rows, upcoming = np.full((_AHEAD, 3), math.inf), self._upcoming
        for k in range(min(_AHEAD, len(self._waiting))):
            rows[k] = self._waiting[k]
        upcoming.starts[:], upcoming.ends[:], upcoming.thrusts[:] = rows.T


class Acrobatics:
    def __init__(self, program: jit.Program, targets: Targets, by_rates: bool) -> None:
        self._targets, self._by_rates = targets, by_rates
        self._upcoming = program.record(Upcoming).read_only
        self.memory = program.record(AcrobaticsMemory)
        self.free = program.array("free_nodes", program.sizes["nodes"])
        """1 where the path is followed as it is, until the next node, however it tilts."""
        self._entering, self._before = program.array("entering", _AHEAD), program.array("before", 4)

    def permit(
        self,
        estimate: Estimate,
        forecast: Forecast,
        verdict: Verdict,
        *,
        ahead: jit.View,
        last_time: ca.SX,
        departed: jit.Value,
        detour: ca.SX,
        thrust: ca.SX,
    ) -> None:
        """Find the free nodes. `ahead` holds their times from now [s], `detour` the reference's
        velocity and acceleration beyond its leg's, and `thrust` the usable one [m/s²]."""
        memory, targets, now = self.memory, self._targets, forecast.symbols.time
        memory.committed &= ~departed & (forecast.time < memory.until)
        nears = forecast.time + ahead[-1] >= self._upcoming.starts[0]
        with jit.when(nears | memory.committed | memory.in_sight):
            next_, felt = self._upcoming.symbols, estimate.symbols.specific_force[2]
            axis = rotation_matrix(forecast.symbols.state[QUATERNION])[:, 2]
            stated = felt - ca.dot(axis, forecast.symbols.disturbance)
            strong = next_.thrusts * stated <= _WEAKER * thrust * felt
            on_path = (ca.norm_2(targets.symbols.error) < _ON_PATH) * (ca.norm_2(detour) < _DETOUR)
            fit = on_path * (1 - verdict.symbols.degraded) * (1 - verdict.symbols.grounded)
            jit.assign((self._entering, fit * strong * (last_time < next_.starts)))
            with jit.when(departed):
                jit.assign((self._entering, 0))
            entering, past = jit.read(self._entering), memory.symbols
            enters = entering[0] * (next_.starts[0] <= now)
            memory.update(
                committed=ca.fmax(past.committed, enters),
                until=ca.if_else(enters, next_.ends[0], past.until),
                in_sight=0,
            )
            for k in jit.loop(len(self.free)):
                time = now + jit.read(ahead.at(k))
                within = entering * (next_.starts <= time) * (time < next_.ends)
                free = ca.fmax(ca.mmax(within), past.committed * (time < past.until))
                seen = ca.fmax(past.in_sight, free)
                jit.assign((self.free.at(k), free), (memory.views["in_sight"], seen))
        targets.acrobatic = memory.committed

    def untwist(self, forecast: Forecast) -> None:
        """Carry the vehicle's attitude along the targets, with no turn about the thrust's axis.

        No heading can be held through a loop in any plane, least of all by the weakest axis.
        """
        targets = self._targets
        with jit.when(self.memory.in_sight):
            jit.copy(self._before, forecast.state[QUATERNION])
            for k in jit.loop(len(self.free)):
                attitude, rates = targets.states[k, QUATERNION], targets.states[k, BODY_RATES]
                w, _, _, z = ca.vertsplit(
                    multiply(conjugate(jit.read(attitude)), jit.read(self._before))
                )
                w += 1e-9
                w, z = (part / ca.sqrt(w * w + z * z) for part in (w, z))
                carried = multiply(jit.read(attitude), ca.vertcat(w, 0, 0, z))
                cos, sin, (p, q, _) = w * w - z * z, 2 * w * z, ca.vertsplit(jit.read(rates))
                turned = ca.vertcat(cos * p + sin * q, cos * q - sin * p, 0)
                jit.assign((attitude, carried), (self._before, carried), (rates, turned))
                if self._by_rates:
                    jit.copy(targets.inputs[k, 1:], rates)
