"""What `gustline ros1` and `gustline ros2` are told."""

from pathlib import Path

from gustline.files.documents import Document, Vector, require
from gustline.sim.simulation import ACTUATIONS


class Options(Document, frozen=True, kw_only=True):
    """Each field is the option of that name."""

    vehicle: str
    trajectory: str | None = None
    offset: Vector | None = None  # m
    actuation: str | None = None
    mavros: bool = False
    rate: float = 100.0  # Hz
    delay: float = 0.0  # s
    timeout: float | None = None  # s
    learner: str = "adaptive"
    model: str | None = None
    settings: str = "default"
    enable: bool = False
    out: Path | None = None
    plant: str | None = None
    scenario: str | None = None

    def __post_init__(self) -> None:
        require(10 <= self.rate <= 1000, f"--rate is {self.rate:g}; give 10 to 1000 Hz.")
        require(
            self.actuation in (None, *ACTUATIONS),
            f"--actuation is {self.actuation!r}; choose rotors or rates.",
        )
        require(
            2 / self.rate <= self.stale_after <= 1,
            f"--timeout is {self.timeout}; give {2 / self.rate:g} to 1 seconds.",
        )
        require(
            not (self.mavros and self.actuation == "rotors"),
            "--mavros sends thrust and body rates. Leave out --actuation rotors.",
        )
        require(
            not (self.mavros and self.plant),
            "the plant does not speak mavros. Give it --actuation rates.",
        )
        require(self.plant or not self.scenario, "--scenario is the plant's. Add --plant builtin.")
        require(self.trajectory or not self.offset, "--offset moves a path. Add --trajectory.")

    @property
    def by_rates(self) -> bool:
        return self.mavros or self.actuation == "rates"

    @property
    def stale_after(self) -> float:
        """[s]"""
        return max(0.1, 3 / self.rate) if self.timeout is None else self.timeout
