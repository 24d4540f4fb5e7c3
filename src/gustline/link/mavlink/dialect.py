"""MAVLink 2, with ArduPilot's messages as well as the common ones."""

from typing import Any, TypeAlias

from pymavlink.dialects.v20 import ardupilotmega as mavlink

__all__ = ["Message", "mavlink"]

Message: TypeAlias = Any
