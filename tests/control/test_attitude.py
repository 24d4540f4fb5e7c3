"""Attitude and thrust as an actuation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.cases import HUMMINGBIRD, RATES
from gustline import Controller, InputError, Settings, State
from gustline.sim import Flight, Scenario, Simulation

GAINS = (9.0, 5.0, 2.0)
ASKEW = Rotation.from_euler("ZYX", (2.5, 0.2, -0.1))
START = State((0, 0, 2), ASKEW.as_quat(scalar_first=True), np.zeros(3), np.zeros(3))


def first_command(actuation):
    settings = Settings(attitude_gain=GAINS)
    controller = Controller(HUMMINGBIRD, (0, 0, 2), settings=settings, actuation=actuation)
    return controller.step(0.0, START)


def test_the_set_point_is_the_attitude_turned_by_the_rates_over_the_gains():
    command = first_command("attitude")
    roll, pitch, yaw = command.body_rates / GAINS
    wanted = ASKEW * Rotation.from_rotvec((roll, pitch, 0)) * Rotation.from_rotvec((0, 0, yaw))
    assert min(abs(roll), abs(pitch)) > 0.01
    given = Rotation.from_quat(command.quaternion_wxyz, scalar_first=True)
    assert given.approx_equal(wanted, atol=1e-6)


def test_beside_rates_it_is_the_attitude_to_expect():
    given = Rotation.from_quat(first_command("rates").quaternion_wxyz, scalar_first=True)
    assert given.approx_equal(ASKEW, atol=1e-6)


@pytest.mark.parametrize("axis", range(3))
def test_the_simulated_loop_closes_an_error_at_its_gain(axis):
    goal = ASKEW * Rotation.from_rotvec(0.1 * np.eye(3)[axis])
    command = first_command("attitude")
    command.quaternion_wxyz = -goal.as_quat(scalar_first=True)
    scenario, errors = Scenario(attitude_gain=GAINS), []
    with Simulation(HUMMINGBIRD, scenario, START, actuation="attitude") as world:
        for _ in range(300):
            world.advance(command)
            now = Rotation.from_quat(world.truth[3:7], scalar_first=True)
            errors.append((now.inv() * goal).as_rotvec()[axis])
    # Whatever the rate loop's lag, the error's integral is the turn over the gain.
    assert 0.01 * sum(errors) == pytest.approx(0.1 / GAINS[axis], rel=0.1)


def test_it_tracks_as_rates_do_and_is_recorded(tmp_path):
    flight = replace(RATES, actuation="attitude").fly(duration=10)
    flight.save(tmp_path / "flight.parquet")
    assert flight.rmse <= RATES.target
    assert Flight.load(tmp_path / "flight.parquet").setup.actuation == "attitude"


@pytest.mark.parametrize("document", [Settings, Scenario])
@pytest.mark.parametrize("gains", [(0, 6, 3), (6, 6), (6, 6, np.nan)])
def test_gains_that_no_loop_has_are_refused(document, gains):
    with pytest.raises(InputError, match="attitude_gain"):
        document(attitude_gain=gains)
