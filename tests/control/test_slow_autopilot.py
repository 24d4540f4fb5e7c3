"""An autopilot that slews the commanded rates, and yaws far more slowly than it rolls."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gustline import Controller, InputError, Setpoint, Settings, State, Vehicle

X500 = Vehicle.load("x500")
LAGS = np.array([0.08, 0.08, 0.55])  # s
SLEW = (19.0, 19.0, 4.7)  # rad/s²
ANGLE_GAIN = 4.5  # 1/s
STEP, SUBSTEPS = 0.02, 8
STATED = Settings(
    rate_time_constant=LAGS[0], yaw_time_constant=LAGS[2], max_angular_acceleration=SLEW
)


def fly(goals, seconds, gust=(0, 0, 0)):
    """A point mass that turns as ArduCopter does: it holds the integral of the slewed rates.

    `goals` are by their step, and the `gust` [m/s²] pushes from 2 s on. Returns the positions,
    rotation vectors and commanded rates.
    """
    controller = Controller(X500, goals[0], dt=STEP, settings=STATED, actuation="rates")
    position, velocity, rates, slewed, behind = np.array([0.0, 0, 5]), *np.zeros((4, 3))
    attitude, h, seen = Rotation.identity(), STEP / SUBSTEPS, []
    for step in range(round(seconds / STEP)):
        if step and step in goals:
            controller.set_reference(goals[step])
        quaternion = attitude.as_quat(scalar_first=True)
        command = controller.step(step * STEP, State(position, quaternion, velocity, rates))
        push = attitude.apply((0, 0, command.collective_thrust / X500.mass)) - (0, 0, 9.81)
        push += np.multiply(gust, step * STEP >= 2)
        position, velocity = position + STEP * (velocity + STEP / 2 * push), velocity + STEP * push
        turn, most = np.zeros(3), h * np.array(SLEW)
        for _ in range(SUBSTEPS):
            slewed = slewed + np.clip(command.body_rates - slewed, -most, most)
            behind = behind + h * (slewed - rates)
            rates = rates + h * (slewed - rates + ANGLE_GAIN * behind) / LAGS
            turn += h * rates
        attitude *= Rotation.from_rotvec(turn)
        seen.append((position, attitude.as_rotvec(), command.body_rates))
    return np.moveaxis(seen, 1, 0)


def test_a_turn_settles():
    _, attitudes, _ = fly({0: Setpoint(position=(0, 0, 5), yaw=1.0)}, 14.0)
    errors = attitudes[:, 2] - 1.0
    assert errors.max() < 0.3
    assert np.abs(errors[-200:]).max() < 0.05


def test_a_sudden_gust_is_answered_short_of_the_slew():
    positions, _, commands = fly({0: (0, 0, 5)}, 8.0, gust=(3, 0, 0))
    assert np.abs(positions - (0, 0, 5)).max() < 0.5
    assert np.abs(np.diff(commands[:, 1])).max() < 0.95 * STEP * SLEW[1]
    assert np.abs(commands[-100:]).max() < 0.1


def test_it_brakes_out_of_a_hard_turn_within_the_slew():
    goals = {0: (30, 0, 5), 100: (10, 30, 5), 140: Setpoint(velocity=(0, 0, 0))}
    positions, attitudes, commands = fly(goals, 8.0)
    assert np.ptp(positions[-50:], axis=0).max() < 0.02
    assert np.abs(positions[:, 2] - 5).max() < 0.2
    assert np.linalg.norm(attitudes[:, :2], axis=1).max() < 1.0
    assert (np.abs(np.diff(commands, axis=0)) <= 1.001 * STEP * np.array(SLEW)).all()


@pytest.mark.parametrize("slew", [(19, 19), (19, 0, 4.7), (19, 19, np.nan)])
def test_a_wrong_slew_is_refused(slew):
    with pytest.raises(InputError, match="max_angular_acceleration"):
        Settings(max_angular_acceleration=slew)
