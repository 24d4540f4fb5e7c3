"""What the firmware's thrust means, and what follows from that.

It corrects for the battery and the motors' curve, so its thrust is a share of a force. That force
is chosen when it is built, and it does not tell which. A hover on its own controller does.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from gustline.control import Settings
from gustline.link.clock import SECOND
from gustline.link.crazyflie.packets import FULL_SCALE
from gustline.link.crazyflie.telemetry import Reading
from gustline.vehicle import GRAVITY, Vehicle

FULL_THRUSTS = {
    "Crazyflie 2.0": (0.48, 0.72),
    "Crazyflie 2.1": (0.48, 0.72),
    "Crazyflie 2.1 Brushless": (0.8,),
}
"""[N] at full scale, in each device's standard builds. The second is the thrust upgrade kit's."""
_LEAST = 7200  # The firmware stops a motor below 10.7% of full scale, and resets its loops at 0.


def measured_full_thrust(hover: Sequence[Reading], mass: float) -> float:
    """[N] at full scale, were the vehicle of this mass."""
    first, last = hover[0], hover[-1]
    rise = (last.state.velocity[2] - first.state.velocity[2]) * SECOND / (last.stamp - first.stamp)
    _, x, y, _ = np.transpose([reading.state.quaternion_wxyz for reading in hover])
    upward = np.mean((1 - 2 * (x * x + y * y)) * [reading.thrust for reading in hover])
    return float(mass * (GRAVITY + rise) * FULL_SCALE / max(upward, 1))


def thrust_value(newtons: float, full_thrust: float) -> int:
    return min(max(round(newtons / full_thrust * FULL_SCALE), _LEAST), FULL_SCALE)


def with_rate_lag(
    settings: Settings, vehicle: Vehicle, device: str, parameters: Mapping[str, float]
) -> Settings:
    """Unless the settings state the rate loop's lag, it follows from the loop's gains."""
    kp, kd = (
        np.array([parameters[f"pid_rate.{axis}_{gain}"] for axis in ("roll", "pitch")])
        for gain in ("kp", "kd")
    )
    is_stated = settings.rate_time_constant != Settings().rate_time_constant
    if is_stated or device not in FULL_THRUSTS or not ((kp > 0) & np.isfinite(kp + kd)).all():
        return settings
    # The gains are per degree, and each motor gets half of the loop's output.
    force = np.degrees(FULL_THRUSTS[device][0] / 4 / FULL_SCALE / 2)
    levers = np.abs(vehicle.allocation[1:3]).sum(axis=1) / vehicle.motor.full_thrust
    response = force * levers / np.diag(vehicle.inertia_matrix)[:2]
    lag = np.mean((1 + response * kd) / (response * kp))
    return replace(settings, rate_time_constant=float(np.clip(lag, 0.01, 0.3)))
