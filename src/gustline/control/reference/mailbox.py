"""Requests are checked when they are posted, and wait as goals until a step can turn to them."""

import math
from enum import IntEnum

import casadi as ca

from gustline import jit
from gustline.control import timing
from gustline.control.reference.setpoints import LARGEST
from gustline.control.reference.shelf import SLOTS, Shelf
from gustline.control.reference.slip import derivatives
from gustline.trajectory.piecewise import MAX_DURATION, MAX_PIECES, TERMS

HIGHEST_TAKE_OFF, FASTEST_DECK = 1e4, 100.0  # m and m/s
_MOST_WAITING = 8  # one more pushes the oldest out
_AT_REST = 0.05  # m/s
_STRAIGHT, _FASTEST_PREVIEW = 1e-3, 100.0  # in any SI unit
_WITHDRAWN = -1.0  # the kind of a trajectory whose slot was needed for a later one


class Kind(IntEnum):
    STOP = 0
    SETPOINT = 1
    TRAJECTORY = 2
    TAKE_OFF = 3
    LAND = 4


class Request(jit.Record):
    """The caller writes it, and then calls `post`. The fields of other kinds are ignored."""

    kind = jit.field("a Kind")
    time = timing.stamp()  # of a set-point, or of a trajectory's start
    has_time = jit.flag()
    position = jit.field("m", 3)
    has_position = jit.flag()
    velocity = jit.field("m/s", 3)
    has_velocity = jit.flag()
    acceleration = jit.field("m/s²", 3)
    has_acceleration = jit.flag()
    yaw = jit.field("rad")
    has_yaw = jit.flag()
    yaw_rate = jit.field("rad/s")
    has_yaw_rate = jit.flag()
    height = jit.field("m")  # of a take-off
    deck_velocity = jit.field("m/s", 2)  # of a landing
    pieces = jit.field("count")  # of a trajectory
    inversions = jit.field("count")


class Goal(jit.Record):
    """A request on its way into the queue, or out of it."""

    kind = jit.field("a Kind")
    time = timing.stamp()
    has_time = jit.flag()
    values = jit.field("SI", 4, 3)  # x, y, z and yaw, and two derivatives; 0 where not present
    present = jit.field("1 or 0", 2, 3)  # of the position's, and of the yaw's
    height = jit.field("m")
    slot = jit.field("slot")
    starts_at_rest = jit.flag()
    is_straight = jit.flag()  # a trajectory of one velocity, whose start is in `values`


class Mailbox(jit.Record):
    refused = jit.flag()  # the last request was out of range, and has changed nothing
    count = jit.field("count")  # of the goals that wait
    last_kind = jit.field("a Kind")  # of the last request that was not refused


def _below(values: ca.SX, largest: float) -> ca.SX:
    """False for NaN."""
    return ca.logic_all(ca.vec(ca.fabs(values) < largest))


class Post:
    """The queue of goals, oldest first."""

    def __init__(self, program: jit.Program, shelf: Shelf, flown_slot: jit.View) -> None:
        self._shelf, self._flown = shelf, flown_slot
        self._request, self._goal = program.record(Request).read_only, program.record(Goal)
        self._box = program.record(Mailbox)
        self.goal, self.box = self._goal.read_only, self._box.read_only
        self._places, width = {}, 0
        for name, view in self._goal.views.items():
            self._places[name] = slice(width, width := width + math.prod(view.shape))
        self._rows = program.array("waiting_goals", _MOST_WAITING, width)
        self._last_pose, self._span = program.array("last_pose", 4), program.array("last_span")
        self.drop_first = program.procedure(self.drop_first_goal)
        self.review = program.procedure(self.review_shelf)

    def post(self, breaks: jit.View, coefficients: jit.View) -> None:
        box, goal = self._box, self._goal
        self._translate(self._request.symbols)
        is_trajectory = goal.kind.equals(Kind.TRAJECTORY)
        with jit.when(is_trajectory & ~box.refused):
            self._survey(breaks, coefficients)
        with jit.when(~box.refused):
            with jit.when(is_trajectory):
                self._shelve(breaks)
            with jit.when(box.count >= _MOST_WAITING):
                self.drop_first()
            jit.assign((self._rows[box.count.as_index()], ca.veccat(*vars(goal.symbols).values())))
            box.count, box.last_kind = box.count + 1, goal.kind
            self.review()

    def read_first(self) -> None:
        """Into `goal`."""
        row, goal = jit.read(self._rows[0]), self._goal
        shapes = {name: symbol.shape for name, symbol in vars(goal.symbols).items()}
        goal.update(**{n: ca.reshape(row[place], shapes[n]) for n, place in self._places.items()})

    def drop_first_goal(self) -> None:
        self._box.count -= 1
        for i in jit.loop(self._box.count):
            for column in jit.loop(self._rows.shape[1]):
                self._rows[i, column] = self._rows[i + 1, column]

    def review_shelf(self) -> None:
        needed, kinds, slots = self._shelf.needed, self._column("kind"), self._column("slot")
        for slot in range(SLOTS):
            needed[slot] = jit.select(self._flown[()].equals(slot), 1.0, 0.0)
        for i in jit.loop(self._box.count):
            with jit.when(kinds[i].equals(Kind.TRAJECTORY)):
                needed[slots[i].as_index()] = 1.0

    def _column(self, name: str) -> jit.View:
        return self._rows[:, self._places[name].start]

    def _translate(self, asked: Request) -> None:
        kind = {each: asked.kind == int(each) for each in Kind}
        values, present, in_range = ca.SX(4, 3), ca.SX(2, 3), ca.SX(1)
        groups = ("position", "velocity", "acceleration"), ("yaw", "yaw_rate")
        for group, (rows, names) in enumerate(zip((slice(3), 3), groups, strict=True)):
            for order, name in enumerate(names):
                given = kind[Kind.SETPOINT] * (getattr(asked, f"has_{name}") > 0)
                value = ca.if_else(given, getattr(asked, name), 0)
                values[rows, order], present[group, order] = value, given
                in_range *= _below(value, LARGEST[name])
        values[:2, 1] += ca.if_else(kind[Kind.LAND], asked.deck_velocity, 0)
        has_time = (asked.has_time > 0) * (kind[Kind.SETPOINT] + kind[Kind.TRAJECTORY])
        counted = (asked.pieces >= 1) * (asked.pieces <= MAX_PIECES)
        counted *= (asked.inversions >= 0) * (asked.inversions <= MAX_PIECES)
        sound = (
            kind[Kind.STOP]
            + kind[Kind.SETPOINT] * in_range
            + kind[Kind.TRAJECTORY] * counted
            + kind[Kind.TAKE_OFF] * (asked.height > 0) * (asked.height <= HIGHEST_TAKE_OFF)
            + kind[Kind.LAND] * (ca.norm_2(asked.deck_velocity) < FASTEST_DECK)
        )
        time = ca.if_else(has_time, asked.time, 0)
        self._box.update(refused=1 - sound * _below(time, math.inf))
        self._goal.update(
            kind=asked.kind,
            time=time,
            has_time=has_time,
            values=values,
            present=present,
            height=ca.if_else(kind[Kind.TAKE_OFF], asked.height, 0),
            is_straight=0,
        )

    def _survey(self, breaks: jit.View, coefficients: jit.View) -> None:
        """Check a trajectory, and find all that steps need to know of it as a whole."""
        count, first = self._request.pieces.as_index(), coefficients[jit.index(0)]
        sound = jit.Variable(breaks[jit.index(0)].equals(0) & (breaks[count] <= MAX_DURATION))
        bend = jit.Variable(0.0)
        for i in jit.loop(count):
            sound.value &= breaks[i + 1] >= breaks[i]
            for axis in jit.loop(4):
                terms = coefficients[i, axis]
                for power in jit.loop(TERMS):
                    sound.value &= abs(terms[power]) < math.inf
                for stray in (terms[1] - first[axis, 1], terms[2], terms[3]):
                    bend.value = jit.maximum(bend.value, abs(stray))
        self._span[()] = breaks[count] - breaks[count - 1]
        for axis in jit.loop(4):
            terms = jit.read(coefficients[count - 1, axis]).T
            jit.assign((self._last_pose.at(axis), derivatives(terms, jit.read(self._span))[0]))
        start, goal = jit.read(first[:, :2]), self._goal
        miss = jit.read(self._last_pose) - start[:, 0] - start[:, 1] * jit.read(breaks.at(count))
        speed = ca.norm_2(start[:, 1])
        moves = (speed > 0) * (speed < _FASTEST_PREVIEW) * _below(start, LARGEST["position"])
        goal.update(
            values=ca.horzcat(start, ca.SX(4, 1)),
            present=ca.DM([[1, 1, 0], [1, 1, 0]]),
            starts_at_rest=_below(start[:, 1], _AT_REST),
            is_straight=moves * _below(miss, _STRAIGHT),
        )
        goal.is_straight &= bend.value <= _STRAIGHT
        self._box.refused = ~sound.value

    def _shelve(self, breaks: jit.View) -> None:
        """The slots take turns, but for the flown one. So the last to be posted is kept too."""
        shelf, request = self._shelf, self._request

        def after(slot: jit.Value) -> jit.Value:
            return jit.select(slot < SLOTS - 1, slot + 1, 0.0)

        slot = after(shelf.newest)
        slot = jit.select(slot.equals(self._flown[()]), after(slot), slot)
        kinds, slots, place = self._column("kind"), self._column("slot"), slot.as_index()
        for i in jit.loop(self._box.count):
            with jit.when(kinds[i].equals(Kind.TRAJECTORY) & slots[i].equals(slot)):
                kinds[i] = _WITHDRAWN
        shelf.newest = self._goal.slot = slot
        shelf.pieces[place], shelf.inversions[place] = request.pieces, request.inversions
        shelf.durations[place] = breaks[request.pieces.as_index()]
        jit.copy(shelf.last_poses[place], self._last_pose)
