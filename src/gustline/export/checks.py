"""Recorded tests of the values that C is given. In Python, their classes refuse the same."""

import math
from enum import IntEnum
from functools import reduce
from typing import Any

import casadi as ca

from gustline import jit
from gustline.control.given import GivenLimits, GivenVehicle
from gustline.control.model.airframe import Airframe
from gustline.control.model.symbols import clip
from gustline.control.mpc.terms import Tuning
from gustline.control.reference.obstacles import ROW, Zone
from gustline.control.set_up import reserved
from gustline.control.settings import FAR, Weights
from gustline.vehicle import obstacle


class Result(IntEnum):
    ACCEPTED = 0
    BAD_VALUE = 1
    BAD_ROTORS = 2
    BAD_INERTIA = 3
    CANNOT_HOVER = 4
    NO_ROOM = 5


class Check(jit.Record):
    result = jit.field("a Result")
    obstacle = jit.field("see Zone", ROW)  # to be checked


def record_checks(program: jit.Program, motor_lag: bool) -> None:
    """Each procedure judges a record as it stands, and writes `Check.result`."""
    check = program.record(Check)

    def judge(*demands: tuple[Result, ca.SX]) -> None:
        result = ca.SX(0)
        for refusal, is_met in reversed(demands):
            result = ca.if_else(is_met, result, int(refusal))
        check.update(result=result)

    @program.procedure
    def check_weights() -> None:
        given = reserved(program, Tuning).symbols
        weights = ca.vertcat(*(getattr(given, name) for name in Weights.__struct_fields__))
        restraint = given.input + given.input_rate * motor_lag
        judge((Result.BAD_VALUE, _all(_within(weights, 0), given.position > 0, restraint > 0)))

    @program.procedure
    def check_limits() -> None:
        limits = reserved(program, GivenLimits)
        given = limits.symbols
        low, high = clip(given.box_min, -FAR, FAR), clip(given.box_max, -FAR, FAR)
        upright = ca.logic_or(given.tilt <= math.pi / 2, given.tilt == math.inf)
        positive = ca.vertcat(given.speed, given.tilt, given.body_rate) > 0
        judge(
            (Result.BAD_VALUE, _all(positive, upright, given.box_min < given.box_max, low < high))
        )
        limits.update(box_min=low, box_max=high)

    @program.procedure
    def check_vehicle() -> None:
        given = reserved(program, GivenVehicle).symbols
        airframe = Airframe(given)
        hover, count = airframe.hover_fractions, given.rotor_spins.numel()
        spread = ca.det(airframe.gram / count) > 1e-6
        judge(
            (Result.BAD_VALUE, _all(_within(given.mass, 1e-4, 1e5), _is_motor(given))),
            (
                Result.BAD_ROTORS,
                _all(
                    _within(given.rotor_positions, -10, 10), ca.fabs(given.rotor_spins) == 1, spread
                ),
            ),
            (Result.CANNOT_HOVER, _all(hover < 1, hover > ca.fmax(airframe.idle, 0.005))),
            (Result.BAD_INERTIA, _is_inertia(given.inertia / (given.mass * airframe.arm**2))),
        )

    @program.procedure
    def check_obstacle() -> None:
        zone = Zone.of(check.symbols.obstacle)
        near = ca.norm_2(zone.center) <= obstacle.FARTHEST
        slow = ca.norm_2(zone.velocity) <= obstacle.FASTEST
        sized = zone.radius > 0, zone.radius <= obstacle.LARGEST
        judge((Result.BAD_VALUE, _all(near, slow, *sized)))


def _all(*truths: Any) -> ca.SX:
    return reduce(ca.logic_and, ca.vertsplit(ca.veccat(*truths)))


def _within(values: ca.SX, least: float, most: float = 1e30) -> ca.SX:
    """False for NaN, as every comparison here is."""
    return _all(values >= least, values <= most)


def _is_motor(motor: GivenVehicle) -> ca.SX:
    c0, c1, c2 = ca.vertsplit(motor.thrust_curve)
    optional = motor.max_speed, motor.idle_speed, motor.rotor_inertia, motor.voltage
    return _all(
        _within(motor.max_thrust, 1e-6, 1e9),
        _within(motor.torque_per_thrust, 1e-6, 10),
        _within(ca.vertcat(motor.time_constant, motor.delay), 0, 0.5),
        motor.time_constant > 0,
        _within(ca.vertcat(*optional), 0),
        ca.logic_or(
            motor.idle_speed < motor.max_speed, motor.idle_speed + motor.rotor_inertia == 0
        ),
        _within(motor.thrust_curve, -1e30),
        c1 + 2 * c2 > 0,
        c0 + c1 + c2 > ca.fmax(c0, 0),
    )


def _is_inertia(inertia: ca.SX) -> ca.SX:
    """In units of mass × arm². A principal moment is below b if b I − inertia is positive."""
    trace, unit = ca.trace(inertia), ca.SX.eye(3)
    return _all(
        ca.fabs(inertia - inertia.T) <= 1e-5 * trace,
        _is_positive(inertia),
        _is_positive(ca.fmin(1.1 / 2.1 * trace, 5**2) * unit - inertia),
        ca.logic_not(_is_positive(0.01**2 * unit - inertia)),
    )


def _is_positive(matrix: ca.SX) -> ca.SX:
    return _all(*(ca.det(matrix[:size, :size]) > 0 for size in (1, 2, 3)))
