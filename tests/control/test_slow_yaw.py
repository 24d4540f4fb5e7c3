"""An autopilot whose yaw is far slower than its roll and pitch, as on most real vehicles."""

import numpy as np
from scipy.spatial.transform import Rotation

from gustline import Controller, Setpoint, Settings, State, Vehicle

X500 = Vehicle.load("x500")
LAGS = np.array([0.06, 0.06, 0.55])  # s
ANGLE_GAIN = 4.5  # 1/s
STEP, SUBSTEPS = 0.02, 8


def headings(settings, goal, seconds):
    """A point mass that turns as ArduCopter does: it holds the integral of the commanded rates."""
    aim = Setpoint(position=(0, 0, 5), yaw=goal)
    controller = Controller(X500, aim, dt=STEP, settings=settings, actuation="rates")
    position, velocity, rates, behind = np.array([0.0, 0, 5]), *np.zeros((3, 3))
    attitude, h, seen = Rotation.identity(), STEP / SUBSTEPS, []
    for time in np.arange(0, seconds, STEP):
        quaternion = attitude.as_quat(scalar_first=True)
        command = controller.step(time, State(position, quaternion, velocity, rates))
        push = attitude.apply((0, 0, command.collective_thrust / X500.mass)) - (0, 0, 9.81)
        position, velocity = position + STEP * (velocity + STEP / 2 * push), velocity + STEP * push
        turn = np.zeros(3)
        for _ in range(SUBSTEPS):
            error = command.body_rates - rates
            behind = behind + h * error
            rates = rates + h * (error + ANGLE_GAIN * behind) / LAGS
            turn += h * rates
        attitude *= Rotation.from_rotvec(turn)
        seen.append(attitude.as_rotvec()[2])
    return np.array(seen)


def test_a_turn_settles_once_the_yaw_lag_is_stated():
    settings = Settings(rate_time_constant=LAGS[0], yaw_time_constant=LAGS[2])
    errors = headings(settings, 1.0, 14.0) - 1.0
    assert errors.max() < 0.3
    assert np.abs(errors[-200:]).max() < 0.05
