"""A learner outside the filter, while it flies."""

import logging
import math

import numpy as np

from gustline.control.estimation.state import Taught
from gustline.control.learning.learner import CurveLearner, Learner, Observation
from gustline.control.learning.observation import Observed
from gustline.control.model.terms import TermParameters
from gustline.vehicle.dynamics import unpack

_LARGEST_PARAMETER = 1e30


class Pupil:
    """Tells a learner what was observed, and writes its parameters into their place in a record."""

    def __init__(
        self, learner: Learner | CurveLearner, record: Taught | TermParameters, place: slice
    ) -> None:
        self.learner, self._record, self._place = learner, record, place
        self._warned = False
        self._take_parameters()

    def teach(self, seen: Observed) -> None:
        if not seen.valid:
            return
        unexplained = seen.acceleration, seen.angular_acceleration
        motion = unpack(seen.state), seen.body_velocity, seen.thrust_fractions
        try:
            self.learner.update(Observation(*motion, *unexplained, seen.elapsed))
            self._take_parameters()
        except Exception:
            # A fault in a user's learner must not stop the commands to a flying vehicle.
            if not self._warned:
                logging.getLogger(__name__).exception("The learner failed; its last values stand.")
            self._warned = True

    def _take_parameters(self) -> None:
        values = np.ravel(self.learner.parameters)
        if not math.fabs(values @ values) < _LARGEST_PARAMETER**2:
            raise ValueError("the learner's parameters are not finite")
        self._record.parameters[self._place] = values
