"""Which form of a `Command` is flown, and the rest of its fields for one that gives only that."""

from typing import Any

import numpy as np

from gustline.files import InputError
from gustline.sim.power import throttles
from gustline.vehicle import Array, Command, Status, Vehicle

_FORMS = {
    "rotors": ("thrust_fractions",),
    "rates": ("collective_thrust", "body_rates"),
    "attitude": ("collective_thrust", "quaternion_wxyz"),
}


class CommandError(InputError, TypeError):
    """A controller returned something that cannot be flown."""


def actuation_of(command: Command) -> str:
    """The first of rotors, rates and attitude for which it is whole."""
    _require_command(command)
    for actuation, names in _FORMS.items():
        if all(getattr(command, name) is not None for name in names):
            return actuation
    raise CommandError(
        "a Command needs `thrust_fractions`, or `collective_thrust` with `body_rates` or "
        "`quaternion_wxyz`."
    )


def completed(command: Command, actuation: str, vehicle: Vehicle, voltage: float | None) -> Command:
    """With the throttles that give its thrust at this `voltage` [V]. It is not changed itself."""
    _require_command(command)
    for name in _FORMS[actuation]:
        if getattr(command, name) is None:
            raise CommandError(
                f"under {actuation} actuation, a Command needs its `{name}`. Keep to one form of "
                "command throughout a flight, and to the `actuation` if one is stated."
            )
    if not isinstance(command.status, Status):
        raise CommandError(f"a Command's `status` is a gustline.Status, not {command.status!r}.")
    by_rotors, fractions = actuation == "rotors", command.thrust_fractions
    throttle = command.throttles if by_rotors else command.collective_throttle
    if throttle is not None and fractions is not None:
        return command

    motor, count = vehicle.motor, vehicle.rotor_count

    def throttles_for(shares: Array) -> Array:
        return np.minimum(throttles(motor, shares) / motor.supply(voltage), 1)

    if by_rotors:
        fractions = _numbers(command, "thrust_fractions", (count,))
        fractions = np.where(np.isfinite(fractions), fractions.clip(0, 1), np.nan)
        return Command(fractions, throttles=throttles_for(fractions), status=command.status)
    thrust = float(_numbers(command, "collective_thrust", ()))
    share = np.clip(thrust / (count * motor.full_thrust), 0, 1)
    name = _FORMS[actuation][1]
    return Command(
        np.full(count, share) if fractions is None else fractions,
        collective_thrust=thrust,
        collective_throttle=float(throttles_for(share)) if throttle is None else throttle,
        status=command.status,
        **{name: _numbers(command, name, (3 if actuation == "rates" else 4,))},
    )


def _require_command(command: object) -> None:
    if not isinstance(command, Command):
        raise CommandError(f"`step` must return a gustline.Command, not {type(command).__name__}.")


def _numbers(command: Command, name: str, shape: tuple[int, ...]) -> Array:
    given: Any = getattr(command, name)
    try:
        return np.array(given, dtype=float).reshape(shape)
    except (TypeError, ValueError):
        wanted = f"{shape[0]} numbers" if shape else "one number"
        raise CommandError(f"a Command's `{name}` must be {wanted}, not {given!r}.") from None
