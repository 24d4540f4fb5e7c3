"""What PX4's messages and parameters mean. The expected values are worked by hand."""

import math

import numpy as np
import pytest

from gustline import Settings, State, Vehicle
from gustline.link.controllers import command_of
from gustline.link.findings import NotReady
from gustline.link.mavlink.dialect import mavlink
from gustline.link.mavlink.px4 import PX4, SAFE_PARAMETERS
from gustline.link.mavlink.px4_airframe import authority

X500 = Vehicle.load("x500")
DEFAULTS = {
    "THR_MDL_FAC": 0.0,
    "MPC_THR_HOVER": 0.5,
    "MC_BAT_SCALE_EN": 0,
    "COM_OF_LOSS_T": 1.0,
    "COM_OBL_RC_ACT": 0,
    "COM_RC_IN_MODE": 3,
    "CBRK_FLIGHTTERM": 121212,
    "MAV_FWDEXTSP": 1,
}
OUTDOORS, INDOORS, LOST = 0b111111, 0b101111, 0b100101


def px4(flags=OUTDOORS, version=(1, 15, 0), kind=2, mode=0x03040000, status=4, **changes):
    autopilot = PX4(DEFAULTS | SAFE_PARAMETERS | changes, X500, version=version)
    autopilot.latest = {
        "HEARTBEAT": mavlink.MAVLink_heartbeat_message(kind, 12, 129, mode, status, 3),
        "ESTIMATOR_STATUS": mavlink.MAVLink_estimator_status_message(0, flags, *[0] * 8),
    }
    return autopilot


def refusals(autopilot):
    return [finding for finding in autopilot.checks() if finding.refuses]


@pytest.mark.parametrize(
    ("number", "name", "obeys"),
    [
        (0x00060000, "OFFBOARD", True),
        (0x03040000, "HOLD", False),
        (0x00030000, "POSITION", False),
        (0x0B040000, "MODE_4_11", False),
    ],
)
def test_modes(number, name, obeys):
    autopilot = px4(mode=number)
    assert (autopilot.mode(), autopilot.obeys) == (name, obeys)


@pytest.mark.parametrize(
    ("frame", "velocity"),
    [(mavlink.MAV_FRAME_LOCAL_NED, (0, 2, -1)), (mavlink.MAV_FRAME_BODY_FRD, (2, 0, -1))],
)
def test_odometry_of_a_vehicle_that_faces_east_and_climbs_that_way(frame, velocity):
    east, unknown = (math.sqrt(0.5), 0, 0, math.sqrt(0.5)), [math.nan] * 21
    message = mavlink.MAVLink_odometry_message(
        1_500_000, 1, frame, 1, 2, -3, east, *velocity, 0.1, 0.2, 0.3, unknown, unknown, 7
    )
    autopilot = px4()
    autopilot.latest["ODOMETRY"] = message
    stamp, state = autopilot.read(message)
    assert (stamp, autopilot.resets()) == (1_500_000_000, 7)
    np.testing.assert_allclose(state.position, (2, 1, 3))
    np.testing.assert_allclose(state.velocity, (2, 0, 1), atol=1e-12)
    np.testing.assert_allclose(state.quaternion_wxyz, (1, 0, 0, 0), atol=1e-12)
    np.testing.assert_allclose(state.body_rates, (0.1, -0.2, -0.3))


@pytest.mark.parametrize(
    ("parameters", "voltage", "expected"),
    [
        ({"THR_MDL_FAC": 0.0}, None, 0.6),
        ({"THR_MDL_FAC": 1.0}, None, 0.36),
        ({"THR_MDL_FAC": 0.25}, 14.0, 0.54),
        ({"MC_BAT_SCALE_EN": 1, "BAT1_N_CELLS": 4, "BAT1_V_CHARGED": 4.2}, 14.0, 0.5),
        ({"MC_BAT_SCALE_EN": 1, "BAT1_N_CELLS": 4, "BAT1_V_CHARGED": 4.2}, 17.0, 0.6),
        ({"MC_BAT_SCALE_EN": 1, "BAT1_N_CELLS": 4, "BAT1_V_CHARGED": 4.2}, 12.0, 0.6 / 1.3),
    ],
)
def test_the_thrust_that_becomes_a_throttle_of_sixty_percent(parameters, voltage, expected):
    state = State.at_rest((0, 0, 0))
    state.voltage = voltage
    command = command_of(X500, np.full(4, 0.36), voltage)
    assert PX4(parameters, X500).thrust(command, state) == pytest.approx(expected)


def test_its_defaults_are_refused_and_the_cures_pass():
    cures = {}
    for finding in refusals(px4(**DEFAULTS)):
        cures |= finding.parameters
    assert cures == SAFE_PARAMETERS
    assert not list(px4(**cures).checks())


@pytest.mark.parametrize(
    ("setup", "named"),
    [
        ({"COM_OF_LOSS_T": 0.5}, "COM_OF_LOSS_T"),
        ({"COM_OF_LOSS_T": 0.02}, "COM_OF_LOSS_T"),
        *(({"COM_OBL_RC_ACT": action}, "COM_OBL_RC_ACT") for action in (0, 1, 2, 4, 6, 7)),
        ({"flags": INDOORS}, "COM_OBL_RC_ACT to 0"),
        ({"flags": INDOORS, "COM_OBL_RC_ACT": 0, "COM_RC_IN_MODE": 4}, "COM_RC_IN_MODE"),
        ({"flags": LOST}, "no valid position"),
        ({"status": mavlink.MAV_STATE_CRITICAL}, "in a failsafe"),
        ({"MAV_FWDEXTSP": 0}, "MAV_FWDEXTSP"),
        ({"kind": mavlink.MAV_TYPE_DODECAROTOR}, "MAV_TYPE"),
        ({"version": (1, 13, 3)}, "1.13.3"),
    ],
)
def test_each_fault_is_refused_by_name(setup, named):
    (finding,) = refusals(px4(**setup))
    assert named in str(finding)


def test_indoors_it_passes_with_a_pilot_but_does_not_take_off():
    autopilot = px4(INDOORS, COM_OBL_RC_ACT=0)
    assert not refusals(autopilot)
    with pytest.raises(NotReady, match="global position"):
        list(autopilot.take_off(2.0))


def test_the_rate_loops_lag_follows_from_its_gains_unless_the_user_gave_one():
    # Each of four rotors of 8.549 N, 0.174 m out, changes by √½ per unit of torque.
    expected = 4 * 8.54858 * 0.174 * math.sqrt(0.5) / 0.02389
    assert authority(X500, 1.0)[:2] == pytest.approx(expected)
    gains = {"K": 1.0, "P": 0.15, "D": 0.003}
    named = {f"MC_{a}RATE_{term}": g for a in ("ROLL", "PITCH") for term, g in gains.items()}
    autopilot = px4(THR_MDL_FAC=1.0, **named)
    assert autopilot.settings(Settings()).rate_time_constant == pytest.approx(0.0579, abs=1e-4)
    assert autopilot.settings(Settings(rate_time_constant=0.1)).rate_time_constant == 0.1


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({}, [0.2, 0.1, 0.5, 0.3]), ({"PWM_MAIN_TIM0": -3}, None), ({"PWM_MAIN_FUNC4": 0}, None)],
)
def test_throttles_come_in_the_vehicle_files_order_or_not_at_all(changes, expected):
    # Its first two motors are the file's in reverse, and its last two are wired crosswise.
    rotors = [(-1, -1, 0.05), (1, 1, 0.05), (1, -1, -0.05), (-1, 1, -0.05)]
    wiring = {
        f"CA_ROTOR{index}_{key}": value
        for index, rotor in enumerate(rotors)
        for key, value in zip(("PX", "PY", "KM"), rotor, strict=True)
    }
    wiring |= {f"PWM_MAIN_FUNC{pin}": f for pin, f in enumerate((101, 102, 104, 103), start=1)}
    autopilot = px4(**wiring | {"PWM_MAIN_MIN4": 1100, "PWM_MAIN_MAX4": 1900} | changes)
    outputs = mavlink.MAVLink_servo_output_raw_message(0, 0, 1100, 1200, 1300, 1500, 0, 0, 0, 0)
    autopilot.latest["SERVO_OUTPUT_RAW"] = outputs
    assert autopilot.throttles() == pytest.approx(expected)
