"""Obstacles over the bus."""

import math

import pytest
from link.ros.loopback import new
from link.ros.test_node import Pair, setpoint

from gustline import Obstacle, Trajectory
from gustline.link.clock import SECOND
from gustline.link.ros.geometry import set_xyz
from gustline.sim import Scenario

TOPIC = "gustline/obstacles"


def cloud(points, frame="", **channels):
    message = new("sensor_msgs/PointCloud")
    message.header.frame_id = frame
    for position in points:
        message.points.append(point := new("geometry_msgs/Point32"))
        set_xyz(point, position)
    for name, values in channels.items():
        message.channels.append(channel := new("sensor_msgs/ChannelFloat32"))
        channel.name, channel.values = name, values
    return message


def test_the_plants_obstacles_are_flown_around():
    path = Trajectory.through([(0, 0, 2), (8, 0, 2)], speed=4)
    obstacles = [Obstacle((3, 0), 0.5), Obstacle((12, 0, 2), 0.4, (-2, 0, 0))]
    pair = Pair(path, Scenario(obstacles=obstacles), enable=True, max_obstacles=10)
    world = pair.plant.simulation
    pair.fly(path.duration + 3)
    assert not world.crash and pair.position == pytest.approx((8, 0, 2), abs=0.05)


def test_a_list_that_comes_before_odometry_is_kept_and_bad_ones_do_not_replace_it(caplog):
    pair = Pair(enable=True, max_obstacles=10)
    pair.send(TOPIC, cloud([(2, 0, 50)], radius=[1], cylinder=[1]))
    pair.fly(0.1)
    for words, message in {
        "no channel `radius`": cloud([(9, 9, 9)]),
        "2 values for 1": cloud([(9, 9, 9)], radius=[1], vx=[1, 2]),
        "`center`": cloud([(9, math.nan, 9)], radius=[1]),
        "--max-obstacles": cloud([(9, 9, 9)] * 11, radius=[1] * 11),
        "its frame": cloud([], "camera"),
    }.items():
        pair.node._complaints.__init__()
        pair.send(TOPIC, message)
        assert words in caplog.text
    pair.send("gustline/setpoint", setpoint((1.9, 0, 2)))
    pair.fly(3)
    assert 1.1 < math.dist(pair.position, (2, 0, 2)) < 1.4
    pair.send(TOPIC, cloud([]))
    pair.fly(5)
    assert pair.position == pytest.approx((1.9, 0, 2), abs=0.02)


def test_the_stamp_says_how_far_an_obstacle_has_come():
    pair = Pair(enable=True, max_obstacles=10)
    pair.fly(0.1)
    message = cloud([(-12, 0, 2)], radius=[0.5], vx=[2])
    message.header.stamp = pair.bus.stamp(pair.bus.time - 4 * SECOND)
    pair.send(TOPIC, message)
    pair.fly(2)
    assert math.dist(pair.position, (0, 0, 2)) > 0.6
