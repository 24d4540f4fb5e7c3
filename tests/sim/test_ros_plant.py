"""The link, as the plant's ROS node shows it."""

from functools import partial

import pytest
from link.ros.loopback import Loopback
from sim.pilots import command

from benchmarks.cases import HUMMINGBIRD
from gustline import InputError, State
from gustline.link.clock import SECOND
from gustline.link.ros import topics
from gustline.link.ros.options import Options
from gustline.link.ros.plant import PlantNode
from gustline.sim import Link, Scenario, Simulation


def node(scenario):
    bus = Loopback(True)
    start = partial(Simulation, HUMMINGBIRD, scenario, State.at_rest((0, 0, 2)))
    return bus, PlantNode(bus, start, HUMMINGBIRD, Options(vehicle="hummingbird"))


def test_states_arrive_late_with_their_own_stamps_and_the_delay_counts_once():
    link = Link(state_delay=0.025, command_delay=0.012, jitter=0, loss=0)
    bus, plant = node(Scenario(link=link, lag_factors=(0, 0)))
    for _ in range(3):
        plant.tick()
    answered = bus.nanoseconds(bus.sent["odometry"][-1].header.stamp)
    plant._command = command(HUMMINGBIRD, 0.0)
    for _ in range(10):
        plant.tick()
    odometry, clock = bus.sent["odometry"][-1], bus.sent[topics.CLOCK.name][-1].clock
    stamp = bus.nanoseconds(odometry.header.stamp)
    assert bus.nanoseconds(clock) - stamp == SECOND // 50
    fallen = (stamp - answered) / SECOND - 0.037
    assert odometry.twist.twist.linear.z == pytest.approx(-9.81 * fallen, abs=0.005)


def test_odometry_without_a_velocity_is_refused():
    with pytest.raises(InputError, match=r"signals\.velocity\.absent"):
        node(Scenario.load("mocap-pose"))
