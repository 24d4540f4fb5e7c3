"""Python's side of what the compiled filter knows for `adaptive`."""

from gustline import jit
from gustline.control.adaptive import AdaptiveForm, Knowledge, bounds
from gustline.control.model import speed_scale
from gustline.vehicle import Array, Vehicle

# What cannot be seen, such as the wind in a long hover, is doubted up to these deviations.
_CEILINGS = {"wind": (4, 4, 0.4), "lightness": 0.3, "health": 0.3, "force": 2, "torque": 0.1}
_CEILINGS |= {"rotor_drag": (0.15, 0.25), "linear_drag": 0.1, "translational_lift": 0.2}
_STARTED_AFRESH = (
    "forgetting",
    "motion",
    "turn",
    "holding",
    "steady_for",
    "since_settling",
    "untransported",
)


class KnowledgeStore:
    """Reads a `Knowledge` from the filter's arrays, and writes one into them."""

    def __init__(
        self,
        routine: jit.Routine,
        form: AdaptiveForm,
        vehicle: Vehicle,
        prior: Knowledge,
        adapt_hyperparameters: bool,
    ) -> None:
        first = self._first = len(routine["mean"]) - form.fields.size
        self._routine, self._undo_hold = routine, routine.procedure("undo_hold")
        self._arrays: tuple[Array, ...] = (
            routine["mean"][first:],
            routine["covariance"][first:, first:],
            routine["hyperparameters"],
            routine["weight_variances"],
        )
        routine["least"][:], routine["most"][:] = bounds(form, vehicle)
        # Nothing is learned yet, so this is the stated delay, which may shrink to none.
        routine["least"][form.fields.places["delay"]] = -routine["delay"]
        routine["variance_ceilings"][:] = form.fields.pack(0.0, **_CEILINGS) ** 2
        routine["speed_scale"][:] = speed_scale(vehicle.arm)
        routine["first_hyperparameters"][:] = prior.hyperparameters
        routine["tunes_hyperparameters"][:] = adapt_hyperparameters

    @property
    def shaken(self) -> bool:
        """Whether a shock is still being explained, so that the values may overshoot."""
        return bool(self._routine["shielded_for"][0] > 0)

    def read(self) -> Knowledge:
        mean, covariance, *rest = self._arrays
        if self._routine["holding"][0]:
            self._undo_hold()
            covariance = self._routine["unheld_covariance"][self._first :, self._first :]
        return Knowledge(*(array.copy() for array in (mean, covariance, *rest)))

    def write(self, knowledge: Knowledge) -> None:
        for array, values in zip(self._arrays, vars(knowledge).values(), strict=True):
            array[:] = values
        routine, first = self._routine, self._first
        routine["covariance"][:first, first:] = routine["covariance"][first:, :first] = 0
        for name in _STARTED_AFRESH:
            routine[name][:] = 0
