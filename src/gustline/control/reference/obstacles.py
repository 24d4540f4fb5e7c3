"""From the reported obstacles to the zones that the vehicle keeps out of.

A zone is wider than its obstacle by what the controller does not know: where it is itself, how
well it tracks, and how the obstacle's reports scatter.
"""

import math
from collections.abc import Iterable
from itertools import islice
from numbers import Real
from typing import NamedTuple

import casadi as ca

from gustline import jit
from gustline.control import timing
from gustline.control.model.symbols import clip, followed
from gustline.control.signals import Estimate, Forecast, Sample, Targets, Verdict
from gustline.files import InputError
from gustline.vehicle import Obstacle
from gustline.vehicle.dynamics import unpack

_SMOOTHING, _SCATTER_MEMORY, _STRAYING_MEMORY = 0.1, 0.5, 1.5  # s
_COURSE_MEMORY, _STEERING_MEMORY = 1.0, 3.0  # s
_STEADY, _STEERING = 0.4, 1.0  # m/s, off its usual velocity
_LEAP = 0.7  # m; a report this far from the last is of another obstacle, and is not smoothed
_UNSTATED_AGE = 0.08  # s, by which any report may be older than it says
_OLDEST = 5.0  # s
_LEAST_MARGIN, _MOST_STRAYING, _MOST_DOUBT = 0.03, 0.25, 1.0  # m
_REACTION = 0.3  # s, for which an error of the estimate acts unchecked
_OF_ESTIMATE, _OF_STRAYING, _OF_SCATTER = 3.0, 2.0, 1.5  # margins, in standard deviations
_TINY = 1e-6  # m; what decays below it would end among the slow, denormal numbers
SERIALS = 1 << 16

ROW = 8


class Zone(NamedTuple):
    """A row of `Reported.rows` or `ObstacleMemory.zones`."""

    center: ca.SX
    velocity: ca.SX
    radius: ca.SX
    is_sphere: ca.SX

    @classmethod
    def of(cls, row: ca.SX) -> "Zone":
        return cls(row[:3], row[3:6], row[6], row[7])

    def apart(self, position: ca.SX, time: ca.SX) -> ca.SX:
        """From the centre or the axis, as it will be after `time`."""
        return (position - self.center - time * self.velocity) * ca.vertcat(1, 1, self.is_sphere)


def speed_of(row: jit.View) -> jit.Value:
    """[m/s]"""
    return jit.sqrt(row[3] * row[3] + row[4] * row[4] + row[5] * row[5])


def level_gap(row: jit.View, point: jit.View) -> jit.Value:
    """From the zone's edge to the point, as seen from above [m]."""
    x, y = row[0] - point[0], row[1] - point[1]
    return jit.sqrt(x * x + y * y) - row[6]


class Reported(jit.Record):
    """The last list of obstacles. The `Controller` writes it."""

    count = jit.field("count")
    serial = jit.field("count")  # differs from that of the list before
    stamp = timing.stamp()  # NaN for that of the next step
    rows = jit.field("see Zone", "obstacles", ROW)


class ObstacleMemory(jit.Record):
    serial = jit.field("count")
    count = jit.field("count")
    origins = jit.field("m", "obstacles", 3)  # the reported centres
    age = jit.field("s")  # of those
    deviations = jit.field("m", "obstacles", 3)  # the smoothed centres, less the reported
    scatter = jit.field("m²", "obstacles")
    usual_velocities = jit.field("m/s", "obstacles", 3)
    steers = jit.field("0 to 1", "obstacles")  # its velocity has changed lately, so it may again
    straying = jit.field("m²")  # of the vehicle from its reference
    zones = jit.field("see Zone", "obstacles", ROW)  # at the forecast's time


def report(record: Reported | None, obstacles: Iterable[Obstacle], time: float | None) -> None:
    """Write the whole list, or raise and change nothing."""
    room, rows = 0 if record is None else len(record.rows), []
    for obstacle in checked(obstacles, room):
        center, velocity = (*obstacle.center, 0.0)[:3], (*obstacle.velocity, 0.0, 0.0, 0.0)[:3]
        rows.append((*center, *velocity, obstacle.radius, obstacle.is_sphere))
    if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
        raise InputError(f"`time` is {time!r}; give seconds on the clock of `step`.")
    if record is None:
        return
    if rows:
        record.rows[: len(rows)] = rows
    record.count, record.serial = len(rows), (record.serial + 1) % SERIALS
    timing.write_stamp(jit.cells(record.stamp), math.nan if time is None else float(time))


def checked(obstacles: Iterable[Obstacle], room: int) -> list[Obstacle]:
    listed = list(islice(obstacles, room + 1)) if isinstance(obstacles, Iterable) else [None]
    if not all(isinstance(each, Obstacle) for each in listed):
        raise TypeError("obstacles must be a list of gustline.Obstacle")
    if len(listed) > room:
        raise InputError(
            f"the controller has room for {room} obstacles, and was given more; make it with a "
            "larger `max_obstacles`."
        )
    return listed


def carry_over(old: jit.Routine, new: jit.Routine) -> None:
    """The obstacles are still there after a controller is reset."""
    for kind in (Reported, ObstacleMemory):
        for name in kind.fields.keys() - {"straying"}:
            new[f"{kind.__name__}.{name}"][:] = old[f"{kind.__name__}.{name}"]


class Watch:
    """Follows the obstacles at every step, whoever is in charge."""

    def __init__(self, program: jit.Program) -> None:
        self._reported = program.record(Reported).read_only
        self._memory = program.record(ObstacleMemory)
        self._fresh = program.array("fresh_age")
        self.seen = self._memory.read_only

    def run(
        self,
        sample: Sample,
        estimate: Estimate,
        forecast: Forecast,
        verdict: Verdict,
        last: Targets,
    ) -> None:
        memory, reported, h = self._memory, self._reported, estimate.symbols.elapsed
        memory.age += estimate.elapsed
        with jit.when(~memory.serial.equals(reported.serial)):
            self._take_report(sample)
        past = memory.symbols
        error = ca.sumsqr(last.symbols.error) * verdict.symbols.tracking
        error = ca.if_else(error > _TINY**2, ca.fmin(error, _MOST_STRAYING**2), _TINY**2)
        memory.update(straying=followed(past.straying, error, h, _STRAYING_MEMORY))
        margin = _LEAST_MARGIN + _OF_STRAYING * ca.sqrt(past.straying) + _doubt(estimate)
        for i in jit.loop(memory.count):
            zone, scatter = Zone.of(jit.read(reported.rows[i])), memory.scatter.at(i)
            deviation = followed(jit.read(memory.deviations[i]), 0, h, _SMOOTHING)
            power = followed(jit.read(scatter), ca.sumsqr(deviation) + _TINY**2, h, _SCATTER_MEMORY)
            center = zone.center + deviation + (past.age + forecast.symbols.delay) * zone.velocity
            unsure = _OF_SCATTER * ca.sqrt(power) + _UNSTATED_AGE * ca.norm_2(zone.velocity)
            wider = zone._replace(center=center, radius=zone.radius + margin + unsure)
            off_course = zone.velocity - jit.read(memory.usual_velocities[i])
            off_course *= ca.norm_2(off_course) > _TINY
            steers = clip((ca.norm_2(off_course) - _STEADY) / (_STEERING - _STEADY), 0, 1)
            steered = jit.read(memory.steers.at(i)) - h / _STEERING_MEMORY
            jit.assign(
                (
                    memory.usual_velocities[i],
                    zone.velocity - followed(off_course, 0, h, _COURSE_MEMORY),
                ),
                (memory.steers.at(i), ca.fmax(steers, steered)),
                (memory.deviations[i], deviation * (ca.norm_2(deviation) > _TINY)),
                (scatter, power),
                (memory.zones[i], ca.vertcat(*wider)),
            )

    def _take_report(self, sample: Sample) -> None:
        """Each centre goes on from where it was, and then closes on its new report."""
        memory, reported = self._memory, self._reported
        self._fresh[()] = timing.between(reported.stamp, sample.stamp)
        stated = jit.read(self._fresh)
        jit.assign(
            (self._fresh, ca.if_else(ca.fabs(stated) > 0, clip(stated, -_OLDEST, _OLDEST), 0))
        )
        for i in jit.loop(reported.count):
            new, old = (Zone.of(jit.read(rows[i])) for rows in (reported.rows, memory.zones))
            before = jit.read(memory.origins[i]) + memory.symbols.age * old.velocity
            deviation = jit.read(memory.deviations[i])
            deviation += new.apart(before, jit.read(self._fresh))
            is_same = ca.norm_2(deviation) < _LEAP
            usual = ca.if_else(is_same, jit.read(memory.usual_velocities[i]), new.velocity)
            jit.assign(
                (memory.deviations[i], deviation * is_same),
                (memory.usual_velocities[i], usual),
                (memory.origins[i], new.center),
            )
            with jit.when(i >= memory.count.as_index()):
                unknown = memory.deviations[i], memory.scatter.at(i), memory.steers.at(i)
                jit.assign(
                    *((view, 0) for view in unknown), (memory.usual_velocities[i], new.velocity)
                )
        memory.serial, memory.count, memory.age = reported.serial, reported.count, self._fresh[()]


def _doubt(estimate: Estimate) -> ca.SX:
    """How far the vehicle may be from where the filter has it [m]."""
    now = estimate.symbols
    speed = ca.norm_2(unpack(now.state).velocity)
    variance = now.position_noise**2 + _REACTION * ca.mmax(now.position_drift) ** 2
    variance += (_REACTION * now.velocity_noise) ** 2 + (speed * now.delay_doubt) ** 2
    doubt = _OF_ESTIMATE * ca.sqrt(variance)
    return ca.if_else(doubt < _MOST_DOUBT, doubt, _MOST_DOUBT)
