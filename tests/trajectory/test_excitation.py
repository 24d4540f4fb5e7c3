import numpy as np
import pytest

from gustline import InputError, Vehicle
from gustline.trajectory.excitation import excitation
from gustline.trajectory.feasibility import demand
from gustline.vehicle import Frame


@pytest.mark.parametrize(("name", "radius"), [("crazyflie", 0.2), ("x500", 1.0)])
def test_a_flight_planned_from_the_frame_is_safe_for_the_vehicle(name, radius):
    vehicle = Vehicle.load(name)
    path = excitation(Frame(mass=vehicle.mass, rotors=vehicle.rotors), duration=15, radius=radius)
    t = np.linspace(0, path.duration, 1500)
    assert np.linalg.norm(path.evaluate(t)[:, :3] - (0, 0, 2), axis=1).max() <= radius
    assert np.abs(path.evaluate(t[[0, -1]], 1)).max() < 1e-3
    need = demand(path, vehicle)
    assert 0.15 < need.least < need.most - 0.1 < 0.75


def test_too_short_a_flight_is_refused():
    with pytest.raises(InputError, match="duration"):
        excitation(Vehicle.load("hummingbird"), duration=2)
