"""A vehicle, and the world around it, in the Simulation Description Format."""

import logging
import math
import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from gustline.sim.plant import Physics
from gustline.sim.scenario import Scenario
from gustline.sim.scenario_tables import Aerodynamics
from gustline.vehicle import GRAVITY, Array, Vehicle

STEP = 0.001  # s
WORLD_MODEL = "vehicle"

# The torques of the default rotor drag are those of RotorS' Hummingbird, scaled by its 0.17 m arm:
# a rolling moment of 1e-6 beside a drag of 8.06428e-5, at hubs 9.5 mm above the centre of mass.
_ROLLING_LEVER_PER_ARM = 1e-6 / 8.06428e-5 / 0.17
_HUB_HEIGHT_PER_ARM = 0.0095 / 0.17
_FASTEST_JOINT = 3000.0  # rad/s: past π / STEP, Gazebo warns of aliasing
_TOKEN_SHARE = 1e-3  # of the vehicle's inertia, that a rotor's link gets since it must have some

_log = logging.getLogger(__name__)


def world(physics: Physics, scenario: Scenario) -> str:
    """The vehicle with its rotor drag, in air whose wind can be set over a topic."""
    rise = _tag("time_for_rise", STEP)
    parts = [
        _tag("physics", _tags(max_step_size=STEP, real_time_factor=0), name="step", type="dart"),
        _tag("gravity", (0, 0, -GRAVITY)),
        _plugin("physics", "Physics", []),
        _plugin(
            "wind-effects",
            "WindEffects",
            _tags(
                force_approximation_scaling_factor=0,
                horizontal=_tags(magnitude=[rise], direction=[rise]),
                vertical=[rise],
            ),
        ),
        _model(physics, WORLD_MODEL),
    ]
    if scenario.ground:
        plane = _tags(geometry=_tags(plane=_tags(normal=(0, 0, 1), size=(2000, 2000))))
        link = _tag("link", [_tag("collision", plane, name="plane")], name="plane")
        place = _tags(static="true", pose=(0, 0, physics.feet[0, 2], 0, 0, 0))
        parts.append(_tag("model", [*place, link], name="ground"))
    return _document(_tag("sdf", [_tag("world", parts, name="gustline")], version="1.9"))


def standalone_model(vehicle: Vehicle) -> str:
    """The vehicle file's own values, with stock plugins for all of its drag."""
    own = vehicle.drag
    in_plane = min(own.linear[:2]) if own else None
    scenario = Scenario(drag=Aerodynamics(rotor=in_plane), lag_factors=(1.0, 1.0))
    model = _model(Physics.of(vehicle, scenario), _identifier(vehicle))
    if own and in_plane is not None:
        x, y, z = np.subtract(own.linear, (in_plane, in_plane, 0))
        xx, yy, zz = own.quadratic
        damping = _tags(xU=-x, yV=-y, zW=-z, xUabsU=-xx, yVabsV=-yy, zWabsW=-zz)
        plain = _tags(link_name="body", disable_coriolis="true", disable_added_mass="true")
        model.append(_plugin("hydrodynamics", "Hydrodynamics", plain + damping))
    return _document(_tag("sdf", [model], version="1.9"))


def model_config(vehicle: Vehicle) -> str:
    """What lets a world include the model's folder."""
    parts = _tags(name=_identifier(vehicle), version="1.0")
    return _document(_tag("model", [*parts, _tag("sdf", "model.sdf", version="1.9")]))


def slowdown(physics: Physics) -> int:
    """How many times slower than the rotors their joints turn."""
    return (
        math.ceil(physics.max_speed / _FASTEST_JOINT) if physics.vehicle.motor.rotor_inertia else 10
    )


def _model(physics: Physics, name: str) -> Element:
    """The body's frame lies at the whole vehicle's centre of mass."""
    vehicle = physics.vehicle
    hubs = np.array([rotor.position for rotor in vehicle.rotors], dtype=float)
    if physics.has_default_drag and not hubs[:, 2].any():
        hubs[:, 2] = _HUB_HEIGHT_PER_ARM * vehicle.arm
    token = _TOKEN_SHARE * np.linalg.eigvalsh(physics.inertia)[0] / len(hubs)
    rotor_mass = token / max(np.sum(hubs**2, axis=1).max(), token / physics.mass * 1000)
    spinning = vehicle.motor.rotor_inertia * slowdown(physics) or token / 100
    rotor_inertia = spinning * np.diag([0.51, 0.51, 1.0])

    # The links' masses add up, so the body gets what the rotors leave.
    body_mass = physics.mass - len(hubs) * rotor_mass
    body_centre = -rotor_mass * hubs.sum(axis=0) / body_mass
    body_inertia = physics.inertia - _point_inertia(body_mass, body_centre)
    for hub in hubs:
        body_inertia = body_inertia - rotor_inertia - _point_inertia(rotor_mass, hub)

    box = _tags(geometry=_tags(box=_tags(size=2 * np.abs(physics.feet[0]))))
    body = [
        _inertial(body_mass, _possible(body_inertia), body_centre),
        _tag("collision", box, name="body"),
        _tag("visual", box, name="body"),
    ]
    model = _tag("model", [_tag("link", body, name="body")], name=name)
    disc = _tags(cylinder=_tags(radius=1.4 * vehicle.arm / len(hubs), length=vehicle.arm / 50))
    for index, hub in enumerate(hubs):
        link = [
            _tag("pose", (*hub, 0, 0, 0)),
            _inertial(rotor_mass, rotor_inertia, np.zeros(3)),
            _tag("visual", _tags(geometry=disc), name="disc"),
        ]
        joint = _tags(parent="body", child=f"rotor_{index}", axis=_tags(xyz=(0, 0, 1)))
        model.append(_tag("link", link, name=f"rotor_{index}"))
        model.append(_tag("joint", joint, name=f"rotor_{index}_joint", type="revolute"))
        model.append(_motor(physics, name, index))
    return model


def _motor(physics: Physics, model_name: str, index: int) -> Element:
    drag = physics.per_rotor_speed(physics.rotor_drag)
    rolling_lever = _ROLLING_LEVER_PER_ARM * physics.vehicle.arm if physics.has_default_drag else 0
    values = _tags(
        robotNamespace=model_name,
        commandSubTopic="command/motor_speed",
        actuator_number=index,
        jointName=f"rotor_{index}_joint",
        linkName=f"rotor_{index}",
        turningDirection=physics.vehicle.rotors[index].spin,
        motorType="velocity",
        maxRotVelocity=physics.max_speed,
        motorConstant=physics.thrust_coefficient,
        momentConstant=physics.vehicle.motor.yaw_arm,
        timeConstantUp=max(physics.lags[0], 1e-6),
        timeConstantDown=max(physics.lags[1], 1e-6),
        rotorDragCoefficient=drag,
        rollingMomentCoefficient=drag * rolling_lever,
        rotorVelocitySlowdownSim=slowdown(physics),
    )
    return _plugin("multicopter-motor-model", "MulticopterMotorModel", values)


def _point_inertia(mass: float, position: Array) -> Array:
    return mass * (position @ position * np.eye(3) - np.outer(position, position))


def _possible(inertia: Array) -> Array:
    """Gazebo refuses a link whose largest moment exceeds the sum of the others by any amount."""
    moments, axes = np.linalg.eigh(inertia)
    limit = (1 - 1e-6) * (moments[0] + moments[1])
    if moments[2] <= limit:
        return inertia
    cut = 100 * (1 - limit / moments[2])
    _log.info("Gazebo needs a possible inertia, so the largest moment is cut by %.1f%%.", cut)
    return axes @ np.diag([*moments[:2], limit]) @ axes.T


def _inertial(mass: float, inertia: Array, centre: Array) -> Element:
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = inertia
    moments = _tags(ixx=xx, ixy=xy, ixz=xz, iyy=yy, iyz=yz, izz=zz)
    return _tag("inertial", _tags(pose=(*centre, 0, 0, 0), mass=mass, inertia=moments))


def _identifier(vehicle: Vehicle) -> str:
    """The vehicle's name in the characters that a model's name and a topic may have."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", vehicle.name).strip("_")
    return name if name not in ("", "world") else WORLD_MODEL


def _plugin(file: str, name: str, values: list[Element]) -> Element:
    return _tag(
        "plugin", values, filename=f"gz-sim-{file}-system", name=f"gz::sim::systems::{name}"
    )


def _tag(tag: str, content: Any, **attributes: str) -> Element:
    """An element that holds a list of elements, text, or numbers."""
    element = Element(tag, attributes)
    if isinstance(content, list):
        element.extend(content)
    elif isinstance(content, str):
        element.text = content
    else:
        element.text = " ".join(f"{number:z.12g}" for number in np.ravel(content))
    return element


def _tags(**contents: Any) -> list[Element]:
    return [_tag(tag, content) for tag, content in contents.items()]


def _document(root: Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
