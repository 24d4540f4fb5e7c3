"""The two ways to learn, behind one face: inside the filter, or from observations of it."""

from dataclasses import replace
from typing import Protocol, cast

import numpy as np

from gustline import jit
from gustline.control.belief import Belief, Subject
from gustline.control.estimation.state import Taught
from gustline.control.learning import adaptation
from gustline.control.learning.custom import custom_form
from gustline.control.learning.learner import LEARNERS, CurveLearner, Learner
from gustline.control.learning.observation import Observed
from gustline.control.learning.pupil import Pupil
from gustline.control.model import adaptive
from gustline.control.model.dynamics import Discrepancy, speed_scale
from gustline.control.model.residuals import CurveForm
from gustline.control.settings import RecursiveSettings, Settings
from gustline.control.signals import Verdict
from gustline.files.documents import require
from gustline.gp import Curve, Kernel
from gustline.trajectory import Trajectory
from gustline.vehicle import Array, Vehicle


class Learning(Protocol):
    @property
    def form(self) -> Discrepancy: ...

    @property
    def first_values(self) -> Array:
        """Of the form's parameters, before the flight."""

    observes: bool
    """Whether it is to be told what the physics did not explain."""

    def attach(self, routine: jit.Routine) -> None:
        """Start, or start again, from what was known before the flight."""

    def observe(self) -> None:
        """After each step, if it `observes`."""

    def belief(self, withheld: bool) -> Belief: ...


def learning_for(
    learner: str | Learner,
    vehicle: Vehicle,
    subject: Subject,
    trajectory: Trajectory,
    settings: Settings,
    start: Belief | None,
) -> Learning:
    if not isinstance(learner, str):
        if not isinstance(learner, Learner):
            raise TypeError(
                "a learner is a name, or an object with parameters, residual and update"
            )
        require(start is None, "a learner of your own holds its own values; leave `model` out")
        return _Observing("custom", subject, learner, custom_form(learner, vehicle.hover_fractions))
    require(learner in LEARNERS, f"no learner {learner!r}; choose from {', '.join(LEARNERS)}.")
    if start is not None:
        _check_start(learner, subject, start)
    if learner == "adaptive":
        return _Filtering(vehicle, subject, settings, start)
    require(
        learner != "gp" or start is not None,
        "the `gp` learner needs a model. Make one with `gustline train`, and give it as --model.",
    )
    curves = start._curves if start else ()
    if learner == "rgp" and not curves:
        curves = (_prior_curve(settings.rgp, vehicle, trajectory),) * 3
    return _Observing(learner, subject, curves, CurveForm(tuple(len(c.points) for c in curves)))


def _check_start(learner: str, subject: Subject, start: Belief) -> None:
    fitting = ("gp", "rgp") if learner in ("gp", "rgp") else (learner,)
    require(
        start.learner in fitting,
        f"the model is for the `{start.learner}` learner, not `{learner}`. Choose that learner.",
    )
    other = start._subject
    require(
        other.rotor_count == subject.rotor_count
        and 0.8 < other.arm / subject.arm < 1.25
        and 0.5 < other.mass / subject.mass < 2,
        f"the model was learned on another vehicle ({other.mass:g} kg, {other.rotor_count} rotors "
        f"on {other.arm:.3g} m arms). Give that vehicle, or no model.",
    )


def _prior_curve(settings: RecursiveSettings, vehicle: Vehicle, trajectory: Trajectory) -> Curve:
    velocities = trajectory.evaluate(np.linspace(0, trajectory.duration, 1000), 1)[:, :3]
    least = 1.0 if settings.span_path else 1.5 * speed_scale(vehicle.arm)
    span = settings.speed_range or max(np.linalg.norm(velocities, axis=1).max(), least)
    kernel = Kernel(settings.length_scale or span / 2, settings.signal_std, settings.noise_std)
    return Curve.prior(np.linspace(-span, span, settings.points), kernel)


class _Filtering:
    """`adaptive`, whose parameters are part of the filter's state."""

    observes = False

    def __init__(
        self, vehicle: Vehicle, subject: Subject, settings: Settings, start: Belief | None
    ) -> None:
        self._vehicle, self._subject, self._settings = vehicle, subject, settings.adaptive
        harmonics = settings.adaptive.harmonics
        harmonics = start._form.harmonics if start else harmonics
        self.form = adaptive.AdaptiveForm(subject.rotor_count, harmonics)
        self._prior = self._start = adaptive.prior(
            self.form, vehicle, settings.adaptive, subject.actuation == "rates"
        )
        if start is not None:
            self._start = self._carried_over(start)

    @property
    def first_values(self) -> Array:
        return self._start.mean

    def _carried_over(self, start: Belief) -> adaptive.Knowledge:
        """What lasts is kept as it was. What changes keeps its value, and is doubted afresh."""
        assert start._knowledge is not None
        known, fields, prior = start._knowledge, self.form.fields, self._prior
        ratio = start._subject.mass / self._subject.mass
        drag = dict.fromkeys(("rotor_drag", "linear_drag", "quadratic_drag", "weights"), ratio)
        scale = fields.pack(1.0, **drag)
        mean = known.mean * scale
        mean[fields.places["lightness"]] = (1 + mean[fields.places["lightness"]]) / ratio - 1
        doubted = np.arange(fields.size) < self.form.changing
        if start._subject.actuation != self._subject.actuation:
            for name in ("health", "torque", "torque_gain", "lag", "delay", "flapping"):
                mean[fields.places[name]], doubted[fields.places[name]] = 0, True
        kept = scale * ~doubted
        covariance = known.covariance * np.outer(kept, kept) + prior.covariance * doubted
        mean = np.clip(mean, *adaptive.bounds(self.form, self._vehicle))
        variances = known.weight_variances * ratio**2
        return replace(known, mean=mean, covariance=covariance, weight_variances=variances)

    def attach(self, routine: jit.Routine) -> None:
        self._routine, adapt = routine, self._settings.adapt_hyperparameters
        adaptation.set_up(routine, self.form, self._vehicle, self._prior, self._start, adapt)

    def observe(self) -> None:
        pass

    def belief(self, withheld: bool) -> Belief:
        known = adaptation.knowledge(self._routine, self.form, withheld)
        return Belief("adaptive", self._subject, known, _known_form=self.form)


class _Observing:
    """Any other learner, which is told what the physics did not explain (Algorithm 5)."""

    def __init__(
        self, name: str, subject: Subject, source: Learner | tuple[Curve, ...], form: Discrepancy
    ) -> None:
        self._name, self._subject, self._source, self.form = name, subject, source, form
        self.observes = name in ("rgp", "custom")

    def _fresh_learner(self) -> Learner | CurveLearner:
        if isinstance(self._source, tuple):
            return CurveLearner(self._source, recursive=self._name == "rgp")
        return self._source

    @property
    def first_values(self) -> Array:
        return np.ravel(self._fresh_learner().parameters)

    def attach(self, routine: jit.Routine) -> None:
        self._taught = routine.record(Taught)
        self._pupil = Pupil(self._fresh_learner(), self._taught, slice(None))
        if self.observes:
            self._observed = routine.record(Observed)
        self._verdict = routine.record(Verdict)
        self._trusted = self._noted = self._source
        self._is_trusted = True

    def observe(self) -> None:
        if self._name == "rgp":
            self._keep_notes()
        self._pupil.teach(self._observed)

    def _keep_notes(self) -> None:
        """As `adaptive` does, so that what was learned in bad moments can be taken back."""
        verdict, learner = self._verdict, self._pupil.learner
        if verdict.start_over:
            self._trusted, self._is_trusted = self._source, False
        if verdict.degraded or verdict.misled or verdict.take_back:
            if not self._is_trusted:
                self._noted, self._is_trusted = self._trusted, True
                restored = CurveLearner(cast(tuple[Curve, ...], self._trusted), recursive=True)
                self._pupil = Pupil(restored, self._taught, slice(None))
            return
        self._is_trusted = False
        if verdict.note_knowledge:
            self._trusted, self._noted = self._noted, cast(CurveLearner, learner).curves

    def belief(self, withheld: bool) -> Belief:
        if isinstance(learner := self._pupil.learner, CurveLearner):
            return Belief(self._name, self._subject, _curves=learner.curves)
        values = tuple(self._taught.parameters.tolist())
        return Belief(self._name, self._subject, _parameters=values)
