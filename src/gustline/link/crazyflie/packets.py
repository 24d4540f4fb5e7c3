"""The CRTP packets that Gustline sends: a header byte, and up to 30 more, little-endian."""

import math
import struct

from gustline.vehicle import Array, State


def _header(port: int, channel: int) -> bytes:
    return bytes([port << 4 | channel])


CONSOLE = _header(0, 0)
PARAMETER_LIST, PARAMETER_READ, PARAMETER_WRITE = (_header(2, channel) for channel in range(3))
LOG_LIST, LOG_CONTROL, LOG_DATA = (_header(5, channel) for channel in range(3))
_POSITION, _LOCALISATION = _header(6, 0), _header(6, 1)
SETPOINT, _PRIORITY = _header(7, 0), _header(7, 1)
PLANNER = _header(8, 0)
_SUPERVISOR = _header(9, 1)
_PLATFORM, VERSION = _header(13, 0), _header(13, 1)
ECHO = _header(15, 0)
NOTHING = _header(15, 3)

STREAMED = (SETPOINT, _POSITION, _LOCALISATION)
"""Each packet with one of these headers outdates the last."""

FULL_SCALE = 65535  # of a thrust, and of a motor's duty cycle
_EVERY_GROUP = 0
_HAS_SUPERVISOR_PORT = 12  # the protocol's version

RELEASE = _PRIORITY + struct.pack("<BI", 0, 0)
"""Lets the onboard planner's set-points count again. With no plan, that stops the motors."""


def rates(body_rates: Array, quaternion_wxyz: Array, thrust: int) -> bytes:
    """The `manual` set-point, which needs no parameter changed.

    Its pitch is nose up. Its yaw rate moves a target for the Z-Y-X heading, and is no body rate.
    """
    (p, q, r), (w, x, y, z) = body_rates.tolist(), quaternion_wxyz.tolist()
    up_y, up_z = 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)
    heading_rate = (q * up_y + r * up_z) / max(up_y * up_y + up_z * up_z, 0.25)
    degrees = map(math.degrees, (p, -q, heading_rate))
    return SETPOINT + struct.pack("<B3fH?", 11, *degrees, thrust, True)


def move_by(offset: Array, duration: float) -> bytes:
    """Have the planner come to rest this far [m] from where it is, at its heading."""
    return PLANNER + struct.pack("<2B2?5f", 12, _EVERY_GROUP, True, False, *offset, 0, duration)


def take_off(z: float, duration: float) -> bytes:
    return PLANNER + struct.pack("<2B2f?f", 7, _EVERY_GROUP, z, 0, True, duration)


def land(z: float, duration: float) -> bytes:
    """The motors stop at its end."""
    return PLANNER + struct.pack("<2B2f?f", 8, _EVERY_GROUP, z, 0, True, duration)


def arm(on: bool, protocol: int) -> bytes:
    return (_SUPERVISOR if protocol >= _HAS_SUPERVISOR_PORT else _PLATFORM) + bytes([1, on])


def pose(state: State) -> bytes:
    """A measurement for the onboard estimator. The attitude may be None."""
    if state.quaternion_wxyz is None:
        return _POSITION + struct.pack("<3f", *state.position)
    w, x, y, z = state.quaternion_wxyz
    return _LOCALISATION + struct.pack("<B7f", 8, *state.position, x, y, z, w)
