"""The fastest path through waypoints that a vehicle's rotors, rates and drag allow."""

import math

import casadi as ca
import numpy as np

from gustline.files.documents import require
from gustline.trajectory.barrier import Bounds, Course, quickened
from gustline.trajectory.corridor import Corridor, along_legs
from gustline.trajectory.feasibility import level_acceleration
from gustline.trajectory.flatness import feedforward
from gustline.trajectory.piecewise import YAW, Piecewise, require_above_zero
from gustline.trajectory.waypoints import distinct
from gustline.vehicle import GRAVITY, Array, Drag, Vehicle
from gustline.vehicle.dynamics import Body

DEFAULT_RESERVE = 0.15
MAX_WAYPOINTS = 200
BODY_RATES = np.array([10.0, 10.0, 4.0])  # rad/s, the most that the controller asks of a rate loop

# These three stay within what the controller's governor passes unchanged.
LEAST_LIFT = 0.3 * GRAVITY  # m/s², of the thrust upwards
MOST_LEAN = 10.0  # the tangent of the tilt
_YAW_SHARE = 0.55  # of the yaw acceleration that hover leaves room for

_PIECE = 0.23  # m; beside a waypoint, a piece lasts as long as it takes to cover this from rest
_ITERATIONS = 55
_SAMPLES = 18  # on a piece; between them a command passes its bound by up to 1% of full thrust


def command_range(vehicle: Vehicle, reserve: float) -> tuple[Array, Array]:
    """Each rotor's least and most thrust fraction, with `reserve` of its room from hover kept."""
    hover, idle = vehicle.hover_fractions, vehicle.motor.idle_fraction
    return idle + reserve * (hover - idle), 1 - reserve * (1 - hover)


def fastest(
    rows: Array,
    vehicle: Vehicle,
    *,
    free_yaw: bool,
    reserve: float,
    radius: float,
    speed: float | None,
    acceleration: float | None,
) -> Piecewise:
    """Through (n, 4) poses, from hover to hover. With `free_yaw`, only the ends' yaw counts."""
    require_above_zero(speed=speed, acceleration=acceleration)
    require(0.01 <= reserve <= 0.9, f"`reserve` is {reserve}; give a share from 0.01 to 0.9")
    require(
        len(rows) <= MAX_WAYPOINTS,
        f"{len(rows):,} waypoints are past the fastest path's limit of {MAX_WAYPOINTS}; thin them",
    )
    rows = distinct(rows)
    require(len(rows) > 1, "the fastest path needs two waypoints that differ; add one")
    corridor = Corridor.about(rows, radius)

    def vectors(flat: ca.SX, point: ca.SX, leg: ca.SX) -> list[ca.SX]:
        limits = {1: speed, 2: acceleration}
        return [
            *corridor.bounds(point, leg),
            *(flat[:YAW, order] / limit for order, limit in limits.items() if limit),
            *_vehicle_bounds(flat, vehicle, reserve),
        ]

    pace = min(acceleration or math.inf, level_acceleration(vehicle))
    piece = min(math.sqrt(2 * _PIECE / pace), 0.4)
    start, counts = along_legs(rows, corridor, speed or _top_speed(vehicle), pace, piece)
    turns = free_yaw or np.ptp(rows[:, YAW]) > 0
    course = Course(rows, counts, pinned=4 - free_yaw, moving=3 + int(turns))
    bounds = Bounds(vectors, _SAMPLES)
    return quickened(start, course, bounds, last_barrier=0.002, iterations=_ITERATIONS).piecewise()


def _top_speed(vehicle: Vehicle) -> float:
    """Roughly where drag takes all of the thrust that level flight leaves [m/s]."""
    drag, force = vehicle.drag or Drag(), vehicle.mass * level_acceleration(vehicle)
    linear, quadratic = max(drag.linear), max(drag.quadratic)
    return 2 * force / (linear + math.sqrt(linear**2 + 4 * quadratic * force) + 1e-3 * force)


def _yaw_authority(vehicle: Vehicle) -> float:
    """[rad/s²]"""
    hover = vehicle.hover_fractions
    room = min(hover.min() - vehicle.motor.idle_fraction, 1 - hover.max())
    return room * np.abs(np.linalg.solve(vehicle.inertia_matrix, vehicle.allocation[1:])[2]).sum()


def _vehicle_bounds(flat: ca.SX, vehicle: Vehicle, reserve: float) -> list[ca.SX]:
    """Each rotor's command, each body rate, the thrust's direction and the yaw's acceleration.

    Drag that is alike along the body's x and y only adds to the acceleration that sets the
    attitude, so the body stays flat. What differs along z changes the thrust alone.
    """

    def rate(value: ca.SX) -> ca.SX:
        return ca.jtimes(value, ca.vec(flat[:, :-1]), ca.vec(flat[:, 1:]))

    drag, velocity = vehicle.drag or Drag(), flat[:YAW, 1]
    airspeed = ca.sqrt(ca.sumsqr(velocity) + 1e-2)
    per_speed = (ca.DM(drag.linear) + ca.DM(drag.quadratic) * airspeed) / vehicle.mass
    in_plane = (per_speed[0] + per_speed[1]) / 2
    felt, added = ca.SX(flat[:, :5]), in_plane * velocity
    for order in (2, 3, 4):
        felt[:YAW, order] += added
        added = rate(added)
    force = felt[:YAW, 2] + ca.vertcat(0, 0, GRAVITY)
    axial = vehicle.mass * (per_speed[2] - in_plane) * ca.dot(velocity, force) / ca.norm_2(force)

    body, mixer = Body.symbols(vehicle.rotor_count), ca.SX(np.linalg.pinv(vehicle.allocation))
    ideal = feedforward(body, felt, mixer=mixer)
    fractions, rates = ca.substitute(
        [ideal.thrust_fractions + mixer[:, 0] * axial, ideal.state.body_rates],
        [body.vector],
        [ca.SX(Body.values(vehicle))],
    )
    # A rotor's speed, the root of its thrust, lags its command.
    speeds = ca.sqrt(fractions)
    commands = speeds + vehicle.motor.time_constant * rate(speeds)
    least, most = np.sqrt(command_range(vehicle, reserve))
    return [
        *ca.vertsplit((2 * commands - least - most) / (most - least)),
        *ca.vertsplit(rates / ((1 - reserve) * BODY_RATES)),
        ca.fmax(GRAVITY - force[2], 0) / (GRAVITY - LEAST_LIFT),
        force[:2] / (MOST_LEAN * force[2]),
        flat[YAW, 2] / (_YAW_SHARE * _yaw_authority(vehicle)),
    ]
