"""What the physics alone did not explain between two samples (the thesis' Algorithm 5)."""

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Correction, Model
from gustline.control.model.symbols import followed
from gustline.control.signals import CLEAR_VELOCITY, Estimate, Setup
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import QUATERNION, RIGID_STATES, unpack
from gustline.vehicle.rotations import rotation_matrix

_MOST_NOISE = 0.2  # m/s², that the velocity's doubt may amount to


class Observed(jit.Record):
    """The fields of an `Observation`."""

    valid = jit.flag()
    state = jit.field("SI", RIGID_STATES)
    body_velocity = jit.field("m/s", 3)
    thrust_fractions = jit.field("1", "rotors")
    acceleration = jit.field("m/s², body frame", 3)
    angular_acceleration = jit.field("rad/s²", 3)
    elapsed = jit.field("s")


class ObserverMemory(jit.Record):
    """Of the last sample whose stamp was good."""

    instructive = jit.flag()
    state = jit.field("SI", RIGID_STATES)
    thrusts = jit.field("thrust fraction", "thrusts")
    age = jit.field("s")


def observe(program: jit.Program, model: Model, setup: Setup, estimate: Estimate) -> None:
    """A doubtful velocity's change over one step is all noise, so more are then averaged."""
    observed, memory = program.record(Observed), program.record(ObserverMemory)
    observed.elapsed = jit.select(observed.valid | ~memory.instructive, 0.0, observed.elapsed)
    observed.valid = False
    memory.age += estimate.elapsed
    with jit.when(estimate.timely):
        with jit.when(memory.instructive & estimate.instructive):
            _average(observed, memory.symbols, model, setup, estimate.symbols)
            observed.valid = (
                observed.elapsed * _MOST_NOISE >= estimate.velocity_doubt - CLEAR_VELOCITY
            )
        memory.instructive, memory.age = estimate.instructive, 0.0
        memory.state, memory.thrusts = estimate.state, estimate.thrusts


def _unit_attitude(state: ca.SX) -> ca.SX:
    state[QUATERNION] /= ca.norm_2(state[QUATERNION])
    return state


def _average(
    observed: Observed, past: ObserverMemory, model: Model, setup: Setup, now: Estimate
) -> None:
    middle = _unit_attitude((past.state + now.state) / 2)
    point = (model.rigid, middle), (model.thrusts, (past.thrusts + now.thrusts) / 2)
    specific_force, turning, fractions = (
        jit.at(value, *point, *model.on(setup), (model.input, now.acting))
        for value in (*model.accelerations_under(Correction()), model.fractions)
    )
    # Velocities are subtracted in the world frame, and only then rotated.
    to_body = rotation_matrix(middle[QUATERNION]).T
    slope, so_far = unpack((now.state - past.state) / past.age), observed.symbols
    seen = {
        "state": middle,
        "body_velocity": to_body @ unpack(middle).velocity,
        "thrust_fractions": fractions,
        "acceleration": to_body @ (slope.velocity + ca.vertcat(0, 0, GRAVITY)) - specific_force,
        "angular_acceleration": slope.body_rates - turning,
    }
    means = {
        name: ca.if_else(
            so_far.elapsed, followed(getattr(so_far, name), value, past.age, so_far.elapsed), value
        )
        for name, value in seen.items()
    }
    means["state"] = _unit_attitude(means["state"])
    observed.update(**means, elapsed=so_far.elapsed + past.age)
