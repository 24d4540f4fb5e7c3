"""The controller: reference, learner, solver and guard."""

from gustline.control.belief import Belief
from gustline.control.controller import Controller
from gustline.control.learners import LEARNERS, Learner, Observation
from gustline.control.settings import Limits, Settings

__all__ = ["LEARNERS", "Belief", "Controller", "Learner", "Limits", "Observation", "Settings"]
