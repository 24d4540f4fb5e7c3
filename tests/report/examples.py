"""Results to make pages of."""

import dataclasses

import msgspec
import numpy as np

from gustline import Vehicle
from gustline.identify.result import Estimate, Identification, Prediction, Span, ThrustCurve
from gustline.sim.flight import ARRAYS
from gustline.sim.recipe import Recipe

SCRIPT = "<script>alert(1)</script>"


def flown(learner="adaptive", duration=3.0, changes=None, **options):
    """A circle in wind, with sensor noise."""
    return (
        Recipe(
            trajectory="circle:radius=3,speed=4,duration=20,ramp=1.5",
            learner=learner,
            scenario="windy",
            duration=duration,
            changes=changes or {},
            **options,
        )
        .prepare()
        .fly()
    )


def repeated(flight, steps):
    """The same flight over and over, with as many drag snapshots as a recording holds."""
    rows = np.arange(steps) % len(flight.time)
    arrays = {
        name: array[rows]
        for name in (*ARRAYS, "status")
        if (array := getattr(flight, name)) is not None
    }
    time = flight.setup.dt * np.arange(steps)
    drag = [msgspec.structs.replace(flight.drag[-1], time=t) for t in time[:: steps // 40].tolist()]
    return dataclasses.replace(flight, **arrays | {"time": time}, drag=tuple(drag))


def identified(name="hummingbird"):
    time, throttle = np.linspace(0, 2, 50), np.linspace(0, 1, 11)
    return Identification(
        method="joint",
        vehicle=msgspec.structs.replace(Vehicle.load("hummingbird"), name=name),
        parameters={"time_constant": Estimate(value=0.02, low=0.019, high=0.021, unit="s")},
        undetermined={"inertia_zz": "The flight has too little yaw."},
        next_steps=("Fly `gustline plan identification`.",),
        spans=(
            Span(source=name, start=0, end=2, dropped="on the ground"),
            Span(source=name, start=2, end=14),
        ),
        predictions=(
            Prediction(
                name="accel_z",
                unit="m/s²",
                score=0.99,
                time=tuple(time),
                measured=tuple(np.sin(time)),
                predicted=tuple(0.9 * np.sin(time)),
            ),
        ),
        thrust_curve=ThrustCurve(
            throttle=tuple(throttle),
            thrust=tuple(6 * throttle**2),
            low=tuple(5.8 * throttle**2),
            high=tuple(6.2 * throttle**2),
            flown=(0.4, 0.7),
        ),
    )
