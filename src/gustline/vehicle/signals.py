"""What passes between a vehicle and its controller."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

GRAVITY = 9.81  # m/s²

Array: TypeAlias = NDArray[np.float64]


@dataclass(slots=True)
class State:
    """A vehicle's motion. The world frame has z up; the body frame is forward-left-up.

    Fields are sequences of numbers, or CasADi symbols inside a model. One that was not measured
    at this step is None; a controller needs the position and the attitude at least twice a second.
    """

    position: Any
    """Of the centre of mass, or a point over or under it, in the world frame [m]."""
    quaternion_wxyz: Any
    """Hamilton, body to world."""
    velocity: Any = None
    """Of that point, in the world frame [m/s]."""
    body_rates: Any = None
    """In the body frame [rad/s]."""
    voltage: float | None = None
    """Of the battery [V]."""
    rotor_speeds: Any = None
    """Measured, per rotor [rad/s]."""
    specific_force: Any = None
    """What an accelerometer reads, in the body frame [m/s²]."""

    @classmethod
    def at_rest(cls, position: Any, yaw: float = 0.0) -> "State":
        """Level and still at `position` [m], heading `yaw` [rad] from the world's x towards y."""
        heading = np.array([np.cos(yaw / 2), 0.0, 0.0, np.sin(yaw / 2)])
        return cls(np.array(position, dtype=float), heading, np.zeros(3), np.zeros(3))


class Status(Enum):
    """What the controller did in one step."""

    OK = "ok"
    """The optimiser gave the command, from a state that was accepted."""
    COASTING = "coasting"
    """A reading or the time stamp was rejected, and the model's prediction stood in."""
    STATE_LOST = "state_lost"
    """No state has been usable for a while: the command levels off, open loop. Take over."""
    STATE_RESET = "state_reset"
    """A lasting jump in the state or the clock was accepted."""
    FALLBACK = "fallback"
    """The solve failed or ran over its budget, and a simple stabilising law gave the command."""
    CONTACT = "contact"
    """The vehicle is on the ground or in a collision. Learning is paused."""
    DISENGAGED = "disengaged"
    """The caller said that the controller is not in charge."""
    DEGRADED = "degraded"
    """A sensor or the learned model is in doubt and set aside. It flies on gently."""
    SATURATED = "saturated"
    """The vehicle lacks the thrust for what is asked."""
    OUT_OF_CONTROL = "out_of_control"
    """The vehicle does not do what is commanded. Take over."""


@dataclass(slots=True)
class Command:
    """One step's output. A `Controller` gives it in every form that an actuator may take.

    A controller of your own gives just one: `thrust_fractions`, or `collective_thrust` with
    `body_rates` or `quaternion_wxyz`. The other fields are then None.
    """

    thrust_fractions: Any = None
    """Per rotor, its share of its maximum thrust, in [0, 1]."""
    rotor_speeds: Array | None = None
    """Per rotor [rad/s]; None for a motor known only by its command curve."""
    throttles: Any = None
    """Per rotor, what the ESC is sent, in [0, 1], at `State.voltage` if that is given."""
    collective_thrust: Any = None
    """Of all rotors together [N]."""
    collective_throttle: Any = None
    """The throttle which, sent to every rotor, gives `collective_thrust`."""
    body_rates: Any = None
    """The set-point for an inner rate loop, in the body frame [rad/s]."""
    status: Status = Status.OK
    """What the controller did."""
    quaternion_wxyz: Array | None = None
    """The set-point for an attitude loop, in the frames of `State.quaternion_wxyz`.

    Under any actuation but "attitude", it is the attitude to expect while `body_rates` act.
    """
