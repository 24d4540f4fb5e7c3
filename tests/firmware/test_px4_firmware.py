"""PX4's back end. The flights need its SITL program, named by GUSTLINE_PX4."""

import json
import os

import numpy as np
import pytest

from gustline import State, Trajectory, Vehicle
from gustline.firmware.px4_sensors import GPS_DELAY, Sensors
from gustline.firmware.sortie import Sortie
from gustline.link.findings import NotReady
from gustline.link.mavlink.link import MavlinkLink
from gustline.link.mavlink.options import MavlinkOptions
from gustline.sim import Scenario

needs_px4 = pytest.mark.skipif(
    not os.environ.get("GUSTLINE_PX4"), reason="GUSTLINE_PX4 does not name PX4's SITL program"
)


def test_the_sensors_of_a_vehicle_that_faces_east_and_flies_north():
    state = State.at_rest((0, 111.195, 100))
    state.velocity, state.specific_force = np.array([0.0, 3, 1]), np.array([0, 1, 9.81])
    sensors = Sensors()
    (imu,) = sensors.read(0, state)
    assert (imu.xacc, imu.yacc, imu.zacc) == pytest.approx((0, -1, -9.81), abs=0.2)
    assert (imu.ymag, imu.zmag) == pytest.approx((-0.2, 0.45), abs=0.01)  # north is to its left
    assert imu.abs_pressure == pytest.approx(966.1, abs=0.1)  # the standard atmosphere at 400 m
    assert len(sensors.read(GPS_DELAY - 4000, state)) == 1
    state.position = np.zeros(3)  # The fix is of where it was.
    fix, _ = sensors.read(GPS_DELAY, state)
    assert (fix.lat, fix.lon) == pytest.approx((500_010_000, 100_000_000), abs=10)
    assert (fix.vn, fix.ve, fix.vd) == pytest.approx((300, 0, -100), abs=20)


@needs_px4
def test_one_command_takes_off_flies_lands_and_reports(gustline, tmp_path):
    path = ("circle:radius=2,speed=2", "--offset", "0,0,2", "--duration", "8")
    code, printed, _ = gustline(
        "fly", *path, "--sim", "px4", "--scenario", "gusty", "--out", tmp_path, "--json"
    )
    assert code == 0 and (tmp_path / "report.html").exists()
    assert json.loads(printed)["estimate_rmse"] < 0.05
    code, printed, _ = gustline("inspect", tmp_path / "autopilot.ulg")
    assert code == 0 and "commands" in printed and "rotor_speeds" not in printed


@needs_px4
def test_its_default_failsafe_is_refused():
    defaults = {"COM_OF_LOSS_T": 1.0, "COM_OBL_RC_ACT": 0}
    with pytest.raises(NotReady) as refusal:
        Sortie("px4", Vehicle.load("x500"), Scenario(), parameters=defaults)
    assert {name for each in refusal.value.findings for name in each.parameters} == set(defaults)


@pytest.fixture
def hovering():
    with Sortie("px4", Vehicle.load("x500"), Scenario()) as sortie:
        sortie.launch(Trajectory.circle(radius=1, speed=1, duration=8).shifted((-1, 0, 5)))
        yield sortie


@needs_px4
def test_a_restart_after_a_kill_does_not_take_the_vehicle_from_the_failsafe(hovering):
    hovering.lockstep.run(2.0)
    restarted = MavlinkLink(hovering.lockstep, Vehicle.load("x500"), MavlinkOptions())
    with pytest.raises(NotReady, match="in a failsafe"):
        restarted.offer()
    assert restarted.mode == "HOLD"


@needs_px4
def test_without_its_gps_px4_gets_the_vehicle_back(hovering, monkeypatch):
    read = Sensors.read
    monkeypatch.setattr(Sensors, "read", lambda *arguments: read(*arguments)[-1:])
    link = hovering.link
    assert link.wait(8.0, lambda: not link.engaged) and "no valid position" in link.ending
    link.wait(1.0)
    assert link.mode != "OFFBOARD" and hovering.world.truth.position[2] > 3
