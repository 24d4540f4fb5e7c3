"""Obstacles in a scenario file, a recording and a report."""

import json

import numpy as np
import pytest

from gustline import Controller, InputError, Obstacle, State, Trajectory, Vehicle
from gustline.report.flight import flight_page
from gustline.sim import Flight, Scenario, Simulation, fly

VEHICLE = Vehicle.load("hummingbird")
FILE = """
obstacle_noise = 0.05
obstacle_delay = 0.05

[[obstacles]]
center = [4, 0]
radius = 1.2

[[obstacles]]
center = [7, -4, 2]
radius = 0.4
velocity = [0, 1, 0]
"""
PATH = Trajectory.through([(0, 0, 2), (10, 0, 2)], speed=4)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "field.toml").write_text(FILE)
    PATH.save("path.csv")


def test_a_flight_among_obstacles_is_recorded_scored_and_drawn(gustline, files):
    options = "--scenario", "field.toml", "--duration", PATH.duration + 3, "--out", "out", "--json"
    code, output, _ = gustline("fly", "path.csv", *options)
    summary, flight = json.loads(output), Flight.load("out/flight.parquet")
    assert code == 0 and summary["max_error"] > 1.2, "a detour is no straying"
    assert flight.setup.scenario.obstacles == Scenario.load("field.toml").obstacles
    pillar = np.hypot(*(flight.true_position[:, :2] - (4, 0)).T) - 1.2
    ball = np.linalg.norm(
        flight.true_position - (7, -4, 2) - np.outer(flight.time, (0, 1, 0)), axis=1
    )
    assert summary["clearance"] == pytest.approx(min(pillar.min(), ball.min() - 0.4))
    page = flight_page(flight)
    assert page.tone == "good" and "clear of the obstacles" in page.verdict
    for plot in page.sections[1].blocks[:2]:
        assert "obstacles" in [trace.get("name") for trace in plot.traces]


def test_a_controller_that_knows_no_obstacles_crashes_into_one(gustline, files):
    options = "--scenario", "field.toml", "--controller", "geometric", "--out", "out"
    code, output, _ = gustline("fly", "path.csv", *options)
    assert code == 1 and "it touched obstacle 0" in output


def test_reports_are_as_noisy_and_late_as_stated(files):
    Scenario.load("field.toml").save("copy.toml")
    world = Simulation(VEHICLE, Scenario.load("copy.toml"), State.at_rest((0, 0, 2)))
    centers = np.array([world.sense_obstacles()[1].center for _ in range(1000)])
    assert centers.mean(axis=0) == pytest.approx((7, -4.05, 2), abs=0.006)
    assert centers.std(axis=0) == pytest.approx(0.05, rel=0.1)


def test_what_cannot_be_flown_is_refused(files):
    with pytest.raises(InputError, match="starts inside obstacle 0"):
        Simulation(VEHICLE, Scenario.load("field.toml"), State.at_rest((4, 0, 2)))
    with pytest.raises(InputError, match="max_obstacles"):
        fly(VEHICLE, PATH, Controller(VEHICLE, PATH), Scenario.load("field.toml"))
    with pytest.raises(InputError, match="limit of 100"):
        Scenario(obstacles=[Obstacle((4, 0), 1)] * 101)
    with pytest.raises(InputError, match="list of Obstacle"):
        Scenario(obstacles=[{"center": (4, 0), "radius": 1}])
