"""The IMU, compass, barometer and GPS that PX4 is given, as its simulator interface takes them."""

import math
from collections import deque

import numpy as np

from gustline.link.mavlink.dialect import Message, mavlink
from gustline.logs.frames import flu_from_frd
from gustline.vehicle import State
from gustline.vehicle.attitudes import to_body

_LATITUDE, _LONGITUDE, _ALTITUDE = 50.0, 10.0, 300.0  # °, °, m
_EARTH = 6_371_000.0  # m; PX4's local frame is drawn on this sphere
# The World Magnetic Model there in 2024, which PX4 checks its compass against: east, north, up.
_FIELD = np.array([0.0137, 0.2005, -0.4486])  # G
_EPOCH = 1_750_000_000_000_000  # µs

_SLOW_PERIOD = 20_000  # µs, of the compass and the barometer
_GPS_PERIOD, GPS_DELAY = 200_000, 108_000  # µs
_IMU_FIELDS, _ALL_FIELDS = 0x3F, 0x1BFF  # the second lacks only the airspeed

# White, per sample. PX4 takes a sensor without noise for a stuck one.
_IMU_NOISE = np.repeat([0.05, 0.003], 3)  # m/s², rad/s
_COMPASS_NOISE, _BAROMETER_NOISE = 0.002, 0.015  # G, hPa
_GPS_NOISE = np.repeat([0.015, 0.05], 3)  # m, m/s: an RTK receiver's
_GPS_ACCURACY = 30  # cm, as it reports


class Sensors:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._fixes: deque[tuple[int, Message]] = deque()

    def read(self, microseconds: int, state: State) -> list[Message]:
        """The IMU's message is the last, since it moves PX4's clock."""
        if microseconds % _GPS_PERIOD == 0:
            self._fixes.append((microseconds + GPS_DELAY, self._fix(microseconds, state)))
        due = self._fixes and self._fixes[0][0] <= microseconds
        return [*([self._fixes.popleft()[1]] if due else []), self._imu(microseconds, state)]

    def _imu(self, microseconds: int, state: State) -> Message:
        motion = flu_from_frd(np.array([state.specific_force, state.body_rates])).ravel()
        motion += _IMU_NOISE * self._random.standard_normal(6)
        field, pressure, fields = np.zeros(3), 0.0, _IMU_FIELDS
        if microseconds % _SLOW_PERIOD == 0:
            field = flu_from_frd(to_body(state.quaternion_wxyz, _FIELD))
            field += self._random.normal(0, _COMPASS_NOISE, 3)
            pressure = 1013.25 * (1 - (_ALTITUDE + state.position[2]) / 44_330.8) ** 5.25588
            pressure += self._random.normal(0, _BAROMETER_NOISE)
            fields = _ALL_FIELDS
        return mavlink.MAVLink_hil_sensor_message(
            microseconds, *motion.tolist(), *field.tolist(), pressure, 0, 0, 15, fields
        )

    def _fix(self, microseconds: int, state: State) -> Message:
        motion = np.append(state.position, state.velocity)
        east, north, up, *velocity = motion + _GPS_NOISE * self._random.standard_normal(6)
        parallel = _EARTH * math.cos(math.radians(_LATITUDE))
        to_east, to_north, upward = (round(min(max(100 * v, -32e3), 32e3)) for v in velocity)
        return mavlink.MAVLink_hil_gps_message(
            time_usec=_EPOCH + microseconds,
            fix_type=mavlink.GPS_FIX_TYPE_3D_FIX,
            lat=round(1e7 * (_LATITUDE + math.degrees(north / _EARTH))),
            lon=round(1e7 * (_LONGITUDE + math.degrees(east / parallel))),
            alt=round(1e3 * (_ALTITUDE + up)),
            eph=_GPS_ACCURACY,
            epv=_GPS_ACCURACY,
            vel=round(math.hypot(to_east, to_north)),
            vn=to_north,
            ve=to_east,
            vd=-upward,
            cog=0xFFFF,
            satellites_visible=14,
        )
