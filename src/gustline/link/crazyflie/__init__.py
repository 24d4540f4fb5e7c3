"""The link to a Crazyflie, through cflib's radio drivers."""

from typing import Any

from gustline.link.crazyflie.connection import Locate
from gustline.link.crazyflie.flying import Crazyflie
from gustline.link.crazyflie.link import CrazyflieLink
from gustline.link.crazyflie.options import CrazyflieOptions
from gustline.link.crazyflie.radio import CflibRadio
from gustline.vehicle import Vehicle

__all__ = ["CrazyflieLink", "connect"]


def connect(
    uri: str, vehicle: Vehicle, *, locate: Locate | None = None, **options: Any
) -> CrazyflieLink:
    """A link that has passed its checks, and runs on between calls. Use it in a `with`.

    Args:
        uri: As cflib takes it, such as "radio://0/80/2M".
        vehicle: The rigid body and the motors.
        locate: Gives the newest `State` from motion capture once, or else None. It is called at
            least once a period, and must not block.
        options: `rate` [Hz], `delay` [s], `timeout` [s], `learner`, `model`, `settings` and
            `patience` [s], as for `gustline crazyflie`. With `out`, it records in that folder.
    """
    return Crazyflie(lambda: CflibRadio(uri), vehicle, CrazyflieOptions(**options), locate).open()
