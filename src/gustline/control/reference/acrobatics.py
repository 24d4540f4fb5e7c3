"""Loops and flips: when the reference may leave upright flight, and its attitude meanwhile.

A trajectory's inversions are judged whole, when it is given. One is entered only by a vehicle that
is on the path, and is then flown to its end, since no way out of a loop is as safe as the loop.
"""

import math

import casadi as ca

from gustline import jit
from gustline.control import timing
from gustline.control.given import GivenLimits
from gustline.control.reference.legs import Course
from gustline.control.reference.shelf import INVERSION, PATH_SHAPES, Shelf, in_slot, last_at_most
from gustline.control.signals import Estimate, Forecast, Setup, Targets, Verdict
from gustline.vehicle.dynamics import BODY_RATES, QUATERNION
from gustline.vehicle.rotations import conjugate, multiply, rotation_matrix

_AHEAD, _CONSIDERED = 2, 5  # inversions that the horizon can hold, and that a step looks through
_ON_PATH = 0.3  # m, of the vehicle
_DETOUR = 0.5  # m/s and m/s², of the reference from its leg
_WEAKER = 1.05  # times the usable thrust, which a vehicle that proves heavy may need
_SLEW_MARGIN = 0.7  # of an autopilot's limit on the angular acceleration


class Upcoming(jit.Record):
    """The next inversions that the limits allow. `Programme` writes it."""

    starts = timing.instant(_AHEAD)
    ends = timing.instant(_AHEAD)
    thrusts = jit.field("m/s²", _AHEAD)


class AcrobaticsMemory(jit.Record):
    committed = jit.flag()
    until = timing.instant()
    in_sight = jit.flag()  # some node is free, and so is the heading


class Programme:
    """Hands the inversions of the course to the step, in their turn."""

    def __init__(
        self,
        program: jit.Program,
        acrobatics: "Acrobatics",
        course: Course,
        shelf: Shelf,
        limits: GivenLimits,
        setup: Setup,
        forecast: Forecast,
    ) -> None:
        self._upcoming, self._memory = acrobatics.upcoming, acrobatics.memory.read_only
        self._course, self._shelf, self._limits = course, shelf, limits
        self._setup, self._forecast = setup, forecast
        self._publish = program.procedure(self.publish_inversions, PATH_SHAPES[2])

    def is_committed(self) -> jit.Value:
        """Whether an inversion is under way, so that all else must wait."""
        return self._memory.committed & (self._forecast.time < self._memory.until)

    def run(self, *shelved: jit.View) -> None:
        self._upcoming.update(starts=math.inf, ends=math.inf, thrusts=math.inf)
        for path in in_slot(self._course.followed_slot, shelved):
            self._publish(path.inversions)

    def publish_inversions(self, inversions: jit.View) -> None:
        upcoming, began, now = self._upcoming, self._course.began, self._forecast.time
        count = self._shelf.inversions[self._course.slot.as_index()]
        first = last_at_most(inversions[:, 1], count, now - began)
        found = jit.Variable(jit.index(0))
        for i in jit.loop(_CONSIDERED):
            jit.leave_if((first + i >= count.as_index()) | (found.value >= _AHEAD))
            start, end, thrust, *asks = (inversions[first + i, k] for k in range(INVERSION))
            with jit.when((began + end > now) & self._allows(*asks)):
                place = found.value
                upcoming.starts[place], upcoming.ends[place] = began + start, began + end
                upcoming.thrusts[place], found.value = thrust, place + 1

    def _allows(
        self, speed: jit.Value, rate: jit.Value, turning: jit.Value, *box: jit.Value
    ) -> jit.Value:
        limits, setup = self._limits, self._setup
        # An autopilot's attitude loop limits the tilt.
        allowed = ~(limits.tilt < math.inf) & setup.attitude_lags[0].equals(0)
        slew = jit.minimum(setup.most_turning[0], setup.most_turning[1])
        allowed &= (turning <= _SLEW_MARGIN * slew) & (speed <= limits.speed)
        for axis in range(3):
            allowed &= (limits.box_min[axis] <= box[axis]) & (limits.box_max[axis] >= box[3 + axis])
        return allowed & (rate <= limits.body_rate)


class Acrobatics:
    def __init__(self, program: jit.Program, targets: Targets, by_rates: bool) -> None:
        self._targets, self._by_rates = targets, by_rates
        self.upcoming = program.record(Upcoming)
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
        nears = forecast.time + ahead[-1] >= self.upcoming.starts[0]
        with jit.when(nears | memory.committed | memory.in_sight):
            next_, felt = self.upcoming.symbols, estimate.symbols.specific_force[2]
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
