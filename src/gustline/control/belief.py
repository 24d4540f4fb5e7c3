"""What a learner believes, as a snapshot that can be read, saved and flown from."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from gustline.control.model.adaptive import CURVES, AdaptiveForm, Knowledge
from gustline.control.model.dynamics import Inputs, speed_scale
from gustline.control.model_file import StoredCurve, StoredKnowledge, StoredModel
from gustline.files.documents import require
from gustline.gp import Curve
from gustline.vehicle import GRAVITY, Array, Vehicle

_WEAK = 0.9  # of the other rotors' thrust


@dataclass(frozen=True)
class Subject:
    """The vehicle that a belief is about."""

    mass: float
    arm: float
    rotor_count: int
    actuation: Inputs = "rotors"

    @classmethod
    def of(cls, vehicle: Vehicle, actuation: Inputs = "rotors") -> "Subject":
        return cls(vehicle.mass, vehicle.arm, vehicle.rotor_count, actuation)


@dataclass(frozen=True, eq=False, repr=False)
class Belief:
    """What a learner holds. Whatever it does not is None.

    Motion cannot tell a heavier vehicle from one whose rotors all weaken alike, so the median rotor
    counts as healthy, and what they all lose shows as mass.
    """

    learner: str
    """Its name, or "custom"."""
    _subject: Subject
    _knowledge: Knowledge | None = None
    _curves: tuple[Curve, ...] = ()
    _parameters: tuple[float, ...] = ()
    _known_form: AdaptiveForm | None = None  # a new one takes as long as ten control steps

    def __repr__(self) -> str:
        if self.wind is None:
            return f"<Belief of {self.learner}>"
        held = f"wind {self.wind.round(2)} m/s, mass {self.mass:.4g} kg"
        return f"<Belief of {self.learner}: {held}, weak rotors {list(self.weak_rotors)}>"

    @property
    def wind(self) -> Array | None:
        """The air's velocity, in the world frame [m/s]."""
        return self._mean("wind") if self._knowledge else None

    @property
    def wind_std(self) -> Array | None:
        """Its standard deviation on each axis [m/s]."""
        return np.sqrt(self._variance("wind")) if self._knowledge else None

    @property
    def mass(self) -> float | None:
        """[kg]"""
        if self._knowledge is None:
            return None
        return self._subject.mass / (1 + self._lightness) / self._typical

    @property
    def mass_std(self) -> float | None:
        """Its standard deviation [kg]."""
        if self._knowledge is None or (mass := self.mass) is None:
            return None
        places = self._form.fields.places
        both = slice(places["lightness"].start, places["health"].stop)
        shared = (self._subject.actuation == "rotors") / self._subject.rotor_count / self._typical
        slope = np.array([1 / (1 + self._lightness), *[shared] * self._subject.rotor_count])
        return mass * math.sqrt(abs(slope @ self._knowledge.covariance[both, both] @ slope))

    @property
    def rotor_health(self) -> Array | None:
        """Each rotor's thrust over the median rotor's. An inner rate loop hides it."""
        if self._knowledge is None or self._subject.actuation == "rates":
            return None
        return (1 + self._mean("health")) / self._typical

    @property
    def rotor_health_std(self) -> Array | None:
        """Its standard deviation for each rotor."""
        if self._knowledge is None or self._subject.actuation == "rates":
            return None
        place = self._form.fields.places["health"]
        P = self._knowledge.covariance[place, place]
        shared = P.sum(0) / len(P)
        return (
            np.sqrt(abs(P.diagonal() - 2 * shared + sum(shared.tolist()) / len(P))) / self._typical
        )

    @property
    def weak_rotors(self) -> tuple[int, ...]:
        """The rotors, counted from 0, that surely give under 90% of the others' thrust."""
        health, std = self.rotor_health, self.rotor_health_std
        if health is None or std is None:
            return ()
        return tuple(np.flatnonzero((health < _WEAK) & (health + 2 * std < 1)).tolist())

    @property
    def force(self) -> Array | None:
        """What nothing else explains, in the world frame [N]."""
        return self._mean("force") * self._subject.mass if self._knowledge else None

    @property
    def torque(self) -> Array | None:
        """What nothing else explains, in the body frame [N m]."""
        subject = self._subject
        return (
            self._mean("torque") * subject.mass * GRAVITY * subject.arm if self._knowledge else None
        )

    @property
    def drag_range(self) -> float:
        """The airspeed [m/s] up to which `drag` is worth plotting."""
        spans = [float(np.abs(curve.points).max()) for curve in self._curves]
        return max(spans, default=1.5 * speed_scale(self._subject.arm))

    def drag(self, axis: int, airspeeds: ArrayLike) -> tuple[Array, Array] | None:
        """The force's mean and std [N] along body `axis` 0, 1 or 2, at its `airspeeds` [m/s]."""
        require(axis in (0, 1, 2), f"`axis` is {axis!r}; give 0, 1 or 2 for the body's x, y or z")
        speeds, mass = np.asarray(airspeeds, dtype=float), self._subject.mass
        if self._curves:
            mean, std = self._curves[axis].predict(speeds)
            return mass * mean, mass * std
        if self._knowledge is None:
            return None
        vectors = np.outer(speeds, np.eye(3)[axis])
        features = self._form.drag_features(vectors, speed_scale(self._subject.arm))[:, axis]
        features *= mass / self._typical
        variance = np.abs((features @ self._knowledge.covariance * features).sum(1))
        mean = features @ self._knowledge.mean
        return mean.reshape(speeds.shape), np.sqrt(variance).reshape(speeds.shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file to `path`, which `Controller(..., model=path)` starts from."""
        known, rotors = self._knowledge, self._subject.rotor_count
        StoredModel(
            format=2,
            learner=self.learner,  # type: ignore[arg-type]
            **vars(self._subject),
            curves=tuple(map(StoredCurve.of, self._curves)),
            adaptive=StoredKnowledge.of(known, rotors) if known else None,
            parameters=self._parameters,
        ).write(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Belief":
        """Read the model file at `path`."""
        stored = StoredModel.read(path)
        return cls(
            stored.learner,
            Subject(stored.mass, stored.arm, stored.rotor_count, stored.actuation),
            stored.adaptive.knowledge(stored.rotor_count) if stored.adaptive else None,
            tuple(curve.curve() for curve in stored.curves),
            stored.parameters,
        )

    @cached_property
    def _form(self) -> AdaptiveForm:
        assert self._knowledge is not None
        harmonics = len(self._knowledge.weight_variances) // CURVES
        return self._known_form or AdaptiveForm(self._subject.rotor_count, harmonics)

    @cached_property
    def _typical(self) -> float:
        rates = self._subject.actuation == "rates"
        return 1.0 if rates else 1 + median(self._mean("health").tolist())

    @property
    def _lightness(self) -> float:
        return self._mean("lightness").item()

    def _mean(self, name: str) -> Array:
        assert self._knowledge is not None
        return self._knowledge.mean[self._form.fields.places[name]].copy()

    def _variance(self, name: str) -> Array:
        assert self._knowledge is not None
        return self._knowledge.covariance.diagonal()[self._form.fields.places[name]]
