"""Flights against the stand-in autopilots, in lockstep."""

import math
import os
import runpy
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from link.mavlink.stand_in import PX4, VEHICLE, Copter, Lockstep, mav

from gustline import Setpoint, Trajectory
from gustline.link import LinkError, NotReady
from gustline.link.live import line
from gustline.link.mavlink import flying
from gustline.link.mavlink.link import MavlinkLink
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.mavlink.port import DAMAGED, FOREIGN, LATE
from gustline.sim import Flight

CIRCLE = Trajectory.circle(radius=2, speed=2.5, duration=8).shifted((-2, 0, 3))
BOTH = pytest.mark.parametrize("kind", [Copter, PX4])


def linked(kind=Copter, height=5.0, steps=1, **parameters):
    copter = kind(height, **parameters)
    wire = Lockstep(copter, steps)
    return copter, wire, MavlinkLink(wire, VEHICLE, MavlinkOptions())


def manoeuvring(kind=Copter):
    copter, wire, link = linked(kind)
    link.engage()
    link.set_reference(CIRCLE)
    link.wait(4)
    assert link.engaged and math.hypot(*copter.state.velocity) > 1.5
    return copter, wire, link


def is_held(copter, link, mode):
    link.wait(4)
    hovers = math.hypot(*copter.state.velocity) < 0.2 and copter.state.position[2] > 2
    return hovers and copter.mode == mode and not link.engaged


@BOTH
def test_one_command_takes_off_flies_lands_and_records(kind, command, gustline, tmp_path):
    copter, path, truth = kind(), "circle:radius=2,speed=2,duration=8", []
    wire = Lockstep(copter, 1)
    wire.events = [(i, lambda: truth.append(copter.state.position)) for i in range(0, 6000, 10)]
    code, output, errors = command(wire, path, "--arm")
    assert code == 0, errors
    assert "Ready to fly" in output
    assert not copter.armed and wire.closed and not copter.count("PARAM_SET")
    flight = Flight.load(tmp_path / "flight.parquet")
    assert flight.rmse < 0.04
    # The stand-in's own truth, not its telemetry: east is x, and north is y.
    wanted = Trajectory.circle(radius=2, speed=2, duration=8).evaluate(np.linspace(0, 8, 30))
    assert np.linalg.norm(wanted[:, None, :3] - truth, axis=2).min(axis=1).max() < 0.15
    assert not list(tmp_path.glob("*.csv"))
    assert gustline("report", tmp_path)[0] == 0


@BOTH
def test_the_thrust_that_is_sent_is_the_thrust_that_is_meant(kind):
    copter, _, link = linked(kind)
    link.engage()
    link.wait(5)
    assert link.supervisor.controller.belief.mass == pytest.approx(VEHICLE.mass, rel=0.01)
    assert copter.state.position == pytest.approx((0, 0, 5), abs=0.02)


@BOTH
def test_it_waits_for_the_pilots_switch_and_asks_for_nothing(kind, command):
    copter = kind(5.0)
    wire = Lockstep(copter)
    wire.at(20, lambda: copter.switch(copter.OBEDIENT))
    wire.at(23, lambda: copter.switch(copter.PILOT))
    code, output, errors = command(wire)
    assert code == 0 and "RMSE" in output and "The mode was switched" in errors
    asked = {message.command for message in copter.heard if message.get_type() == "COMMAND_LONG"}
    assert asked == {mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAV_CMD_REQUEST_MESSAGE}


@pytest.mark.parametrize("height", [0.0, 5.0])
def test_a_vehicle_that_was_guided_already_or_is_on_the_ground_gets_no_command(height):
    copter, _, link = linked(height=height)
    copter.armed = True
    if height:
        copter.switch(copter.OBEDIENT)
    link.offer()
    link.wait(1)
    copter.switch(copter.OBEDIENT)
    link.wait(0.2)
    copter.heard.clear()
    link.wait(2)
    assert not link.engaged and not copter.count("SET_ATTITUDE_TARGET")


@BOTH
def test_the_pilots_switch_wins_at_once_and_for_good(kind):
    copter, _, link = manoeuvring(kind)
    copter.switch(copter.PILOT)
    link.wait(0.1)
    assert not link.engaged and "switched" in link.ending
    copter.heard.clear()
    for ask in (link.engage, link.land):
        with pytest.raises(LinkError, match="that stands"):
            ask()
    assert is_held(copter, link, copter.PILOT)
    link.close()
    assert not copter.count("SET_ATTITUDE_TARGET") and not copter.requests(mav.MAV_CMD_DO_SET_MODE)


@BOTH
def test_the_pilots_switch_ends_a_take_off(kind):
    copter, wire, link = linked(kind, height=0.0)
    link.check()
    link.each_period.append(lambda: copter.armed and not wire.events and switch_soon())

    def switch_soon():
        wire.at(0.3, lambda: copter.switch(copter.PILOT))

    with pytest.raises(LinkError, match="that stands"):
        link.take_off(5)
    link.close()
    assert copter.mode == copter.PILOT
    with pytest.raises(LinkError, match="closed"):
        link.wait(1)


@BOTH
def test_ctrl_c_hands_back_and_saves(kind, command, tmp_path):
    copter = kind(5.0)
    wire = Lockstep(copter)
    wire.at(26, lambda: os.kill(os.getpid(), signal.SIGINT))
    code, _, errors = command(wire, "circle:radius=2,speed=2,duration=60", "--engage")
    assert code == 0 and "Stopped" in errors and copter.mode == copter.HOLD
    assert Flight.load(tmp_path / "flight.parquet").time[-1] > 5


@BOTH
def test_a_jump_of_the_estimate_hands_back(kind):
    copter, _, link = manoeuvring(kind)
    copter.jump = np.array([20.0, 0, 0])
    link.wait(0.1)
    assert link.ending == "The position estimate jumped by 20.0 m."
    assert is_held(copter, link, copter.HOLD)


def test_a_small_jump_and_one_wild_state_are_flown_through():
    copter, _, link = manoeuvring()
    for jump, seconds in ((20.0, 0.02), (0.0, 1.0), (0.5, 3.0)):
        copter.jump = np.array([jump, 0, 0])
        link.wait(seconds)
    assert link.engaged and math.dist(link.state.position, CIRCLE.evaluate(8.0)[:3]) < 0.3


def test_lost_control_hands_back():
    copter, _, link = manoeuvring()
    copter.obey = lambda: (VEHICLE.mass * 9.81, np.array([0.0, 0, 0]))
    assert link.wait(5, lambda: not link.engaged) and link.ending.startswith("Control was lost")
    link.wait(0.2)
    assert copter.mode == copter.HOLD


def test_a_lost_position_hands_back_by_whatever_mode_is_left():
    copter, _, link = manoeuvring()
    copter.located, copter.refused_modes = False, {copter.HOLD}
    link.wait(0.6)
    assert link.ending == "No state arrived." and copter.mode == copter.LAND


def test_after_a_cut_link_it_does_not_take_charge_again_and_lets_the_failsafe_act():
    copter, wire, link = manoeuvring()
    wire.cut = True
    link.wait(4)
    wire.cut = False
    copter.heard.clear()
    assert is_held(copter, link, copter.OBEDIENT)
    assert not copter.count("SET_ATTITUDE_TARGET") and not copter.count("HEARTBEAT")


def test_with_the_downlink_cut_it_neither_lands_nor_overrides_the_pilot():
    copter, wire, link = manoeuvring()
    wire.tamper = lambda packet: b""
    link.wait(1.0)
    assert copter.mode == copter.HOLD
    copter.switch(copter.PILOT)
    assert is_held(copter, link, copter.PILOT)


def test_a_mode_that_is_promised_and_not_entered_gives_way_to_the_next():
    copter, _, link = manoeuvring()
    switch = copter.switch
    copter.switch = lambda mode: mode == copter.HOLD or switch(mode)
    link.hand_back()
    link.wait(1.5)
    assert copter.mode == copter.LAND


def test_another_thread_hands_back_in_the_middle_of_a_path():
    copter, wire, link = linked()
    link.engage()
    other = threading.Thread(target=link.hand_back)
    wire.at(1, lambda: (other.start(), other.join(0.2)))
    assert not link.fly(CIRCLE.shifted((0, 0, 5) - CIRCLE.evaluate(0.0)[:3]))
    other.join()
    assert link.flight().time[-1] < 2 and is_held(copter, link, copter.HOLD)


def test_a_failure_in_the_links_thread_still_sees_the_hand_back_through():
    copter, wire, link = manoeuvring()
    link.each_period.append(lambda: 1 / (not link.engaged))
    wire.cut, ended = True, threading.Event()
    wire.at(0.5, lambda: setattr(wire, "cut", False))
    wire.at(1.0, ended.set)
    with link:
        link.keep_alive()
        assert ended.wait(60) and copter.mode == copter.HOLD and "failed" in link.ending


def test_the_example_sets_references_in_flight(monkeypatch, tmp_path):
    copter, truth = Copter(5.0), []
    wire = Lockstep(copter, 1)
    wire.at(20, lambda: copter.switch(copter.OBEDIENT))
    for tenth in range(230, 260):
        wire.at(tenth / 10, lambda: truth.append(copter.state.position))
    monkeypatch.setattr(flying, "open_wire", lambda _: wire)
    monkeypatch.setattr(sys, "argv", ["orbit.py", "udp:1", "x500"])
    monkeypatch.chdir(tmp_path)
    link = runpy.run_path(Path(__file__).parents[3] / "examples/mavlink/orbit.py")["link"]
    assert link.ending is None and copter.mode == copter.HOLD
    outward = np.array(truth) - (-1.5, 0, 5)
    assert np.linalg.norm(outward, axis=1) == pytest.approx(1.5, abs=0.1)
    assert np.ptp(np.unwrap(np.arctan2(outward[:, 1], outward[:, 0]))) == pytest.approx(
        2.9, abs=0.2
    )
    assert Flight.load("out/orbit/flight.parquet").time[-1] > math.tau


@pytest.mark.parametrize("cut_for", [0.5, 1.5])
def test_a_hand_back_is_repeated_until_it_arrives_and_nothing_old_is_resumed(cut_for):
    copter, wire, link = manoeuvring()
    wire.cut = True
    link.hand_back()
    link.wait(cut_for)
    wire.cut = False
    assert is_held(copter, link, copter.HOLD) and link.ending is None
    place = copter.state.position
    link.engage()
    link.wait(2)
    assert math.dist(place, copter.state.position) < 0.1


def test_damaged_late_and_foreign_packets_are_dropped_and_counted():
    copter, wire, link = manoeuvring()
    random, old = np.random.default_rng(0), []
    stranger = mav.MAVLink(None, 2, 1)
    foreign = mav.MAVLink_heartbeat_message(2, 3, 128, copter.PILOT, 4, 3).pack(stranger)
    made = dict.fromkeys((DAMAGED, FOREIGN, LATE), 0)

    def tamper(packet):
        if packet[7] != mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED:
            return packet
        old.append(packet)
        broken = bytearray(packet)
        broken[random.integers(10, len(packet))] ^= 0x10
        kind = list(made)[len(old) % 3]
        if len(old) < 10:
            return packet
        made[kind] += 1
        return {DAMAGED: broken + packet, FOREIGN: packet + foreign, LATE: packet + old[-5]}[kind]

    link.complaints.counts.clear()
    wire.tamper = tamper
    link.wait(3)
    wire.tamper = lambda packet: packet
    link.wait(0.5)
    assert link.engaged and link.complaints.counts == made and min(made.values()) > 40
    assert link.flight().errors[-100:].std() < 0.03
    assert f"{sum(made.values())} dropped" in line(link)


def test_a_backlog_of_old_states_is_not_answered():
    _, wire, link = manoeuvring()
    wire.steps = 40
    link.wait(1.5)
    assert link.complaints.counts[LATE] > 10 and link.ending == "No state arrived."


def test_the_delay_is_measured_and_shown():
    _, _, link = linked(steps=3)
    link.engage()
    link.set_reference(Setpoint(position=(1, 0, 5)))
    link.wait(3)
    assert link.delay - link.autopilot.LATENCY == pytest.approx(0.06, abs=0.005)
    mode, doing, status, error, delay = line(link).split(" | ")[:5]
    assert (mode, doing, status) == ("GUIDED", "flying", "ok")
    assert int(error.split()[1]) < 50 and delay == f"delay {1000 * link.delay:.0f} ms"


def test_the_pilots_switch_just_after_a_hand_back_is_not_taken_for_its_answer():
    copter, _, link = manoeuvring()
    copter.refused_modes = {copter.HOLD, copter.LAND}
    link.hand_back()
    copter.switch(copter.PILOT)
    link.wait(0.2)
    with pytest.raises(LinkError, match="LOITER"):
        link.land()


def test_a_vehicle_that_was_armed_during_the_compilation_is_not_launched():
    copter, _, link = linked(height=0.0)
    link.check()
    copter.armed = True
    with pytest.raises(LinkError, match="armed already"):
        link.take_off(2)


def test_python_gets_the_same_refusals():
    copter, _, link = linked(height=0.0, safe=False)
    with pytest.raises(NotReady, match="GUID_OPTIONS"):
        link.take_off(2)
    assert not copter.armed
