"""What `gustline crazyflie` is told."""

from gustline.files.documents import require
from gustline.link.options import AutopilotOptions


class CrazyflieOptions(AutopilotOptions, frozen=True, kw_only=True):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.rate in (50, 100),
            f"--rate is {self.rate:g}; a Crazyflie is flown at 50 or 100 Hz.",
        )
