"""Thrust through mavros, against the stand-ins' own curves."""

from types import SimpleNamespace

import pytest
from link.mavlink.stand_in import FULL, PX4, VEHICLE, Copter
from link.ros.loopback import Loopback
from msgspec.structs import replace

from gustline.link.controllers import command_of
from gustline.link.ros import mavros


@pytest.fixture(autouse=True)
def asks_at_every_tick(monkeypatch):
    monkeypatch.setattr(mavros, "_ASK_PERIOD", 0.0)


def behind_mavros(parameters, mode, vehicle=VEHICLE):
    bus = Loopback()
    bus.parameters["mavros/param"] = parameters
    autopilot = mavros.Mavros(bus, vehicle)
    bus.send("mavros/state", SimpleNamespace(connected=True, armed=True, mode=mode))
    for _ in range(3):
        autopilot.tick()
    return autopilot


@pytest.mark.parametrize(("kind", "mode"), [(Copter, "GUIDED"), (PX4, "OFFBOARD")])
@pytest.mark.parametrize("weights", [0.5, 1.0, 1.4])
def test_the_rotors_give_the_thrust_that_was_asked(kind, mode, weights):
    copter = kind(5.0)
    autopilot = behind_mavros(copter.parameters, mode)
    field = autopilot.thrust(
        command_of(VEHICLE, weights * VEHICLE.hover_fractions, None), copter.state
    )
    assert autopilot.obeys
    assert FULL * copter.throttle(field) ** 2 == pytest.approx(weights * VEHICLE.mass * 9.81)


def test_it_waits_for_the_whole_curve():
    parameters = {"MPC_THR_HOVER": 0.7}
    autopilot = behind_mavros(parameters, "OFFBOARD")
    assert not autopilot.obeys and "param plugin" in str(autopilot.findings[0])
    parameters["THR_MDL_FAC"] = 0.3
    autopilot.tick()
    autopilot.tick()
    assert autopilot.obeys and not autopilot.findings


def test_a_curve_that_was_made_linear_by_hand_is_refused():
    edited = replace(VEHICLE, motor=replace(VEHICLE.motor, thrust_curve=(0, 1, 0)))
    autopilot = behind_mavros(Copter.STOCK | Copter.SAFE, "GUIDED", edited)
    assert not autopilot.obeys and "MOT_THST_HOVER" in str(autopilot.findings[0])


def test_thrust_that_would_be_read_as_a_climb_rate_is_not_sent():
    autopilot = behind_mavros(Copter.STOCK, "GUIDED")
    assert not autopilot.obeys and "Set GUID_OPTIONS to 8" in str(autopilot.findings[0])
