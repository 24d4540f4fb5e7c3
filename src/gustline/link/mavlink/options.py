"""What `gustline mavlink` is told."""

from gustline.files.documents import require
from gustline.link.options import AutopilotOptions


class MavlinkOptions(AutopilotOptions, frozen=True, kw_only=True):
    rate: float = 50.0  # Hz
    system: int | None = None  # the autopilot's; unset, the only one that is heard
    source_system: int = 255

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag, value in (("--system", self.system), ("--source-system", self.source_system)):
            require(value is None or 1 <= value <= 255, f"{flag} is {value}; give 1 to 255.")
