"""What `gustline ros1` and `gustline ros2` are told."""

from typing import cast

from gustline.control.model.dynamics import Actuation
from gustline.files.documents import require
from gustline.link.options import LinkOptions
from gustline.sim.simulation import ACTUATIONS
from gustline.vehicle.obstacle import MOST_OBSTACLES


class Options(LinkOptions, frozen=True, kw_only=True):
    """Each field is the option of that name."""

    vehicle: str
    trajectory: str | None = None
    actuation: str | None = None
    mavros: bool = False
    max_obstacles: int = 0
    enable: bool = False
    plant: str | None = None
    scenario: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.actuation in (None, *ACTUATIONS),
            f"--actuation is {self.actuation!r}; choose rotors, rates or attitude.",
        )
        require(
            not (self.mavros and self.actuation == "rotors"),
            "--mavros sends thrust with rates or an attitude. Leave out --actuation rotors.",
        )
        require(
            not (self.mavros and self.plant),
            "the plant does not speak mavros. Give it --actuation rates.",
        )
        require(
            0 <= self.max_obstacles <= MOST_OBSTACLES,
            f"--max-obstacles is {self.max_obstacles}; give 0 to {MOST_OBSTACLES}.",
        )
        require(self.plant or not self.scenario, "--scenario is the plant's. Add --plant builtin.")
        require(self.trajectory or not self.offset, "--offset moves a path. Add --trajectory.")

    @property
    def commanded(self) -> Actuation:
        """The actuation, with its default."""
        return cast(Actuation, self.actuation or ("rates" if self.mavros else "rotors"))
