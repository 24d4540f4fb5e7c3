"""The whole link, against a simulated Crazyflie in lockstep."""

import math
import os
import signal
import struct

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.crazyflie.board import Board
from benchmarks.crazyflie.controllers import NO_FIRMWARE, VARIABLE, Firmware, Rates
from benchmarks.crazyflie.flights import VEHICLE, by_gustline, linked, on_mocap
from gustline import InputError, State, Trajectory
from gustline.link import LinkError, NotReady, crazyflie
from gustline.link.crazyflie.checks import check
from gustline.link.crazyflie.connection import Connection
from gustline.link.crazyflie.flying import Crazyflie
from gustline.link.crazyflie.options import CrazyflieOptions
from gustline.link.transport import Wishes
from gustline.logs import read_logs
from gustline.sim import Flight, Link, Scenario

CIRCLE = Trajectory.circle(radius=0.5, speed=1, duration=4, yaw="path").shifted((-0.5, 0, -1.4))
MOVES_MOTORS = (0x70, 0x71, 0x80, 0x91, 0xD0)


def standing(**options):
    return Board(VEHICLE, Scenario(), **options)


def command(board, path=None, out=None, vehicle=VEHICLE, **wishes):
    options = CrazyflieOptions(out=out, patience=1.0)
    return Crazyflie(lambda: board, vehicle, options).run(path, Wishes(**wishes))


def circling(board):
    link = linked(board)
    link.take_off(0.6)
    link.engage()
    link.set_reference(CIRCLE)
    link.wait(2.0)
    assert link.mode == "RATES" and math.hypot(*link.state.velocity) > 0.8
    return link


def holds_still(board):
    truth = board.world.truth
    return board.plan and truth[2] > 0.4 and math.hypot(*truth[7:10]) < 0.1


def has_landed(board):
    board.idle(0.3)
    return board.world.truth[2] < 0.01 and not (board.setpoint or board.world.crash)


def test_one_command_arms_flies_lands_and_records(tmp_path):
    board = on_mocap(None, seed=0)
    board.arms_itself, board.boot = False, 2**24 - 11_000
    assert command(board, CIRCLE, tmp_path, arm=True)
    assert has_landed(board) and board.closed and not board.armed
    flight = Flight.load(tmp_path / "flight.parquet")
    assert flight.time[-1] > CIRCLE.duration and flight.rmse < 0.03
    # The preset's centre of mass lies ahead and to the right, under M1.
    assert np.nanmean(flight.throttles, axis=0).argmax() == 0
    assert read_logs(tmp_path / "flight.parquet")[0].commands is not None


@pytest.mark.parametrize(("mass", "built"), [(0.03, 0.72), (0.033, 0.48)])
def test_thrust_means_the_same_on_both_sides(mass, built):
    board = standing(full_thrust=built, yaw=2.0)
    link = linked(board, replace(VEHICLE, mass=mass))
    link.take_off(0.6)
    link.engage()
    assert link.full_thrust == pytest.approx(built * mass / VEHICLE.mass, rel=0.01)
    link.wait(2.0)
    assert board.setpoint.thrust / 65535 * built == pytest.approx(VEHICLE.mass * 9.81, rel=0.02)
    assert link.delay == pytest.approx(0.004, abs=0.002)


def test_a_hover_thrust_that_disagrees_is_refused_and_landed(tmp_path, caplog):
    board = standing()
    assert not command(board, CIRCLE, tmp_path, replace(VEHICLE, mass=0.02), arm=True)
    assert "thrust of 41%, and the firmware needs 6" in caplog.text
    assert has_landed(board) and not any(packet[0] == 0x70 for packet in board.heard)


def test_a_hand_back_holds_the_vehicle_though_packets_are_lost():
    link = circling(board := standing())
    losses = iter([0x80, 0x71])
    due = [next(losses)]

    def loses(packet):
        if is_lost := packet[0] == due[0]:
            due[0] = next(losses, None)
        return is_lost

    board.loses = loses
    link.hand_back()
    link.wait(2.5)
    assert due == [None] and holds_still(board) and link.mode == "HIGH_LEVEL"
    link.engage()
    assert link.engaged


def test_ctrl_c_lands_and_saves(tmp_path):
    board = standing()
    board.arms_itself, board.protocol = False, 10

    def interrupt_once_flying(packet):
        if packet[0] == 0x70 and sum(heard[0] == 0x70 for heard in board.heard) == 50:
            os.kill(os.getpid(), signal.SIGINT)

    board.loses = interrupt_once_flying
    assert command(board, None, tmp_path, arm=True)
    assert has_landed(board) and len(Flight.load(tmp_path / "flight.parquet").time) >= 50


def test_without_states_it_hands_back_over_the_uplink():
    link = circling(board := standing())
    board.loses = lambda packet: packet[0] == 0x52
    link.wait(3.0)
    assert link.ending == "No state arrived." and holds_still(board)
    assert math.dist(board.world.truth[:3], link.state.position) < 1.0
    link.close()
    board.idle(2.0)
    assert has_landed(board)


def test_after_the_estimate_jumps_down_the_motors_do_not_stop_in_the_air():
    link = circling(board := standing())
    sense = board.world.sense

    def lower():
        state = sense()
        state.position = state.position - (0, 0, 2.5)
        return state

    board.world.sense = lower
    link.wait(1.0)
    link.close()
    assert "jumped by 2.5 m" in link.ending and has_landed(board)
    assert np.array(board.track)[:, 2].max() < 1.5


def test_a_jump_of_the_estimate_hands_back():
    link = circling(board := standing())
    board.forced["stateEstimateZ.x"] = lambda x: x + 20_000
    link.wait(2.5)
    assert "jumped by 20.0 m" in link.ending and holds_still(board)


def test_losing_control_hands_back():
    link = circling(board := standing())
    start = board.tick
    board.forced["stateEstimateZ.y"] = lambda y: 2.5 * (board.tick - start)
    board.forced["stateEstimateZ.vy"] = lambda vy: 2500
    link.wait(3.0, lambda: not link.engaged)
    link.wait(0.2)
    assert link.ending.startswith("Control was lost") and link.mode == "HIGH_LEVEL"


@pytest.mark.parametrize("thrust", [0, 55555])
def test_a_receiver_on_board_wins(thrust):
    link = circling(board := standing())
    board.command(Rates(0, 0, 0, thrust), 3)
    link.wait(0.05)
    board.heard.clear()
    with pytest.raises(LinkError, match="that stands"):
        link.engage()
    link.close()
    board.idle(0.05)
    assert link.overruled and not any(packet[0] in MOVES_MOTORS for packet in board.heard)


def test_after_landing_under_gustline_the_motors_stop():
    link = circling(board := standing())
    link.descend()
    link.wait(5.0)
    link.hand_back()
    link.wait(0.3)
    assert has_landed(board)


def test_a_hovering_vehicle_is_taken_over_and_left_holding(tmp_path):
    linked(board := standing()).take_off(0.6)
    assert command(board, CIRCLE, tmp_path)
    board.idle(2.0)
    assert holds_still(board)


def test_damaged_late_and_foreign_packets_are_dropped_and_counted():
    link = circling(board := standing())
    now = board.tick.to_bytes(3, "little")
    late = b"\x52\2" + (board.tick - 300).to_bytes(3, "little")
    for packet in (
        b"\x52",
        b"\x52\2" + now + bytes(5),
        b"\x52\x09" + now + bytes(24),
        b"\x52\2" + now + b"\xff" * 24,
        late + struct.pack("<6hI4H", *[0] * 6, 3 << 30, 0, 0, 7, 0),
        b"\xf0abc",
    ):
        board.answer(packet)
    link.wait(0.5)
    assert link.complaints.count == 6 and link.engaged and link.flight().max_error < 0.05


@pytest.mark.parametrize(
    ("forced", "words"),
    [
        ({"stateEstimateZ.vx": 400}, "no valid position"),
        ({"pm.state": 1}, "on its charger"),
        ({"pm.state": 3, "pm.vbatMV": 3100}, "has 3.10 V"),
        ({"supervisor.info": 0x20}, "has tumbled"),
        ({"supervisor.info": 0x40}, "locked"),
        ({"supervisor.info": 0}, "cannot be armed"),
        ({"supervisor.info": 0x1E, "stabilizer.thrust": 9}, "Someone else's"),
    ],
)
def test_a_vehicle_that_is_not_fit_is_refused(forced, words):
    board = standing()
    board.forced = {name: lambda _, value=value: value for name, value in forced.items()}
    finding = check(Connection(board, VEHICLE, CrazyflieOptions()))[0]
    assert finding.refuses and words in finding.problem


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("device", "Crazyflie Bolt", "does not make its thrust a force"),
        ("link", Link(state_delay=0.04, command_delay=0.04, jitter=0.0, loss=0.0), "takes 80 ms"),
        ("loses", lambda packet: packet[0] == 0x52 and packet[3] % 2, "comes at"),
    ],
)
def test_a_link_that_is_not_fit_is_refused(name, value, words):
    setattr(board := standing(), name, value)
    with pytest.raises(NotReady, match=words):
        linked(board).take_off(1.0)


def test_nothing_is_changed_or_started_unless_a_flag_asks(tmp_path, capsys):
    board = standing()
    board.parameters["stabilizer.controller"] = 2
    assert not command(board, check=True)
    assert "stabilizer.controller is 2" in capsys.readouterr().out
    assert board.parameters["stabilizer.controller"] == 2
    assert command(board, check=True, set_parameters=True)
    assert board.parameters["stabilizer.controller"] == 1
    assert not command(board, CIRCLE, tmp_path)
    assert not command(board, CIRCLE.shifted((0, 0, -0.5)), tmp_path, arm=True)
    said = capsys.readouterr().out
    assert "Add --arm" in said and "Raise it with --offset" in said
    assert not any(packet[0] in MOVES_MOTORS for packet in board.heard)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("protocol", 9, "too old"),
        ("loses", lambda packet: True, "no Crazyflie has answered"),
        ("parameters", {}, "lacks stabilizer.controller"),
    ],
)
def test_what_cannot_be_flown_is_named_at_once(name, value, words):
    setattr(board := standing(), name, value)
    with pytest.raises(InputError, match=words):
        command(board, check=True)
    assert board.closed


def test_a_program_connects_and_leaving_the_block_lands(monkeypatch):
    board = standing()
    monkeypatch.setattr(crazyflie, "CflibRadio", lambda _: board)
    with crazyflie.connect("radio://0/80/2M", VEHICLE) as link:
        link.take_off(0.6)
        link.engage()
        link.set_reference((0.3, 0, 0.6))
        assert link.wait(5.0, lambda: link.finished)
        link.wait(1.0)  # It still moves, and the firmware would land it where that ends.
    assert has_landed(board) and board.world.truth[0] == pytest.approx(0.3, abs=0.1)


def test_poses_from_motion_capture_are_passed_on():
    poses = iter([State((1, 2, 3), None), State((math.nan, 0, 0), None)])
    connection = Connection(
        board := standing(), VEHICLE, CrazyflieOptions(), lambda: next(poses, None)
    )
    assert [p for p in board.heard if p[0] == 0x60] == [b"\x60" + struct.pack("<3f", 1, 2, 3)]
    assert connection.complaints.counts == {"a pose": 1}


@pytest.mark.skipif(VARIABLE not in os.environ, reason=NO_FIRMWARE)
def test_the_firmwares_own_rate_controller_follows_every_axis():
    errors, link = by_gustline(on_mocap(Firmware(), seed=0), CIRCLE)
    assert link.ending is None and errors.max() < 0.03
    assert np.ptp(link.flight().quaternion_wxyz[:, 3]) > 0.5
