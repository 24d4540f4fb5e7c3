"""Conversions, against values worked out on paper and against SciPy. None is a round trip."""

import math
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from link.ros.loopback import new
from scipy.spatial.transform import Rotation

from gustline import State, Vehicle
from gustline.files import InputError
from gustline.link.ros import commands
from gustline.link.ros.geometry import heading, read_odometry, write_odometry
from gustline.link.timeline import Step, Timeline
from gustline.vehicle import Command, Motor, Status

HALF = math.sqrt(0.5)
# The quaternion as ROS orders it (xyzw), a velocity along the body's axes, the same in the world.
ATTITUDES = {
    "facing north, flying forward and to its left": ((0, 0, HALF, HALF), (2, 1, 0), (-1, 2, 0)),
    "nose straight down": ((0, HALF, 0, HALF), (2, 0, 1), (1, 0, -2)),
    "rolled onto its right side": ((HALF, 0, 0, HALF), (0, 2, 1), (0, -1, 2)),
    "x to y, y to z and z to x": ((0.5, 0.5, 0.5, 0.5), (1, 2, 3), (3, 1, 2)),
}
HUMMINGBIRD = Vehicle.load("hummingbird")
COMMAND = Command(
    thrust_fractions=np.full(4, 0.25),
    rotor_speeds=np.array([410.0, 420.0, 430.0, 440.0]),
    throttles=np.array([0.1, 0.2, 0.3, 0.4]),
    collective_thrust=7.0,
    collective_throttle=0.55,
    body_rates=np.array([1.0, -2.0, 3.0]),
    status=Status.OK,
    quaternion_wxyz=np.array([0.8, 0.0, 0.36, 0.48]),
)


def fields(part, names="xyz"):
    return [getattr(part, name) for name in names]


def quaternion(xyzw):
    return SimpleNamespace(**dict(zip("xyzw", xyzw, strict=True)))


def odometry(xyzw, linear):
    message = new("nav_msgs/Odometry")
    pose, twist = message.pose.pose, message.twist.twist
    pose.position.x, pose.position.y, pose.position.z = 4, 5, 6
    pose.orientation = quaternion(xyzw)
    twist.linear.x, twist.linear.y, twist.linear.z = linear
    twist.angular.x, twist.angular.y, twist.angular.z = 0.1, 0.2, 0.3
    return message


@pytest.mark.parametrize(("xyzw", "body", "world"), ATTITUDES.values(), ids=ATTITUDES)
def test_reading_turns_the_linear_twist_into_the_world_frame(xyzw, body, world):
    state = read_odometry(odometry(xyzw, body))
    assert state.velocity == pytest.approx(world)
    assert state.quaternion_wxyz == pytest.approx((xyzw[3], *xyzw[:3]))
    assert state.position.tolist() == [4, 5, 6] and state.body_rates.tolist() == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(("xyzw", "body", "world"), ATTITUDES.values(), ids=ATTITUDES)
def test_writing_turns_the_velocity_into_the_child_frame(xyzw, body, world):
    message = new("nav_msgs/Odometry")
    write_odometry(message, State((4, 5, 6), (xyzw[3], *xyzw[:3]), world, (0.1, 0.2, 0.3)))
    pose, twist = message.pose.pose, message.twist.twist
    assert fields(twist.linear) == pytest.approx(body)
    assert fields(pose.orientation, "xyzw") == pytest.approx(xyzw)
    assert fields(pose.position) == [4, 5, 6] and fields(twist.angular) == [0.1, 0.2, 0.3]


def test_any_attitude_of_any_length_agrees_with_scipy():
    for *xyzw, a, b, c in np.random.default_rng(0).normal(size=(50, 7)).tolist():
        rotation = Rotation.from_quat(xyzw)
        velocity = read_odometry(odometry(xyzw, (a, b, c))).velocity
        assert velocity == pytest.approx(rotation.apply((a, b, c)))
        assert heading(quaternion(xyzw)) == pytest.approx(rotation.as_euler("ZYX")[0])


def test_an_unset_orientation_has_no_heading_and_gives_no_state():
    assert heading(quaternion((0, 0, 0, 0))) is None
    assert np.isnan(read_odometry(odometry((0, 0, 0, 0), (1, 0, 0))).velocity).all()


def test_commands_land_in_their_documented_fields():
    joints, stamped = new("sensor_msgs/JointState"), new("geometry_msgs/TwistStamped")
    commands.ROTORS.write(joints, COMMAND)
    commands.RATES.write(stamped, COMMAND)
    assert joints.name == ["rotor_0", "rotor_1", "rotor_2", "rotor_3"]
    assert joints.velocity == [410, 420, 430, 440] and joints.effort == [0.1, 0.2, 0.3, 0.4]
    assert fields(stamped.twist.linear) == [0, 0, 7] and fields(stamped.twist.angular) == [1, -2, 3]


def test_an_attitude_target_has_unturned_rates_and_a_throttle():
    target = SimpleNamespace(
        IGNORE_ATTITUDE=128, orientation=quaternion((0, 0, 0, 0)), body_rate=SimpleNamespace()
    )
    commands.MAVROS.write(target, COMMAND)
    assert (target.type_mask, target.thrust, fields(target.body_rate)) == (128, 0.55, [1, -2, 3])


def test_an_attitude_goes_out_in_the_order_of_ros():
    stamped = new("geometry_msgs/PoseStamped")
    masks = {"IGNORE_ROLL_RATE": 1, "IGNORE_PITCH_RATE": 2, "IGNORE_YAW_RATE": 4}
    target = SimpleNamespace(**masks, orientation=SimpleNamespace())
    commands.ATTITUDE.write(stamped, COMMAND)
    commands.MAVROS_ATTITUDE.write(target, COMMAND)
    for orientation in (stamped.pose.orientation, target.orientation):
        assert fields(orientation, "xyzw") == [0, 0.36, 0.48, 0.8]
    assert (stamped.pose.position.z, target.type_mask, target.thrust) == (7, 7, 0.55)


def test_the_plant_reads_speeds_or_else_throttles():
    joints = new("sensor_msgs/JointState")
    joints.velocity = [419.0, 838.0, 2000.0, -5.0]
    command = commands.read_rotors(joints, HUMMINGBIRD, None)
    assert command.thrust_fractions == pytest.approx((0.25, 1, 1, 0))

    motor = Motor(
        max_thrust=5, torque_per_thrust=0.01, time_constant=0.03, thrust_curve=(0, 1, 0), voltage=16
    )
    joints.velocity, joints.effort = [], [0.4] * 4
    command = commands.read_rotors(joints, msgspec.structs.replace(HUMMINGBIRD, motor=motor), 12.0)
    assert command.collective_thrust == pytest.approx(4 * 5 * 0.4 * 12 / 16)
    assert command.throttles == pytest.approx(0.4) and command.rotor_speeds is None

    for joints.effort in ([0.4] * 3, [math.nan] * 4):
        with pytest.raises(InputError):
            commands.read_rotors(joints, HUMMINGBIRD, None)


def test_the_timeline_rises_whatever_the_stamps_do():
    milliseconds = [
        *((9000, Step.NEXT), (9010, Step.NEXT)),
        *((9010, Step.DROPPED), (8990, Step.DROPPED), (9000, Step.DROPPED)),
        *((77_000, Step.DROPPED), (9020, Step.NEXT)),
        *((20_000, Step.DROPPED), (20_010, Step.JUMPED)),
        *((1000, Step.DROPPED), (1010, Step.REWOUND), (1020, Step.NEXT)),
    ]
    timeline, times = Timeline(), []
    for stamp, expected in milliseconds:
        assert timeline.place(stamp * 1_000_000) is expected
        times += [] if expected is Step.DROPPED else [timeline.time / 1e6]
    assert times[:3] == [0, 10, 20] and (np.diff(times) > 0).all() and times[-1] - times[-2] == 10
