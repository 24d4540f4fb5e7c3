"""What the node can be asked to fly, and how that is handed to the controller."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gustline.control import Controller, Setpoint
from gustline.files.documents import require
from gustline.link.clock import SECOND
from gustline.trajectory import Trajectory

_LARGEST_SKEW = 2.0  # s, between a set-point's stamp and the odometry's
_LONGEST_WAIT = 600.0  # s, until a trajectory starts


@dataclass(frozen=True)
class Goal:
    target: Trajectory | Setpoint | Callable[[Controller], None]
    frame: str = ""
    stamp: int | None = None
    """When a set-point holds or a trajectory starts, on the odometry's clock [ns]."""
    once: bool = False
    """Whether it is not to be flown again when the node next takes charge."""

    @property
    def moves(self) -> bool:
        """Whether it is a set-point that means nothing once its moment has passed."""
        return isinstance(self.target, Setpoint) and self.pose is None

    @property
    def pose(self) -> tuple[object, ...] | None:
        """Of a set-point at rest, for comparing."""
        target = self.target
        if not isinstance(target, Setpoint) or target.position is None:
            return None
        rates = target.velocity, target.acceleration, target.yaw_rate
        if any(rate is not None and np.any(rate) for rate in rates):
            return None
        return (*np.ravel(target.position).tolist(), target.yaw)

    def checked(self, now: int) -> "Goal":
        """Refuse a stamp from another clock than the odometry's, unless a pose can do without."""
        if self.stamp is None:
            return self
        ahead = (self.stamp - now) / SECOND
        if isinstance(self.target, Trajectory):
            fits = -self.target.duration < ahead < _LONGEST_WAIT
        else:
            fits = abs(ahead) < _LARGEST_SKEW
        require(
            fits or self.pose is not None,
            f"its stamp is {abs(ahead):.1f} s {'after' if ahead > 0 else 'before'} the "
            "odometry's; stamp it on the same clock, or with 0",
        )
        return self if fits else replace(self, stamp=None)

    def hand_to(self, controller: Controller, time: float | None) -> None:
        """`time` is the stamp on the controller's clock."""
        target = self.target
        if isinstance(target, Trajectory):
            controller.set_reference(target, start=time)
        elif isinstance(target, Setpoint):
            controller.set_reference(replace(target, time=time))
        else:
            target(controller)
