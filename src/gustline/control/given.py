"""The vehicle and the limits as plain numbers, which may change in flight. `SetUp` reads them."""

import math
from types import SimpleNamespace
from typing import Any

import casadi as ca

from gustline.control.settings import Limits
from gustline.jit import Record, field
from gustline.vehicle import Vehicle


class GivenVehicle(Record):
    """A `Vehicle` with its `Motor`. The `Controller` writes it."""

    mass = field("kg")
    inertia = field("kg m²", 3, 3)
    rotor_positions = field("m", "rotors", 3)
    rotor_spins = field("1 for cw, -1 for ccw", "rotors")
    max_thrust = field("N")
    torque_per_thrust = field("m")
    max_speed = field("rad/s")  # 0 if it is not known
    idle_speed = field("rad/s")
    rotor_inertia = field("kg m²")
    time_constant = field("s")
    delay = field("s")
    thrust_curve = field("see Motor.thrust_curve", 3)
    voltage = field("V")  # 0 if the curve ignores the battery


class Avionics(Record):
    """What lies between the controller and the motors. The `Controller` writes it."""

    delay = field("s")
    rate_lag = field("s")  # in roll and pitch
    yaw_lag = field("s")
    most_rates = field("rad/s", 3)  # that its rate loop is asked for


class GivenLimits(Record):
    """The `Limits` that were asked for. One that is not set is infinite, and the box very large."""

    speed = field("m/s")
    tilt = field("rad")
    body_rate = field("rad/s")
    box_min = field("m", 3)
    box_max = field("m", 3)


class Bounds(Record):
    """Those that bind now, which are looser while the reference gives way. `Navigator`'s."""

    speed = field("m/s")
    tilt = field("rad")
    body_rate = field("rad/s")
    box_min = field("m", 3)
    box_max = field("m", 3)


class Ability(Record):
    """What follows from the vehicle alone. `SetUp` writes it."""

    most_thrust = field("m/s²")  # with no torque
    usable_thrust = field("m/s²")  # of which a path may take this much
    authority = field("rad/s²", 3)  # the angular acceleration that hover leaves room for
    speed_scale = field("m/s")


def vehicle_values(vehicle: Vehicle) -> dict[str, Any]:
    """The fields of `GivenVehicle`."""
    motor = vehicle.motor
    return {
        "mass": vehicle.mass,
        "inertia": vehicle.inertia_matrix,
        "rotor_positions": [rotor.position for rotor in vehicle.rotors],
        "rotor_spins": vehicle.levers[3],
        "max_thrust": motor.full_thrust,
        "torque_per_thrust": motor.yaw_arm,
        "max_speed": motor.max_speed or 0.0,
        "idle_speed": motor.idle_speed,
        "rotor_inertia": motor.rotor_inertia,
        "time_constant": motor.time_constant,
        "delay": motor.delay,
        "thrust_curve": motor.curve,
        "voltage": motor.voltage or 0.0,
    }


def limit_values(limits: Limits | None) -> dict[str, Any]:
    """The fields of `GivenLimits` and `Bounds`."""
    limits = limits or Limits()
    scalars = {name: getattr(limits, name) or math.inf for name in ("speed", "tilt", "body_rate")}
    return scalars | dict(zip(("box_min", "box_max"), limits.box, strict=True))


def write(record: Record, values: dict[str, Any]) -> None:
    """Into a record of a `Routine`."""
    for name, value in values.items():
        if isinstance(getattr(record, name), float):
            setattr(record, name, value)
        else:
            getattr(record, name)[:] = value


def as_symbols(values: dict[str, Any]) -> Any:
    """Numbers in the place of a record's `symbols`, to evaluate the same equations in Python."""
    return SimpleNamespace(**{name: ca.DM(value) for name, value in values.items()})
