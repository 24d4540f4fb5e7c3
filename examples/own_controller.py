"""A controller of your own, beside the MPC and the baselines, on GPS and in gusts.

python own_controller.py                        # on this machine's cores
python own_controller.py tcp://127.0.0.1:8786   # on the cluster of this Dask scheduler
"""

import sys

import numpy as np

from gustline import Command
from gustline.report import export_report
from gustline.study import Study, compare


class Cascade:
    """PID on the position, and P on the attitude. The autopilot follows its body rates."""

    def __init__(self, vehicle, trajectory, dt):
        self.mass, self.trajectory, self.dt = vehicle.mass, trajectory, dt
        self.integral = np.zeros(3)

    def step(self, t, state):
        position, velocity, acceleration, jerk = (self.trajectory.evaluate(t, k) for k in range(4))
        error = position[:3] - state.position
        self.integral += self.dt * error
        feedback = 10 * error + 5 * (velocity[:3] - state.velocity) + 6 * self.integral
        lift = acceleration[:3] + feedback + (0, 0, 9.81)

        w, x, y, z = state.quaternion_wxyz
        forward = np.array([1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)])
        up = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
        left = np.cross(up, forward)
        turn = (8 * lift + jerk[:3]) / np.linalg.norm(lift)
        yaw_error = np.sin(position[3] - np.arctan2(forward[1], forward[0]))
        rates = -turn @ left, turn @ forward, 2 * yaw_error
        return Command(collective_thrust=self.mass * lift @ up, body_rates=rates)


if __name__ == "__main__":  # worker processes import the script again
    study = Study(
        name="X500 on a figure of eight in gusts",
        draws=3,
        flight={"trajectory": "lemniscate:radius=6,duration=14,ramp=3", "vehicle": "x500"},
        set={"scenario": "gps", "scenario.wind": (4, 2, 0), "scenario.gusts": 1.5},
        grid={"speed": [2, 4, 6], "controller": ["mpc", "geometric", "indi", Cascade]},
    )
    results = compare(study, "out/own", scheduler=sys.argv[1] if sys.argv[1:] else None)
    files = export_report(results, "out/paper", only=["error-against-speed", "errors.tex"])
    print(*files, sep="\n")
