"""Each ROS node flies a yawing lemniscate in wind at 100 Hz, on the wall clock.

It needs what `make test-integration` installs, and a loopback-only namespace:

    unshare -rn sh -c 'ip link set lo up && .venv/bin/python -m benchmarks.ros_loop'
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gustline.sim import Flight
from tests.integration.ros_rig import LEMNISCATE_TIME, Rig, lemniscate_errors

TARGET = 0.03  # m


def fly(version: str, actuation: str) -> Flight:
    with TemporaryDirectory() as folder, Rig(version, Path(folder)) as rig:
        rig.open(simulated=False)
        wind = rig.listen("gustline/wind", "geometry_msgs/Vector3Stamped")
        node = rig.controller("--actuation", actuation)
        rig.plant("--actuation", actuation, "--scenario", "windy")
        rig.wait_for(mode="disabled")
        rig.send_lemniscate()
        rig.enable()
        rig.fly_for(wind, LEMNISCATE_TIME + 0.5)
        rig.interrupt(node)
        return rig.recording()


def main() -> int:
    print("| Node | Actuation | RMSE [mm] | Steps a second | Longest gap [ms] |")
    print("| --- | --- | --- | --- | --- |")
    worst = 0.0
    for version, actuation in product(("ros1", "ros2"), ("rotors", "rates")):
        flight = fly(version, actuation)
        rmse, _ = lemniscate_errors(flight, slice(None))
        gaps, worst = np.diff(flight.time), max(worst, rmse)
        print(
            f"| {version} | {actuation} | {rmse * 1000:.1f} | {1 / gaps.mean():.1f} "
            f"| {gaps.max() * 1000:.0f} |"
        )
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
