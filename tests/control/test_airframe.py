"""What the recorded set-up derives from a vehicle, against plain NumPy."""

import msgspec
import numpy as np
import pytest

from gustline import Vehicle
from gustline.control.model.airframe import Airframe
from gustline.vehicle.airframe import PRESETS, Rotor


def lopsided_hexarotor():
    angles = np.arange(6) * np.pi / 3
    rotors = [
        Rotor(position=(0.25 * np.cos(a) + 0.02, 0.2 * np.sin(a) - 0.01, 0.0), spin=spin)
        for a, spin in zip(angles, ("cw", "ccw") * 3, strict=True)
    ]
    inertia = ((0.02, 0.001, -0.002), (0.001, 0.025, 0.0), (-0.002, 0.0, 0.04))
    return msgspec.structs.replace(Vehicle.load("x500"), rotors=tuple(rotors), inertia=inertia)


@pytest.mark.parametrize("vehicle", [*map(Vehicle.load, PRESETS), lopsided_hexarotor()])
def test_the_airframe_agrees_with_numpy(vehicle):
    airframe, hover = Airframe.of(vehicle), vehicle.hover_fractions
    room = min(hover.min() - vehicle.motor.idle_fraction, 1 - hover.max())
    turning = np.linalg.solve(vehicle.inertia_matrix, vehicle.allocation[1:])
    for derived, expected in [
        (airframe.mixer, np.linalg.pinv(vehicle.allocation)),
        (airframe.inverse_inertia, np.linalg.inv(vehicle.inertia_matrix)),
        (airframe.hover_fractions, hover),
        (airframe.ability["authority"], np.abs(turning).sum(1) * room),
    ]:
        assert derived.full().squeeze() == pytest.approx(expected, rel=1e-9, abs=1e-12)
