"""What `gustline crazyflie` is told."""

from gustline.files.documents import require
from gustline.link.options import LinkOptions


class CrazyflieOptions(LinkOptions, frozen=True, kw_only=True):
    patience: float = 10.0  # s, for the first answer, and then for a position

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.rate in (50, 100),
            f"--rate is {self.rate:g}; a Crazyflie is flown at 50 or 100 Hz.",
        )
        require(0 < self.patience <= 3600, f"--patience is {self.patience}; give up to 3600 s.")
        require(0 <= (self.delay or 0) <= 0.3, f"--delay is {self.delay}; give 0 to 0.3 seconds.")
