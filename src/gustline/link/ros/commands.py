"""Commands to and from messages."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gustline.files.documents import require
from gustline.link.controllers import command_of
from gustline.link.ros import topics
from gustline.link.ros.bus import Message
from gustline.link.ros.geometry import read_pose, set_xyz, xyz
from gustline.vehicle import Command, Vehicle


class Format(NamedTuple):
    """One way to send a command."""

    topic: topics.Topic
    write: Callable[[Message, Command], None]


def _write_rotors(joints: Message, command: Command) -> None:
    joints.name = [f"rotor_{index}" for index in range(len(command.throttles))]
    joints.velocity = [] if command.rotor_speeds is None else command.rotor_speeds.tolist()
    joints.effort = command.throttles.tolist()


def _write_rates(stamped: Message, command: Command) -> None:
    stamped.twist.linear.z = command.collective_thrust
    set_xyz(stamped.twist.angular, command.body_rates)


def _write_attitude(stamped: Message, command: Command) -> None:
    stamped.pose.position.z = command.collective_thrust
    _set_orientation(stamped.pose.orientation, command)


def _set_orientation(turn: Message, command: Command) -> None:
    assert command.quaternion_wxyz is not None
    turn.w, turn.x, turn.y, turn.z = command.quaternion_wxyz.tolist()


def _write_attitude_target(target: Message, command: Command) -> None:
    target.type_mask = target.IGNORE_ROLL_RATE | target.IGNORE_PITCH_RATE | target.IGNORE_YAW_RATE
    _set_orientation(target.orientation, command)
    target.thrust = command.collective_throttle


def _write_rate_target(target: Message, command: Command) -> None:
    """mavros takes the rates as forward-left-up, and turns them to the autopilot's axes itself."""
    target.type_mask = target.IGNORE_ATTITUDE
    target.orientation.w = 1.0
    set_xyz(target.body_rate, command.body_rates)
    target.thrust = command.collective_throttle


ROTORS = Format(topics.ROTOR_COMMAND, _write_rotors)
RATES = Format(topics.RATE_COMMAND, _write_rates)
ATTITUDE = Format(topics.ATTITUDE_COMMAND, _write_attitude)
MAVROS = Format(topics.MAVROS_COMMAND, _write_rate_target)
MAVROS_ATTITUDE = Format(topics.MAVROS_COMMAND, _write_attitude_target)
FORMATS = {"rotors": ROTORS, "rates": RATES, "attitude": ATTITUDE}
MAVROS_FORMATS = {"rates": MAVROS, "attitude": MAVROS_ATTITUDE}


def read_rotors(joints: Message, vehicle: Vehicle, voltage: float | None) -> Command:
    """From the speeds, or where there are none from the throttles."""
    motor, count = vehicle.motor, vehicle.rotor_count
    speeds, efforts = np.array(joints.velocity, float), np.array(joints.effort, float)
    require(np.isfinite(np.r_[speeds, efforts]).all(), "a value is not finite")
    if motor.max_speed and len(speeds) == count:
        fractions = (speeds.clip(0, motor.max_speed) / motor.max_speed) ** 2
    else:
        require(len(efforts) == count, f"give a `velocity` or an `effort` for {count} rotors")
        fractions = motor.thrust_fraction(efforts.clip(0, 1), voltage)
    return command_of(vehicle, fractions, voltage)


def read_rates(stamped: Message, vehicle: Vehicle, voltage: float | None) -> Command:
    thrust, rates = stamped.twist.linear.z, xyz(stamped.twist.angular)
    require((np.abs([thrust, *rates]) < 1e9).all(), "a value is not finite")
    share = thrust / (vehicle.rotor_count * vehicle.motor.full_thrust)
    return command_of(vehicle, np.full(vehicle.rotor_count, share), voltage, rates)


def read_attitude(stamped: Message, vehicle: Vehicle, voltage: float | None) -> Command:
    thrust, attitude = stamped.pose.position.z, read_pose(stamped.pose).quaternion_wxyz
    require((np.abs([thrust, *attitude]) < 1e9).all(), "it has no finite thrust and rotation")
    share = thrust / (vehicle.rotor_count * vehicle.motor.full_thrust)
    command = command_of(vehicle, np.full(vehicle.rotor_count, share), voltage)
    command.quaternion_wxyz = attitude
    return command


READERS = {"rotors": read_rotors, "rates": read_rates, "attitude": read_attitude}
