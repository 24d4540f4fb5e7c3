"""Sensors off the centre of mass, against SciPy's rotations and finite differences."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from benchmarks.cases import HUMMINGBIRD
from gustline import Command, InputError, State
from gustline.sim import Imu, Scenario, Simulation

DT = 0.002
UNEVEN = Command(thrust_fractions=HUMMINGBIRD.hover_fractions * (1.05, 0.95, 0.97, 1.05))


def tumble(scenario):
    """The plant's states, and what the sensors read."""
    start, truths, readings = State.at_rest((0, 0, 5), yaw=1.0), [], []
    with Simulation(HUMMINGBIRD, scenario, start, dt=DT) as world:
        for _ in range(250):
            truths.append(world.truth.copy())
            readings.append(world.sense())
            world.advance(UNEVEN)
    truths = np.array(truths)
    return truths, Rotation.from_quat(truths[:, 3:7], scalar_first=True), readings


def test_the_tracked_point_turns_with_the_body(samples):
    scenario = replace(Scenario.load(samples / "scenario-2-places.toml"), imu=None)
    truths, attitudes, readings = tumble(scenario)
    offsets = attitudes.apply(np.multiply((0.1, 0, 0.3), HUMMINGBIRD.arm))
    positions = np.array([reading.position for reading in readings])
    assert np.linalg.norm(offsets[-1] - offsets[0]) > 0.02
    np.testing.assert_allclose(positions, truths[:, :3] + offsets - offsets[0], atol=1e-9)
    velocities = np.array([reading.velocity for reading in readings])
    np.testing.assert_allclose(
        velocities[1:-1], np.gradient(positions, DT, axis=0)[1:-1], atol=1e-3
    )


def test_the_accelerometer_feels_its_own_place(samples):
    imu = Scenario.load(samples / "scenario-2-places.toml").imu
    imu = replace(imu, mounting=0.0, accel_cutoff=200.0)
    _, attitudes, there = tumble(Scenario(imu=imu))
    *_, centered = tumble(Scenario(imu=replace(imu, position=(0, 0, 0))))
    offsets = attitudes.apply(np.multiply((0.2, -0.1, 0), HUMMINGBIRD.arm))
    expected = attitudes[1:-1].inv().apply(np.diff(offsets, 2, axis=0) / DT**2)
    felt = [a.specific_force - b.specific_force for a, b in zip(there, centered, strict=True)]
    assert np.abs(expected).max() > 0.15
    np.testing.assert_allclose(felt[51:-1], expected[50:], atol=0.01)


@pytest.mark.parametrize("place", [(0, 0), (0, 0, 3), (0, 0, float("nan"))])
def test_a_place_that_is_not_on_the_vehicle_is_refused(place):
    with pytest.raises(InputError, match="tracked_point"):
        Scenario(tracked_point=place)
    with pytest.raises(InputError, match="position"):
        Imu(position=place)
