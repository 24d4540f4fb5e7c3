"""What people watch: the paths for RViz, the wind, and diagnostics."""

import logging
import math
from collections.abc import Sequence
from itertools import pairwise
from time import monotonic

from gustline.link.clock import SECOND
from gustline.link.complaints import Complaints
from gustline.link.findings import Finding
from gustline.link.modes import DISABLED, FAILING, FLYING, HOLDING, Mode, mode_of
from gustline.link.ros import topics
from gustline.link.ros.bus import Bus, Message
from gustline.link.ros.geometry import set_xyz
from gustline.link.ros.options import Options
from gustline.link.supervisor import Supervisor
from gustline.sim.diagnoses import is_grave
from gustline.vehicle import Array, Status

_log = logging.getLogger(__name__)

_PATH_PERIOD = SECOND // 10
_DIAGNOSTICS_PERIOD = 1.0  # s of wall time, so that a paused simulation still has them
_RATE_SAMPLES = 50
_DISABLED = DISABLED._replace(explanation=f"Disabled: call {topics.ENABLE.name} to fly")


class Telemetry:
    def __init__(
        self, bus: Bus, supervisor: Supervisor, complaints: Complaints, options: Options
    ) -> None:
        self._bus, self._supervisor, self._complaints = bus, supervisor, complaints
        self._reference, self._prediction, self._wind, self._diagnostics = (
            bus.publisher(topic)
            for topic in (
                topics.REFERENCE_PATH,
                topics.PREDICTED_PATH,
                topics.WIND,
                topics.DIAGNOSTICS,
            )
        )
        self._expected_rate, self._rate = options.rate, math.nan
        self._age, self._timeout = math.nan, options.stale_after
        self._stamps: list[int] = []
        self._drawn, self._report_due = 0, 0.0
        self._mode: Mode | None = None
        self._trouble: str | None = None
        self._slowest_step = 0.0

    def note_step(self, stamp: int, frame: str) -> None:
        """Call after each step, once its command has been sent."""
        supervisor, stamps = self._supervisor, self._stamps
        self._slowest_step = max(self._slowest_step, supervisor.step_time)
        self._age = (self._bus.now() - stamp) / SECOND
        stamps.append(stamp)
        if len(stamps) > _RATE_SAMPLES:
            gaps = sorted(b - a for a, b in pairwise(stamps))
            self._rate = SECOND / gaps[len(gaps) // 2]
            stamps.clear()
        if not supervisor.engaged or abs(stamp - self._drawn) < _PATH_PERIOD:
            return
        self._drawn, controller = stamp, supervisor.controller
        if self._reference.listeners():
            self._reference.publish(self._path(controller.reference_path, stamp, frame))
        if self._prediction.listeners():
            self._prediction.publish(self._path(controller.prediction, stamp, frame))
        if self._wind.listeners() and (wind := controller.belief.wind) is not None:
            message = self._bus.stamped(topics.WIND.kind, stamp, frame)
            set_xyz(message.vector, wind)
            self._wind.publish(message)

    def report(self, findings: Sequence[Finding] = ()) -> None:
        """Publish the diagnostics, if they are due or the mode or the trouble has changed."""
        supervisor, mode = self._supervisor, mode_of(self._supervisor)
        mode, trouble = _DISABLED if mode is DISABLED else mode, supervisor.diagnosis
        if trouble and not (supervisor.given_up or is_grave(supervisor.status.value, trouble)):
            trouble = None
        if mode is not self._mode or trouble != self._trouble:
            level = max(mode.level, logging.WARNING) if trouble else mode.level
            _log.log(level, "%s.%s", mode.explanation, f" {trouble}" if trouble else "")
        elif monotonic() < self._report_due:
            return
        self._mode, self._trouble = mode, trouble
        self._report_due = monotonic() + _DIAGNOSTICS_PERIOD
        bus, warnings = (
            self._bus,
            [*filter(None, [trouble]), *map(str, findings), *self._warnings()],
        )
        status = bus.new("diagnostic_msgs/DiagnosticStatus")
        status.name, status.hardware_id = "gustline", self._supervisor.vehicle.name
        status.message = " ".join([f"{mode.explanation}.", *warnings])
        status.level = status.WARN if warnings or mode.level == logging.WARNING else status.OK
        if mode.level == logging.ERROR:
            status.level = status.ERROR
        status.values = [self._pair(key, value) for key, value in self._values(mode)]
        array = bus.stamped(topics.DIAGNOSTICS.kind, bus.now())
        array.status = [status]
        self._diagnostics.publish(array)
        self._slowest_step = 0.0

    def _warnings(self) -> list[str]:
        supervisor, warnings = self._supervisor, self._complaints.recent()
        if abs(self._rate / self._expected_rate - 1) > 0.3:
            warnings.append(f"Odometry comes at {self._rate:.0f} Hz: give that as --rate.")
        if abs(self._age) > self._timeout:
            warnings.append(f"Odometry is {self._age:.2f} s old: it lags, or has another clock.")
        if supervisor.status is Status.FALLBACK:
            warnings.append("The fallback law is in charge.")
        return warnings + [f"Rotor {i} is weak." for i in supervisor.controller.belief.weak_rotors]

    def _values(self, mode: Mode) -> list[tuple[str, object]]:
        supervisor, state = self._supervisor, self._supervisor.state
        values: list[tuple[str, object]] = [
            ("mode", mode.name),
            ("status", supervisor.status.value),
            ("diagnosis", supervisor.diagnosis or ""),
            ("odometry_rate", f"{self._rate:.1f}"),
            ("odometry_age", f"{self._age:.4f}"),
            ("step_time", f"{self._slowest_step:.6f}"),
            ("references", supervisor.references),
            ("ignored_messages", self._complaints.count),
        ]
        if state is not None and mode in (FLYING, HOLDING, FAILING):
            error = math.dist(state.position, supervisor.controller.reference)
            values.append(("position_error", f"{error:.4f}"))
        if (mass := supervisor.controller.belief.mass) is not None:
            values.append(("mass", f"{mass:.4g}"))
        return values

    def _pair(self, key: str, value: object) -> Message:
        pair = self._bus.new("diagnostic_msgs/KeyValue")
        pair.key, pair.value = key, str(value)
        return pair

    def _path(self, positions: Array, stamp: int, frame: str) -> Message:
        path = self._bus.stamped(topics.REFERENCE_PATH.kind, stamp, frame)
        path.poses = [self._bus.new("geometry_msgs/PoseStamped") for _ in positions]
        for entry, position in zip(path.poses, positions.tolist(), strict=True):
            entry.header, entry.pose.orientation.w = path.header, 1.0
            set_xyz(entry.pose.position, position)
        return path
