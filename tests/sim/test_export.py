import runpy
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
from rotorpy.vehicles.multirotor import Multirotor

from benchmarks.cases import HEXAROTOR, HUMMINGBIRD
from gustline.vehicle import Drag, Rotor

replace = msgspec.structs.replace
AWKWARD_NAME = '"""</model><script>\n\'; raise SystemExit #'


def test_an_sdf_models_links_add_up_to_the_vehicle(gustline, tmp_path):
    shifted = [
        Rotor(position=tuple(np.add(r.position, (0.02, -0.01, 0.05)).tolist()), spin=r.spin)
        for r in HEXAROTOR.rotors
    ]
    inertia = ((0.075, 0.002, 0.001), (0.002, 0.08, 0.0), (0.001, 0.0, 0.135))
    motor = replace(HEXAROTOR.motor, rotor_inertia=1e-4)
    vehicle = replace(
        HEXAROTOR, name=AWKWARD_NAME, rotors=tuple(shifted), inertia=inertia, motor=motor
    )
    vehicle.save(tmp_path / "vehicle.toml")
    assert gustline("export", tmp_path / "vehicle.toml", "--out", tmp_path)[0] == 0

    model = ElementTree.parse(tmp_path / "model.sdf").find("model")
    mass, moment, total = 0.0, np.zeros(3), np.zeros((3, 3))
    for link in model.iter("link"):
        poses = (link.findtext(path, "0 0 0").split()[:3] for path in ("pose", "inertial/pose"))
        m, r = float(link.findtext("inertial/mass")), sum(np.array(p, float) for p in poses)
        own = [
            [link.findtext(f"inertial/inertia/i{min(a, b)}{max(a, b)}") for a in "xyz"]
            for b in "xyz"
        ]
        mass, moment = mass + m, moment + m * r
        total += np.array(own, float) + m * (r @ r * np.eye(3) - np.outer(r, r))
    assert (mass, *moment) == pytest.approx((3.4, 0, 0, 0), abs=1e-9)
    np.testing.assert_allclose(total, inertia, atol=1e-10)
    assert [tag.text for tag in model.iter("turningDirection")] == ["cw", "ccw"] * 3
    assert ElementTree.parse(tmp_path / "model.config").findtext("name") == model.get("name")


def test_exported_parameters_give_rotorpy_the_vehicles_forces(gustline, tmp_path):
    drag = Drag(linear=(0.1, 0.1, 0.2), quadratic=(0.01, 0.02, 0.03))
    replace(HUMMINGBIRD, name=AWKWARD_NAME, drag=drag).save(tmp_path / "vehicle.toml")
    assert (
        gustline("export", tmp_path / "vehicle.toml", "--to", "rotorpy", "--out", tmp_path)[0] == 0
    )

    module = runpy.run_path(str(tmp_path / "rotorpy_params.py"))
    assert module["name"] == AWKWARD_NAME
    wrench, still = Multirotor(module["quad_params"]).compute_body_wrench, np.zeros(3)
    force, _ = wrench(still, np.full(4, 453.2295), np.array([2.0, -1.0, 2.0]))
    np.testing.assert_allclose(force, (-0.26, 0.16, 0.716 * 9.81 - 0.58), rtol=1e-3)
    _, torque = wrench(still, np.array([500.0, 0, 0, 0]), still)
    np.testing.assert_allclose(torque, 8.54858e-6 * 500**2 * np.array([0, -0.17, 0.016]), rtol=1e-4)


def test_an_unknown_target_lists_the_known(gustline, tmp_path):
    code, _, errors = gustline("export", "x500", "--to", "airsim", "--out", tmp_path)
    assert code == 2 and "gazebo or rotorpy" in errors and not list(tmp_path.iterdir())
