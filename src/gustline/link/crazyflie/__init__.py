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
    """A link that has passed its checks, and keeps flying in a thread of its own.

    `options` are those of `gustline crazyflie`. `locate` is called at least once a period, and
    gives the newest `State` from motion capture once, or else None. It must not block.
    """
    return Crazyflie(lambda: CflibRadio(uri), vehicle, CrazyflieOptions(**options), locate).open()
