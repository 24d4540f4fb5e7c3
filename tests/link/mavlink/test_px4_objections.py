"""Where PX4 would obey, and must not be asked to. Real PX4 is shown to do so in tests/firmware."""

from link.mavlink.stand_in import PX4, VEHICLE, Lockstep, mav

from gustline.link.mavlink.link import MavlinkLink
from gustline.link.mavlink.options import MavlinkOptions


def linked():
    copter = PX4(5.0)
    return copter, MavlinkLink(Lockstep(copter, 1), VEHICLE, MavlinkOptions())


def test_it_hands_back_when_the_odometry_goes_on_without_a_valid_position():
    copter, link = linked()
    link.engage()
    copter.send_estimator_status = lambda: copter.codec.estimator_status_send(0, 0x25, *[0] * 8)
    link.wait(0.4)
    assert not link.engaged and "no valid position" in link.ending
    assert copter.mode == copter.HOLD


def test_no_command_is_offered_until_a_failsafe_has_ended():
    copter, link = linked()
    assert not link.check()
    copter.switch(copter.HOLD)
    critical = (2, copter.KIND, 129, copter.HOLD, mav.MAV_STATE_CRITICAL)
    copter.send_heartbeat = lambda: copter.codec.heartbeat_send(*critical)
    link.offer()
    link.wait(1)
    assert not copter.count("SET_ATTITUDE_TARGET")
    del copter.send_heartbeat
    link.wait(1)
    assert copter.count("SET_ATTITUDE_TARGET")
