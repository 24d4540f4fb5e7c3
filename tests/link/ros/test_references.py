"""Stamped references, stopping, take-off and landing, over a bus in memory."""

import math
from threading import Event

import numpy as np
import pytest
from link.ros.loopback import new
from link.ros.test_node import CIRCLE, Pair, setpoint, trajectory

from gustline import Limits
from gustline.link.clock import SECOND
from gustline.link.ros.bus import Encoded
from gustline.link.ros.geometry import set_xyz
from gustline.sim import Deck, Noise, Scenario

LATE = 0.05  # s


def now(pair):
    """The last odometry's stamp [s]."""
    return pair.node.supervisor.stamp / SECOND


def stamped(pair, message, seconds):
    message.header.stamp = pair.bus.stamp(round(seconds * SECOND))
    return message


def twist(linear, yaw_rate=0.0):
    message = new("geometry_msgs/Twist")
    set_xyz(message.linear, linear)
    message.angular.z = yaw_rate
    return message


def velocity(linear, yaw_rate=0.0):
    message = new("geometry_msgs/TwistStamped")
    message.twist = twist(linear, yaw_rate)
    return message


def holding(kind, data):
    message = new(f"std_msgs/{kind}")
    message.data = data
    return message


def circle_point(t):
    message = trajectory([0], [CIRCLE.evaluate(t)[:3]])
    (point,) = message.points
    point.velocities, point.accelerations = ([twist(CIRCLE.evaluate(t, d)[:3])] for d in (1, 2))
    return message


def circle_plan(t):
    times = np.linspace(0.02, 1, 50)
    return trajectory(times, CIRCLE.evaluate(t + times)[:, :3])


def flying(**options):
    pair = Pair(enable=True, **options)
    pair.fly(0.2)
    return pair


def steer(pair, seconds, *motion):
    for _ in range(round(10 * seconds)):
        pair.send("gustline/velocity", stamped(pair, velocity(*motion), now(pair)))
        pair.fly(0.1)


@pytest.mark.parametrize("message", [circle_point, circle_plan])
def test_late_set_points_and_plans_are_flown_by_their_stamps(message):
    pair = flying()
    began = now(pair)
    for step in range(30):
        pair.fly(LATE)
        pair.send("gustline/trajectory", stamped(pair, message(step / 10), began + step / 10))
        pair.fly(0.1 - LATE)
    # Flown from their arrival, they would leave it 75 mm behind.
    assert math.dist(pair.position, CIRCLE.evaluate(now(pair) - began)[:3]) < 0.015


def test_a_trajectory_waits_for_its_stamp_but_is_not_joined_halfway_on_taking_charge():
    times = np.linspace(0, 5, 251)
    path = trajectory(times, CIRCLE.evaluate(times)[:, :3])
    for enabled, lead, flown in ((True, 1, 1.5), (False, 1, 1.5), (False, -1, 2.49)):
        pair = Pair(enable=enabled)
        pair.fly(0.2)
        pair.send("gustline/trajectory", stamped(pair, path, now(pair) + lead))
        pair.bus.send("gustline/enable", True)
        pair.fly(2.5)
        assert pair.position == pytest.approx(CIRCLE.evaluate(flown)[:3], abs=0.008)


def test_a_velocity_is_flown_in_the_world_frame_until_its_stream_ends():
    pair = flying()
    steer(pair, 2, (1, -0.5, 0), 1.0)
    truth = pair.plant.simulation.truth
    assert truth[7:10] == pytest.approx((1, -0.5, 0), abs=0.05)
    assert truth[12] == pytest.approx(1, abs=0.1)
    pair.fly(2)
    assert truth[7:13] == pytest.approx(np.zeros(6), abs=0.05)


def test_a_velocity_from_before_it_took_charge_is_not_flown():
    pair = Pair()
    pair.fly(0.1)
    steer(pair, 0.2, (3, 0, 0))
    pair.bus.send("gustline/enable", True)
    pair.fly(1)
    assert pair.position == pytest.approx((0, 0, 2), abs=0.005)


def test_stop_does_not_wait_for_a_trajectory_that_is_being_read():
    pair, read = flying(trajectory=CIRCLE), Event()
    pair.fly(2)
    here = pair.position
    pair.bus.send("gustline/trajectory", Encoded(10, lambda: read.wait(30) and circle_plan(0)))
    pair.bus.send("gustline/stop", new("std_msgs/Empty"))
    pair.fly(0.1)
    read.set()
    pair.fly(1.5)
    assert math.dist(pair.position, here) < 0.6
    assert pair.plant.simulation.truth[7:10] == pytest.approx((0, 0, 0), abs=0.02)


def test_it_takes_off_once_and_lands_on_a_moving_deck():
    pair = Pair(scenario=Scenario(deck=Deck(velocity=(0.5, 0))), height=0)
    landing = new("geometry_msgs/Vector3")
    landing.x = 0.5
    pair.send("gustline/land", landing)
    pair.bus.send("gustline/enable", True)
    pair.fly(1.5)
    assert pair.value("status") == "contact"
    above = pair.position + np.array([0, 0, 0.7])
    pair.send("gustline/take_off", holding("Float64", 0.7))
    pair.fly(3)
    assert pair.position == pytest.approx(above, abs=0.03)
    pair.bus.send("gustline/enable", False)
    pair.fly(0.02)
    pair.bus.send("gustline/enable", True)
    pair.fly(1)
    assert pair.position[2] == pytest.approx(0.7, abs=0.05)

    pair.send("gustline/land", landing)
    pair.fly(1.5)
    assert pair.plant.simulation.truth[7] == pytest.approx(0.5, abs=0.05)
    pair.fly(3.5)
    assert pair.value("status") == "contact" and abs(pair.position[2]) < 0.005
    assert max(pair.bus.sent["gustline/rotor_command"][-1].effort) < 0.15


def test_limits_and_weights_change_in_flight():
    pair = flying()
    pair.send("gustline/tuning", holding("String", "limits = {speed = 1}\nweights = {yaw = 2}"))
    pair.send("gustline/setpoint", setpoint((10, 0, 2)))
    pair.fly(2)
    assert 0.85 < pair.plant.simulation.truth[7] < 1.02
    for words, text in {"sped": "limits = {sped = 3}", "`speed`": "limits.speed = -1"}.items():
        pair.send("gustline/tuning", holding("String", f"weights = {{yaw = 5}}\n{text}"))
        assert words in pair.status.message
    settings = pair.node.supervisor.controller.settings
    assert (settings.limits, settings.weights.yaw) == (Limits(speed=1), 2)


def test_bad_requests_are_named_and_only_a_pose_survives_a_wrong_clock():
    pair = flying()
    two = circle_point(1)
    two.points[0].velocities *= 2
    for words, (topic, message) in {
        "s before the odometry's": ("trajectory", stamped(pair, circle_plan(0), 5)),
        "s after the odometry's": ("velocity", stamped(pair, velocity((1, 0, 0)), 2e9)),
        "a velocity is not finite": ("velocity", velocity((math.nan, 0, 0))),
        "yaw_rate": ("velocity", velocity((0, 0, 0), math.inf)),
        "2 velocities": ("trajectory", two),
        "the height is -1": ("take_off", holding("Float64", -1.0)),
    }.items():
        pair.send(f"gustline/{topic}", message)
        pair.fly(0.1)
        assert words in pair.status.message
    assert pair.value("references") == "0"
    pair.send("gustline/setpoint", stamped(pair, setpoint((0, 1, 2)), 5))
    pair.fly(2)
    assert pair.position == pytest.approx((0, 1, 2), abs=0.02)


def test_a_pose_alone_is_flown_on():
    pair = Pair(CIRCLE, Scenario(noise=Noise()), enable=True)

    def strip(odometry):
        pose = new("geometry_msgs/PoseStamped")
        pose.header, pose.pose = odometry.header, odometry.pose.pose
        pair.bus.send("gustline/pose", pose)

    pair.bus.callbacks["odometry"] = [strip]
    pair.fly(3)
    assert pair.value("mode") == "flying"
    assert pair.position == pytest.approx(CIRCLE.evaluate(2.99)[:3], abs=0.02)
    assert len(pair.node.supervisor.flight().time) == 300
