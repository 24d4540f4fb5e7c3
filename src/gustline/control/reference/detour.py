"""The way around the obstacles, as an offset from the governed reference.

One iteration of the optimiser can neither pick a side nor leave a dead end, and its horizon is
short. So the reference bends first, and the optimiser only keeps the vehicle from cutting in.
"""

import casadi as ca

from gustline import jit
from gustline.control.given import Ability, Bounds
from gustline.control.model.symbols import clip
from gustline.control.reference import envelope, swerve
from gustline.control.reference.governor import Envelope
from gustline.control.reference.obstacles import ROW, ObstacleMemory, Zone
from gustline.control.reference.sampling import FLAT, Sampler
from gustline.control.reference.search import Search
from gustline.control.reference.steering import Circumstances, Steering
from gustline.control.reference.swerve import KNOTS, LAGS, SPACING, Agility, DetourMemory, Outlook
from gustline.control.signals import PLANES, Estimate, Forecast, Verdict
from gustline.vehicle.dynamics import RIGID_STATES, unpack

_SLOWEST, _QUICKEST = 3.0, 6.0  # 1/s, of the lags
_SNAP_STEP, _ACCELERATION_STEP = 0.5, 0.15  # m; a step of the aim by this much takes the limit
_SHORTEST = 0.05 * SPACING
_MOST_PASSED = 4  # knots in one step
_CATCHING_UP, _SPARE = 1.5, 0.3  # m/s, and a share of the acceleration, beyond the reference's
_AT_REST, _UNDER_WAY = 1e-5, 0.1  # m
_FAR = 1e3  # m
_TURNING_TIME = 0.2  # s, before an acceleration is to be had


def set_up(agility: Agility, ability: Ability, bounds: Bounds, slew: ca.SX) -> None:
    """`agility` is written, from the symbols of the others."""
    _, urgent = envelope.paces(ability, bounds, slew)
    by_acceleration = ca.sqrt(envelope.approach_acceleration(ability, bounds) / _ACCELERATION_STEP)
    rate = ca.fmin(ca.sqrt(ca.sqrt(urgent.snap / _SNAP_STEP)), by_acceleration)
    agility.update(rate=clip(rate, _SLOWEST, _QUICKEST), jerk=urgent.jerk, snap=urgent.snap)


def _bent() -> ca.Function:
    """A node's flat outputs with the detour, from the lags at the knot before it."""
    flat, knot = ca.SX.sym("flat", *FLAT), ca.SX.sym("knot", 3, LAGS + 2)
    span, rate = ca.SX.sym("span"), ca.SX.sym("rate")
    lags, aim, slope = knot[:, :LAGS], knot[:, LAGS], knot[:, LAGS + 1]
    offset = swerve.offset(swerve.evolved(lags, aim, slope, span), aim + span * slope, rate)
    bent = flat + ca.vertcat(ca.horzcat(*offset), ca.SX(1, FLAT[1]))
    return ca.Function("bent", [flat, knot, span, rate], [bent], {"cse": True})


def _nearer() -> ca.Function:
    """Sorts one zone in among a node's nearest. Each is a column: its normal, and the gap."""
    nearest, row = ca.SX.sym("nearest", 4, PLANES), ca.SX.sym("row", ROW)
    position, shift, time = ca.SX.sym("position", 3), ca.SX.sym("shift", 3), ca.SX.sym("time")
    zone = Zone.of(row)
    apart = zone.apart(position + shift, time)
    distance = ca.sqrt(ca.sumsqr(apart) + 1e-9)
    new, kept = ca.vertcat(apart * (1 / distance), distance - zone.radius), []
    for old in ca.horzsplit(nearest):
        wins = new[3] < old[3]
        kept.append(ca.if_else(wins, new, old))
        new = ca.if_else(wins, old, new)
    return ca.Function("nearer", [nearest, position, shift, time, row], [ca.horzcat(*kept)])


def _fenced() -> ca.Function:
    """A plane touches its zone, but bars neither the reference nor all that the vehicle can reach.

    A stiff penalty on what cannot be helped would only bring violent commands.
    """
    nearest, state = ca.SX.sym("nearest", 4, PLANES), ca.SX.sym("state", RIGID_STATES)
    position, shift, time = ca.SX.sym("position", 3), ca.SX.sym("shift", 3), ca.SX.sym("time")
    most, now, normals = ca.SX.sym("most"), unpack(state), nearest[:3, :]
    touching = (position + shift).T @ normals - ca.fmax(nearest[3, :], 0)
    reached = (now.position + time * now.velocity).T @ normals
    reached += most / 2 * ca.fmax(time - _TURNING_TIME / 2, 0) ** 2
    levels = ca.fmin(touching, reached) - _FAR * (time < _TURNING_TIME / 2)
    planes = ca.vertcat(normals, levels)
    return ca.Function("fenced", [nearest, position, shift, time, state, most], [ca.vec(planes)])


class Detour:
    def __init__(
        self,
        program: jit.Program,
        seen: ObstacleMemory,
        planes: jit.View,
        limits: Envelope,
        sampler: Sampler,
        steering: Steering,
    ) -> None:
        self._seen, self._planes, self._limits, self._sampler = seen, planes, limits, sampler
        self._memory, self._outlook = program.record(DetourMemory), program.record(Outlook)
        self._agility, nodes = program.record(Agility).read_only, program.sizes["nodes"]
        self._search = Search(program, self._memory, self._outlook.read_only, self._agility)
        self._most, self._steering = limits.views["approach_acceleration"], steering
        with program.scope("detour"):
            self._flat = program.array("flat", KNOTS, *FLAT, lanes=True)
            self._governed = program.array("governed", KNOTS, 4, 3, lanes=True)
            self._span, self._spans = program.array("span"), program.array("spans", KNOTS - 1)
            self._knots = program.array("knots", KNOTS, 3, LAGS + 2)
            self._before = program.array("before", nodes, 3, LAGS + 2, lanes=True)
            self._since = program.array("since", nodes)
            self._bent = program.array("bent", nodes, *FLAT, lanes=True)
            self._nearest, self._nearer = (
                program.array(name, nodes, 4, PLANES, lanes=True) for name in ("nearest", "nearer")
            )

    @property
    def present(self) -> ca.SX:
        """(3, 2): the offset now, and its rate."""
        memory = self._memory.symbols
        flat = swerve.offset(memory.lags, memory.aims[:, 0], self._agility.symbols.rate)
        return ca.horzcat(*flat[:2])

    def is_under_way(self) -> jit.Value:
        """Whether the vehicle is being led far from its reference."""
        jit.assign((self._span, ca.mmax(ca.fabs(self._memory.symbols.lags))))
        return self._span[()] > _UNDER_WAY

    def advance(self, estimate: Estimate, verdict: Verdict, afresh: jit.Value) -> None:
        """Move along the plan, by the time of one step."""
        memory, left = self._memory, jit.Variable(estimate.elapsed * self._agility.rate)
        past = memory.symbols
        with jit.when(afresh | (memory.first <= 0)):
            memory.update(lags=0, aims=0, first=SPACING, hidden_for=0)
        with jit.when(verdict.grounded):
            here = past.lags[:, -1]
            memory.update(lags=ca.repmat(here, 1, LAGS), aims=ca.repmat(here, 1, KNOTS))
        for _ in jit.loop(_MOST_PASSED):
            self._span[()] = jit.minimum(left.value, memory.first)
            left.value -= self._span[()]
            span, aim = jit.read(self._span), past.aims[:, 0]
            slope = (past.aims[:, 1] - aim) / past.first
            lags = swerve.evolved(past.lags, aim, slope, span)
            passes = past.first - span < _SHORTEST
            later = ca.if_else(passes, past.aims[:, [*range(2, KNOTS), -1]], past.aims[:, 1:])
            aims = ca.horzcat(aim + span * slope, later)
            memory.update(
                lags=lags * (ca.fabs(lags) > _AT_REST**2),
                aims=aims * (ca.fabs(aims) > _AT_REST),
                first=past.first - span + passes * SPACING,
            )
            jit.leave_if(left.value <= 0)

    def plan(
        self,
        estimate: Estimate,
        verdict: Verdict,
        offset: jit.View,
        forces: Circumstances,
        *path: jit.View,
    ) -> None:
        """`offset` is the governor's, now."""
        with jit.when(~verdict.grounded):
            self._look_ahead(offset, forces, *path)
            self._search.run(self._seen, self._most, estimate.elapsed)

    def _look_ahead(self, start: jit.View, forces: Circumstances, *path: jit.View) -> None:
        memory, outlook, flat, ahead = self._memory, self._outlook, self._flat, self._sampler.ahead
        past, limits, rate = memory.symbols, self._limits.symbols, self._agility.symbols.rate
        spans = ca.cumsum(ca.vertcat(0, *swerve.spans(past.first)))
        jit.assign((ahead, spans / rate), (self._spans, ca.diff(spans) / rate))
        self._sampler.run(flat, *path)
        jit.copy(self._governed[0, :, :2], start)
        self._steering.run(self._governed, flat, self._spans, forces)
        # Where the ground is, nobody has said. It is no higher than the reference has been.
        height = jit.read(flat[0].at((2, 0))) + jit.read(start.at((2, 0)))
        detours = ca.mmax(ca.fabs(past.aims)) > 0
        memory.update(floor=ca.if_else(detours, ca.fmin(past.floor, height), height))
        low = ca.vertcat(limits.box_min[:2], ca.fmax(limits.box_min[2], past.floor))
        most = limits.approach_acceleration

        def note(k: jit.Value | int) -> None:
            position, velocity = ca.horzsplit(
                jit.read(flat[k, :3, :2]) + jit.read(self._governed[k, :3, :2])
            )
            speed = ca.norm_2(velocity)
            fastest = ca.fmin(ca.fmax(speed + _CATCHING_UP, limits.approach_speed), limits.speed)
            jit.assign(
                (outlook.position[k], position),
                (outlook.velocity[k], velocity),
                (outlook.low[k], ca.fmin(low, position)),
                (outlook.high[k], ca.fmax(limits.box_max, position)),
                (outlook.per_speed.at(k), 1 / ca.fmax(fastest, speed) ** 2),
            )

        note(0)
        memory.update(velocity=jit.read(outlook.velocity[0]) + self.present[:, 1])
        for k in jit.loop(KNOTS - 1):
            change = jit.read(flat[k + 1, :3, 1]) - jit.read(flat[k, :3, 1])
            acceleration = change / jit.read(self._spans.at(k)) + jit.read(self._governed[k, :3, 2])
            hardest = ca.fmax(ca.norm_2(acceleration) + _SPARE * most, most)
            jit.assign(
                (outlook.acceleration[k + 1], acceleration),
                (outlook.per_acceleration.at(k + 1), 1 / hardest**2),
            )
            note(k + 1)

    def bend(self, flat: jit.View, ahead: jit.View) -> None:
        """Add the plan to the flat outputs of the nodes, which lie `ahead` in time."""
        memory, knots, rate = self._memory, self._knots, self._agility.views["rate"]
        jit.copy(knots[0, :, :LAGS], memory.lags)
        for k in jit.loop(KNOTS - 1):
            self._span[()] = jit.select(k.equals(0), memory.first, SPACING)
            aim, span = jit.read(memory.aims[:, k]), jit.read(self._span)
            slope = (jit.read(memory.aims[:, k + 1]) - aim) / span
            lags = swerve.evolved(jit.read(knots[k, :, :LAGS]), aim, slope, span)
            jit.assign((knots[k, :, LAGS:], ca.horzcat(aim, slope)), (knots[k + 1, :, :LAGS], lags))
        jit.copy(knots[-1, :, LAGS], memory.aims[:, -1])
        for node in jit.loop(len(ahead)):
            time = ahead[node] * rate[()]
            passed = jit.ceil((time - memory.first) / SPACING)
            passed = jit.minimum(jit.select(passed > 0, passed, 0.0), KNOTS - 1.0)
            began = jit.select(passed > 0, memory.first + (passed - 1) * SPACING, 0.0)
            self._since[node] = time - began
            jit.copy(self._before[node], knots[passed.as_index()])
        jit.call_each(_bent(), flat, self._before, self._since, rate.shared, self._bent)
        for axis in range(3):
            jit.copy(flat[:, axis].T, self._bent[:, axis].T)

    def fence(
        self,
        forecast: Forecast,
        verdict: Verdict,
        flat: jit.View,
        offsets: jit.View,
        ahead: jit.View,
    ) -> None:
        """Give each node a plane for each of the zones that are nearest to its reference."""
        nearest, where = self._nearest, (flat[:, :3, 0], offsets[:, :3, 0], ahead)
        for plane in range(PLANES):
            jit.assign((nearest[:, :3, plane], 0), (nearest[:, 3, plane], _FAR))
        for i in jit.loop(jit.select(verdict.grounded, 0.0, self._seen.count)):
            jit.call_each(_nearer(), nearest, *where, self._seen.zones[i].shared, self._nearer)
            for plane in range(PLANES):
                jit.copy(nearest[:, :, plane].T, self._nearer[:, :, plane].T)
        known = forecast.state.shared, self._most.shared
        jit.call_each(_fenced(), nearest, *where, *known, self._planes)
