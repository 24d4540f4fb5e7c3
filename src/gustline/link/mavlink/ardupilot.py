"""ArduCopter: its modes, its thrust, and the parameters that decide whether it is safe to fly."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from msgspec.structs import replace

from gustline.control import Settings
from gustline.link.findings import Finding
from gustline.link.mavlink.autopilot import Autopilot, Request, Stage
from gustline.link.mavlink.dialect import mavlink
from gustline.logs.ardupilot import LAYOUTS, MOTOR_FUNCTIONS
from gustline.logs.ardupilot_mixer import ThrustCurve
from gustline.logs.layouts import ALIKE, match
from gustline.vehicle import Array, Command, State, Vehicle

_MODES = mavlink.enums["COPTER_MODE"]

_THRUST_AS_THRUST = 1 << 3  # of GUID_OPTIONS
_OLDEST = (4, 3, 0)
_LONGEST_HOLD = 0.3  # s, of the last rates
_LONGEST_DRIFT = 2.0  # s, the least that FS_GCS_TIMEOUT is meant to be
_BRAKE_OR_LAND = 7  # of FS_GCS_ENABLE
_USUAL_STATION = 255

SAFE_PARAMETERS = {
    "GUID_OPTIONS": _THRUST_AS_THRUST,
    "GUID_TIMEOUT": 0.2,
    "FS_GCS_ENABLE": _BRAKE_OR_LAND,
    "FS_GCS_TIMEOUT": _LONGEST_DRIFT,
}
"""What the checks demand of a vehicle that has the defaults."""

_STATION_NAMES = ("MAV_GCS_SYSID", "SYSID_MYGCS")
_CURVE_NAMES = ("MOT_THST_EXPO", "MOT_SPIN_MIN", "MOT_SPIN_MAX")
_NEEDED = (*SAFE_PARAMETERS, *_CURVE_NAMES)
_RATE_GAINS = [f"ATC_RAT_{axis}_P" for axis in ("RLL", "PIT", "YAW")]
# Each name, with its unit [°/s²]. They were renamed in 4.7.
_SLEWS = [{f"ATC_ACC_{axis}_MAX": 1.0, f"ATC_ACCEL_{axis}_MAX": 0.01} for axis in "RPY"]
_CHANNELS = range(1, 17)
_HAS_POSITION = mavlink.ESTIMATOR_POS_HORIZ_REL | mavlink.ESTIMATOR_POS_HORIZ_ABS


class ArduCopter(Autopilot):
    NAME = "ArduCopter"
    KIND = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
    SIGNATURE = "MOT_THST_EXPO"
    PARAMETERS = (
        *_NEEDED,
        *_STATION_NAMES,
        *chain(_RATE_GAINS, *_SLEWS),
        *("MOT_THST_HOVER", "MOT_BAT_VOLT_MIN", "MOT_BAT_VOLT_MAX"),
        *("ATC_ANGLE_BOOST", "ATC_RATE_FF_ENAB", "PILOT_THR_FILT"),
        *("FRAME_CLASS", "FRAME_TYPE", "MOT_PWM_MIN", "MOT_PWM_MAX"),
        *(f"SERVO{channel}_FUNCTION" for channel in _CHANNELS),
    )
    CURVE = _CURVE_NAMES
    OBEDIENT_MODES = ("GUIDED", "GUIDED_NOGPS")

    def mode(self) -> str:
        return _mode_name(self.latest["HEARTBEAT"].custom_mode)

    def mode_after(self, request: Request) -> str | None:
        sets_mode = request.command == mavlink.MAV_CMD_DO_SET_MODE
        return _mode_name(int(request.parameters[1])) if sets_mode else None

    def streams(self) -> dict[str, float]:
        fast = dict.fromkeys(("SCALED_IMU", "SERVO_OUTPUT_RAW"), self.rate)
        return super().streams() | fast | {"EKF_STATUS_REPORT": 5.0, "GLOBAL_POSITION_INT": 1.0}

    def settings(self, settings: Settings) -> Settings:
        """Its limits on the angular acceleration, and the lags that follow from its gains."""
        roll, pitch, yaw = map(self._slew, _SLEWS)
        if not settings.max_angular_acceleration and min(roll, pitch, yaw) < math.inf:
            settings = replace(settings, max_angular_acceleration=(roll, pitch, yaw))
        gains = agility(self.vehicle) * [self.parameters.get(name, 0.0) for name in _RATE_GAINS]
        if not (gains > 0).all():
            return settings
        # Its D term acts on the error, so it leads the command by as much as it lags the answer.
        *tilt, yaw = 1 / gains
        if settings.rate_time_constant == Settings().rate_time_constant:
            settings = replace(settings, rate_time_constant=float(np.mean(tilt).clip(0.02, 0.3)))
        yaw = settings.yaw_time_constant or float(yaw.clip(0.02, 2.0))
        return replace(settings, yaw_time_constant=yaw)

    def checks(self) -> Iterator[Finding]:
        if self.version and self.version < _OLDEST:
            yield Finding(
                f"ArduCopter {'.'.join(map(str, self.version))} does not take body rates alone.",
                f"Update it to {_OLDEST[0]}.{_OLDEST[1]} or later.",
            )
        if missing := [name for name in _NEEDED if name not in self.parameters]:
            yield Finding(
                f"The autopilot has no {', '.join(missing)}.",
                "Gustline flies only ArduCopter's multirotors.",
            )
            return
        yield from self.thrust_checks()
        yield from self._failsafe_checks()
        if not self._has_position:
            yield Finding(
                "ArduCopter's estimator has no valid position.",
                "Wait for its GPS, or feed it another source (EK3_SRC1_POSXY).",
            )

    def thrust(self, command: Command, state: State) -> float:
        """Undoes its mixer's curve and its corrections for the battery, thin air and tilt."""
        curve = ThrustCurve(*(self.parameters[name] for name in _CURVE_NAMES))
        above_idle = max(command.collective_throttle - curve.spin_min, 0.0)
        throttle = curve.spin_min + above_idle * self._battery_share(state.voltage)
        thrust = float(curve.thrust(np.array(throttle))) * self._density_ratio()
        if self.parameters.get("ATC_ANGLE_BOOST", 1):
            _, x, y, _ = state.quaternion_wxyz
            upright = 1 - 2 * (x * x + y * y)
            thrust *= max(upright, 0.1) if math.isfinite(upright) else 1.0
        return min(thrust, 1.0)

    def top_throttle(self) -> float:
        return min(max(self.parameters.get("MOT_SPIN_MAX", 1.0), 0.5), 1.0)

    def hover_thrust(self) -> tuple[str, float] | None:
        learned = self.parameters.get("MOT_THST_HOVER")
        return None if learned is None else ("MOT_THST_HOVER", learned)

    def throttles(self) -> Array | None:
        if not (outputs := self.latest.get("SERVO_OUTPUT_RAW")) or not self._channels:
            return None
        low = self.parameters.get("MOT_PWM_MIN") or 1000
        high = self.parameters.get("MOT_PWM_MAX") or 2000
        pulses = [getattr(outputs, f"servo{channel}_raw") for channel in self._channels]
        return np.interp(pulses, (low, high), (0.0, 1.0))

    def engage(self) -> Request:
        return _into(mavlink.COPTER_MODE_GUIDED)

    def hand_back(self) -> Sequence[Request]:
        """LOITER would follow the throttle stick, wherever it was left. BRAKE needs a position."""
        return _into(mavlink.COPTER_MODE_BRAKE), _into(mavlink.COPTER_MODE_LAND)

    def take_off(self, height: float) -> Iterator[Stage]:
        yield Stage("enter GUIDED", self.engage(), lambda: self.mode() == "GUIDED")
        arm = Request(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, (1,))
        yield Stage("arm", arm, lambda: self.armed, patience=30.0)
        ground = self.latest["LOCAL_POSITION_NED"].z

        def hovers() -> bool:
            place = self.latest["LOCAL_POSITION_NED"]
            return bool(ground - place.z > max(0.8 * height, height - 0.5) and abs(place.vz) < 0.2)

        climb = Request(mavlink.MAV_CMD_NAV_TAKEOFF, (0, 0, 0, 0, 0, 0, height))
        yield Stage(f"climb by {height:g} m", climb, hovers, patience=20.0 + 2 * height)

    def land(self) -> Request:
        return _into(mavlink.COPTER_MODE_LAND)

    def _slew(self, names: Mapping[str, float]) -> float:
        """[rad/s²]. To it, 0 is no limit."""
        degrees = max(self.parameters.get(name, 0.0) * unit for name, unit in names.items())
        return max(math.radians(degrees), 0.5) if degrees > 0 else math.inf

    def thrust_checks(self) -> Iterator[Finding]:
        values = self.parameters
        if not (options := int(values.get("GUID_OPTIONS", 0))) & _THRUST_AS_THRUST:
            yield _set(
                f"With GUID_OPTIONS at {options}, ArduCopter reads thrust as a climb rate.",
                GUID_OPTIONS=options | _THRUST_AS_THRUST,
            )
        if not values.get("ATC_RATE_FF_ENAB", 1):
            yield _set(
                "With ATC_RATE_FF_ENAB off, ArduCopter follows body rates far too slowly.",
                ATC_RATE_FF_ENAB=1,
            )
        if values.get("PILOT_THR_FILT", 0) > 0:
            yield _set("PILOT_THR_FILT also delays Gustline's thrust.", PILOT_THR_FILT=0)

    def _failsafe_checks(self) -> Iterator[Finding]:
        values = self.parameters
        if (hold := values["GUID_TIMEOUT"]) > _LONGEST_HOLD + 1e-6:
            yield _set(
                f"If commands stop, ArduCopter keeps turning at the last rates for {hold:g} s.",
                GUID_TIMEOUT=SAFE_PARAMETERS["GUID_TIMEOUT"],
            )
        if not values["FS_GCS_ENABLE"]:
            yield _set(
                "If Gustline stops, ArduCopter levels off but drifts on, with no failsafe.",
                FS_GCS_ENABLE=_BRAKE_OR_LAND,
            )
        if (drift := values["FS_GCS_TIMEOUT"]) > _LONGEST_DRIFT:
            yield _set(
                f"If Gustline stops, ArduCopter drifts for {drift:g} s before its failsafe.",
                FS_GCS_TIMEOUT=_LONGEST_DRIFT,
            )
        for name in values.keys() & _STATION_NAMES:
            if values[name] != self.source_system:
                yield Finding(
                    f"ArduCopter's failsafe watches system {values[name]:g} ({name}), so it "
                    f"would not miss Gustline, which is {self.source_system}.",
                    f"Set {name} to {self.source_system}, or give --source-system.",
                    {name: self.source_system},
                )
            elif self.source_system == _USUAL_STATION:
                yield Finding(
                    f"Most ground stations are system {_USUAL_STATION} too. While one is "
                    "connected, ArduCopter's failsafe does not miss Gustline.",
                    f"If you use one, give {name} and --source-system another number.",
                    refuses=False,
                )

    @cached_property
    def _channels(self) -> list[int]:
        """The output of each rotor in the vehicle file, if its frame has the same rotors."""
        values = self.parameters
        frame = int(values.get("FRAME_CLASS", 0)), int(values.get("FRAME_TYPE", 0))
        miss, motors = match(self.vehicle.rotors, LAYOUTS.get(frame, ()))
        drives = {values.get(f"SERVO{channel}_FUNCTION"): channel for channel in _CHANNELS}
        channels = [drives.get(MOTOR_FUNCTIONS[motor], 0) for motor in motors]
        return channels if miss <= ALIKE and all(channels) else []

    @property
    def _has_position(self) -> bool:
        report = self.latest.get("EKF_STATUS_REPORT")
        flags = report.flags if report else 0
        return bool(flags & _HAS_POSITION) and not flags & mavlink.ESTIMATOR_CONST_POS_MODE

    def _battery_share(self, voltage: float | None) -> float:
        """By which it divides its outputs. It takes the voltage at rest, which it does not send."""
        low, high = (self.parameters.get(f"MOT_BAT_VOLT_{end}", 0.0) for end in ("MIN", "MAX"))
        if voltage is None or not low < high or voltage < low / 4:
            return 1.0
        return min(max(voltage, low, 0.6 * high), high) / high

    def _density_ratio(self) -> float:
        """The standard atmosphere's at its altitude, within the range that its mixer heeds."""
        place = self.latest.get("GLOBAL_POSITION_INT")
        altitude = min(max(place.alt / 1000, -2000), 6500) if place else 0.0
        return float((1 - 2.25577e-5 * altitude) ** 4.25588)


def agility(vehicle: Vehicle) -> Array:
    """The angular acceleration about each axis for a unit of its mixer's input [rad/s²]."""
    torques = vehicle.allocation[1:]
    shares = 0.5 * torques / np.abs(torques).max(axis=1, keepdims=True)
    return (torques * shares).sum(axis=1) / np.diag(vehicle.inertia_matrix)


def _mode_name(number: int) -> str:
    known = _MODES.get(number)
    return known.name.removeprefix("COPTER_MODE_") if known else f"mode {number}"


def _into(mode: int) -> Request:
    return Request(mavlink.MAV_CMD_DO_SET_MODE, (mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode))


def _set(problem: str, **cure: float) -> Finding:
    ((name, value),) = cure.items()
    return Finding(problem, f"Set {name} to {value:g}.", cure)
