"""What every link is told."""

from pathlib import Path

from gustline.files.documents import Document, Vector, require


class LinkOptions(Document, frozen=True, kw_only=True):
    """Each field is the command line's option of that name."""

    offset: Vector | None = None  # m
    rate: float = 100.0  # Hz
    delay: float | None = None  # s; unset, it is measured where that is possible
    timeout: float | None = None  # s
    learner: str = "adaptive"
    model: str | None = None
    settings: str = "default"
    out: Path | None = None

    def __post_init__(self) -> None:
        require(10 <= self.rate <= 1000, f"--rate is {self.rate:g}; give 10 to 1000 Hz.")
        require(
            2 / self.rate <= self.stale_after <= 1,
            f"--timeout is {self.timeout}; give {2 / self.rate:g} to 1 seconds.",
        )

    @property
    def stale_after(self) -> float:
        """[s]"""
        return max(0.1, 3 / self.rate) if self.timeout is None else self.timeout


class AutopilotOptions(LinkOptions, frozen=True, kw_only=True):
    """For a link that speaks to the autopilot itself."""

    patience: float = 10.0  # s, for its first answer, and then for a position

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.patience <= 3600, f"--patience is {self.patience}; give up to 3600 s.")
        require(0 <= (self.delay or 0) <= 0.3, f"--delay is {self.delay}; give 0 to 0.3 seconds.")
