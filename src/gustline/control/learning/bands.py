"""What a belief's bands must hold beyond the filter's covariance.

The filter counts noise, and takes its own model for right. But a force that is wrong by 0.2 m/s²,
as one degree of tilt makes it, moves the wind by a metre a second, and no motion tells a wrong
thrust curve from a wrong mass. The factors were fitted on random flights (docs/accuracy.md).
"""

import math
from statistics import median

import numpy as np

from gustline.control.estimation.noise import LEVELS
from gustline.control.model.adaptive import AdaptiveForm
from gustline.vehicle import Array

_THRUST_CURVE = 0.03  # of the mass
_AIRFLOW, _HEALTH = 0.02, 0.1  # of a rotor's thrust, and of what it seems to have lost
_UNTOLD, _MOST_IMBALANCE = 0.6, 0.3  # of a loss that gives no yaw, and the most that may be such
_BY_DRIFT = 20.0  # √s: m/s of wind for each m/s/√s by which the velocity wanders
_BY_FORCE = 8.0  # the wind's share for each m/s²/√s by which the unexplained force wanders
_CALM, _GUSTY = 0.008, 0.06  # m/s²/√s, between which that share grows
_UNFLOWN, _LIFT = 0.5, 0.015  # of such a wind; and of the mass, for each m/s of that doubt
_LEAST_WIND, _VERTICAL = 2.0, 0.5  # m/s; and the vertical wind's share of the doubt


def model_errors(
    form: AdaptiveForm, mean: Array, levels: Array, fastest: float, spins: Array
) -> Array:
    """The variance to add to each parameter's. `levels` are the noise levels along x.

    A wind beyond the `fastest` speed that was flown rests on a drag that was never measured.
    """
    places = form.fields.places
    drift, force = (math.exp(levels[LEVELS.places[name].start] / 2) for name in ("rate", "push"))
    share = _BY_FORCE * (min(max(force, _CALM), _GUSTY) - _CALM)
    speed, health = math.hypot(*mean[places["wind"]][:2]), mean[places["health"]]
    beyond = _UNFLOWN * max(speed - fastest, 0)
    wind = math.hypot(_BY_DRIFT * drift, share * math.hypot(speed, _LEAST_WIND), beyond)
    weighing = math.hypot(_THRUST_CURVE, _LIFT * beyond)
    deviations = np.zeros(len(mean))
    deviations[places["wind"]] = wind, wind, _VERTICAL * wind
    deviations[places["lightness"]] = weighing * (1 + mean[places["lightness"]])
    deviations[places["health"]] = _health_errors(health.tolist(), spins.tolist())
    return deviations**2


def _health_errors(health: list[float], spins: list[float]) -> list[float]:
    """A centre of mass that is off tips the vehicle as a weak rotor does, but gives no yaw."""
    best, usual = max(health), median(health)
    yawing = sum(spin * (usual - own) for spin, own in zip(spins, health, strict=True))
    errors = []
    for spin, own in zip(spins, health, strict=True):
        loss = max(usual - own, 1e-9)
        untold = min(loss, _MOST_IMBALANCE) * (1 - min(max(spin * yawing / loss, 0), 1) ** 2)
        errors.append(_AIRFLOW + _HEALTH * (best - own) + _UNTOLD * untold)
    return errors
