"""Every packet, unit and sign. The bytes here are what cflib 0.1.34 and the firmware's C gave."""

import math
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gustline import State
from gustline.link.crazyflie import packets
from gustline.link.crazyflie.telemetry import Info, Telemetry, unpacked_quaternion
from gustline.link.crazyflie.thrust import thrust_value

LEVEL = np.array([1.0, 0.0, 0.0, 0.0])
# Ours, cflib's call for the same, and its bytes.
SENT = {
    "rates": (
        packets.rates(np.radians([10, 20, 30]), LEVEL, 35000),
        lambda cf: cf.commander.send_setpoint_manual(10, 20, 30, 50, True),
        "700b000020410000a0c10000f041b88801",
    ),
    "release": (
        packets.RELEASE,
        lambda cf: cf.commander.send_notify_setpoint_stop(),
        "710000000000",
    ),
    "move": (
        packets.move_by(np.array([0.5, -1, 2]), 1.5),
        lambda cf: cf.planner.go_to(0.5, -1, 2, 0, 1.5, relative=True),
        "800c0001000000003f000080bf00000040000000000000c03f",
    ),
    "take off": (
        packets.take_off(1.25, 2.5),
        lambda cf: cf.planner.takeoff(1.25, 2.5, yaw=None),
        "8007000000a03f000000000100002040",
    ),
    "land": (
        packets.land(-0.25, 3),
        lambda cf: cf.planner.land(-0.25, 3, yaw=None),
        "800800000080be000000000100004040",
    ),
    "arm": (packets.arm(True, 12), lambda cf: cf.supervisor.send_arming_request(True), "910101"),
    "position": (
        packets.pose(State((1, 2, 3), None)),
        lambda cf: cf.loc.send_extpos([1, 2, 3]),
        "600000803f0000004000004040",
    ),
    "pose": (
        packets.pose(State((1, 2, 3), (0.8, 0, 0.36, 0.48))),
        lambda cf: cf.loc.send_extpose([1, 2, 3], [0, 0.36, 0.48, 0.8]),
        "61080000803f000000400000404000000000ec51b83e8fc2f53ecdcc4c3f",
    ),
}
# x, y, z and w, and what the firmware's `quatcompress` makes of them.
PACKED = {
    (0.1, -0.2, 0.3, 0.9274): 0xC48A44D9,
    (-0.8, 0.36, 0.0, 0.48): 0x3048035B,
    (0.3, 0.7, -0.6, -0.2449): 0x4D9ECAB1,
    (0.2, 0.1, -0.9, 0.3742): 0xA919230E,
}


def by_cflib(call):
    pytest.importorskip("cflib", reason="cflib is not installed; it is the extra `crazyflie`")
    from cflib import crazyflie

    sent = []
    cf = SimpleNamespace(
        send_packet=sent.append,
        add_port_callback=lambda *_: None,
        platform=SimpleNamespace(get_protocol_version=lambda: 12),
    )
    cf.commander, cf.planner = crazyflie.Commander(cf), crazyflie.HighLevelCommander(cf)
    cf.supervisor, cf.loc = crazyflie.Supervisor(cf), crazyflie.Localization(cf)
    call(cf)
    return bytes([sent[0].port << 4 | sent[0].channel, *sent[0].data])


@pytest.mark.parametrize("name", SENT)
def test_a_packet_has_its_known_bytes(name):
    assert SENT[name][0].hex() == SENT[name][2]


@pytest.mark.parametrize("name", SENT)
def test_cflib_sends_the_same(name):
    assert by_cflib(SENT[name][1]) == SENT[name][0]


def test_older_firmware_is_armed_on_the_platform_port():
    assert packets.arm(False, 11).hex() == "d00100"


def test_the_yaw_rate_is_that_of_the_heading():
    attitude, rates = Rotation.from_euler("ZYX", (2.0, 0.4, -0.5)), np.array([0.3, -1.0, 0.7])
    later = attitude * Rotation.from_rotvec(1e-6 * rates)
    packet = packets.rates(rates, attitude.as_quat(scalar_first=True), 0)
    turning = math.degrees(later.as_euler("ZYX")[0] - 2.0) / 1e-6
    assert struct.unpack_from("<f", packet, 10)[0] == pytest.approx(turning, rel=1e-4)


@pytest.mark.parametrize("xyzw", PACKED)
def test_quaternions_unpack(xyzw):
    found = Rotation.from_quat(unpacked_quaternion(PACKED[xyzw]), scalar_first=True)
    assert found.approx_equal(Rotation.from_quat(xyzw), atol=3e-3)


def motion(stamp, packed=3 << 30):
    values = 1500, -250, 1000, 100, -2000, 30, packed, 3850, 0x31E, 41000, 40000
    return b"\2" + stamp.to_bytes(3, "little") + struct.pack("<6hI4H", *values)


def test_a_reading_is_in_our_units_and_frames():
    telemetry = Telemetry(10)
    inertial = struct.pack("<3h3e4H", 100, 200, -300, 0.25, -0.5, 1, 0, 13107, 52428, 65535)
    assert telemetry.read(b"\1\xe7\3\0" + inertial) is None
    reading = telemetry.read(motion(1000))
    state = reading.state
    assert (reading.stamp, reading.asked_thrust, reading.thrust) == (10**9, 41000, 40000)
    assert [*state.position, *state.velocity] == [1.5, -0.25, 1, 0.1, -2, 0.03]
    assert state.body_rates == pytest.approx((0.1, -0.2, -0.3))
    assert state.specific_force == pytest.approx((2.4525, -4.905, 9.81))
    assert state.voltage == 3.85 and reading.throttles.tolist() == [0, 0.2, 0.8, 1]
    hovering = Info.ARMED | Info.ARMS_ITSELF | Info.CAN_FLY | Info.FLYING
    assert reading.info == hovering | Info.PLANNER_ACTIVE | Info.PLAN_FINISHED
    assert telemetry.read(motion(1010)).state.body_rates is None


def test_stamps_go_on_past_their_wrap():
    telemetry = Telemetry(10)
    before, after = (telemetry.read(motion(stamp)).stamp for stamp in (2**24 - 4, 6))
    assert after - before == 10_000_000


def test_thrust_is_a_share_of_the_full_force_and_never_stops_a_motor():
    assert [thrust_value(newtons, 0.48) for newtons in (0.12, 0.6)] == [16384, 65535]
    assert thrust_value(0.0, 0.48) / 65535 * 0.12 > 0.01282  # the firmware's THRUST_MIN [N]
