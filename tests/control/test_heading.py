"""Turning behind an autopilot, and a reported heading that is wrong."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.asking import sudden_yaw
from benchmarks.drawn_cases import behind, drawn_case
from benchmarks.monitor_cases import healthy_case
from benchmarks.rig import Rig
from gustline import Controller, Trajectory, Vehicle, sim
from gustline.control import Cost
from gustline.sim import AngleLoop, Flaw, Scenario, Signals
from gustline.vehicle.rotations import rotation_matrix

HEALTHY = {"ok", "coasting"}
UNFELT = Flaw(absent=True)


def yaws(flight):
    w, _, _, z = flight.quaternion_wxyz.T
    return np.unwrap(2 * np.arctan2(z, w))


@pytest.mark.parametrize(
    ("seed", "actuation", "angle_loop"),
    [(7026, "rates", None), (7045, "rates", AngleLoop()), (7023, "attitude", None)],
)
def test_a_heavy_vehicle_turns_a_quarter_and_stops_there(seed, actuation, angle_loop):
    """With its command charged for the thrust that it moves, each turned twice as far, or more."""
    turn = Trajectory.from_samples([0, 1, 4, 8], [(0, 0, 5)] * 4, [0, 0, np.pi / 2, np.pi / 2])
    case = replace(behind(drawn_case(seed), angle_loop), trajectory=turn, actuation=actuation)
    flight = case.fly()
    asked = [turn.evaluate(t)[3] for t in flight.time]
    assert np.abs(yaws(flight) - asked)[100:].max() < 0.1


@pytest.mark.parametrize("seed", [103068, 103502])
def test_a_yaw_loop_that_seems_quick_is_not_commanded_to_and_fro(seed):
    flight = healthy_case(seed).fly(duration=5)
    assert np.ptp(yaws(flight)) < 0.2 and set(flight.status) <= HEALTHY


def test_a_heading_that_outruns_the_rate_loop_costs_no_position():
    assert sudden_yaw(Rig("mocap", "x500"))[0].value < 0.03


def test_a_cost_turns_the_vehicle_behind_a_rate_loop():
    def facing(node):
        return Cost("facing", rotation_matrix(node.state.quaternion_wxyz)[:2, 0] - (0, 1), 3)

    vehicle, scenario = Vehicle.load("x500"), Scenario.load("mocap")
    path = Trajectory.hover((0, 0, 5), duration=6)
    options = {"actuation": "rates", "delay": scenario.link_delay}
    flight = sim.fly(vehicle, path, Controller(vehicle, path, terms=[facing], **options), scenario)
    assert yaws(flight).max() < np.pi / 2 + 0.15
    assert yaws(flight)[-1] == pytest.approx(np.pi / 2, abs=0.03)


@pytest.mark.parametrize("seed", range(8000, 8006))
def test_a_heading_that_is_30_degrees_off_from_the_start_is_found(seed):
    wrong = Flaw(bias=(0.0, 0.0, (-1) ** seed * np.pi / 6))
    case = drawn_case(seed).changed(signals=Signals(attitude=wrong, specific_force=UNFELT))
    flight = case.fly(duration=6)
    assert flight.estimate_rmse < 0.1 and set(flight.status) <= HEALTHY


@pytest.mark.parametrize(
    ("seed", "wind"), [(5416, (5.0, -5.0, 0.0)), (5491, (-5.0, 2.0, 0.0)), (5917, (3.0, 3.0, 0.0))]
)
def test_a_drag_that_is_not_learned_yet_passes_for_no_heading(seed, wind):
    case = behind(drawn_case(seed), AngleLoop())
    flight = case.changed(wind=wind, gusts=2.0, signals=Signals(specific_force=UNFELT)).fly(
        controller := case.controller(), duration=4
    )
    assert abs(controller._routine["Forecast.heading_offset"]) < 0.2
    assert set(flight.status) <= HEALTHY
