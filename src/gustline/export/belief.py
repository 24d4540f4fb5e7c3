"""What `adaptive` has learned, in the terms of `Belief`, as a recorded procedure."""

import casadi as ca

from gustline import jit
from gustline.control.given import GivenVehicle
from gustline.control.model.adaptive import AdaptiveForm
from gustline.control.model.airframe import Airframe
from gustline.control.set_up import reserved
from gustline.control.signals import Verdict
from gustline.vehicle import GRAVITY


class Believed(jit.Record):
    wind = jit.field("m/s", 3)
    mass = jit.field("kg")
    rotor_health = jit.field("1", "rotors")
    force = jit.field("N", 3)
    torque = jit.field("N m", 3)


def record_belief(program: jit.Program, form: AdaptiveForm, by_rates: bool) -> None:
    believed = program.record(Believed)

    @program.procedure
    def believe() -> None:
        vehicle = reserved(program, GivenVehicle).symbols
        present = jit.read(program.arrays["filter.mean"][-form.size :])
        trusted = jit.read(program.arrays["filter.trusted.mean"])
        withheld = reserved(program, Verdict).symbols.degraded
        θ = form.fields.named(ca.if_else(withheld, trusted, present))
        strengths = ca.SX.ones(form.rotor_count) if by_rates else 1 + θ.health
        typical = _median(strengths)
        believed.update(
            wind=θ.wind,
            mass=vehicle.mass / (1 + θ.lightness) / typical,
            rotor_health=strengths / typical,
            force=θ.force * vehicle.mass,
            torque=θ.torque * (vehicle.mass * GRAVITY * Airframe(vehicle).arm),
        )


def _median(vector: ca.SX) -> ca.SX:
    entries = ca.vertsplit(vector)
    for end in range(len(entries) - 1, 0, -1):
        for i in range(end):
            pair = entries[i], entries[i + 1]
            entries[i], entries[i + 1] = ca.fmin(*pair), ca.fmax(*pair)
    return (entries[len(entries) // 2] + entries[(len(entries) - 1) // 2]) / 2
