"""The link to a Crazyflie. Its high-level commander takes off, holds and lands."""

import logging
import math
from collections import deque
from collections.abc import Callable

import numpy as np

from gustline.control import Settings
from gustline.link.base import Link, exclusive
from gustline.link.clock import SECOND
from gustline.link.controllers import warm_controller
from gustline.link.crazyflie import packets
from gustline.link.crazyflie.checks import check, hover_findings
from gustline.link.crazyflie.connection import Connection
from gustline.link.crazyflie.telemetry import Info, Reading
from gustline.link.crazyflie.thrust import measured_full_thrust, thrust_value, with_rate_lag
from gustline.link.findings import Finding, LinkError, NotReady
from gustline.vehicle import Array, Command

_log = logging.getLogger(__name__)

_REPEAT, _OBEYS_WITHIN = SECOND // 10, SECOND // 2
_HAND_BACK_FOR = 2 * SECOND  # after which the firmware has stopped the motors
_CLIMB, _DESCENT, _BRAKING = 0.5, 0.4, 2.0  # m/s, m/s and m/s², on average
_STILL = 0.15  # m/s
_WEIGHING = 1.0  # s
_PAST_THE_GROUND = 0.05  # m: the firmware trails its plan, at whose end the motors stop
_JUMP, _FASTEST = 0.2, 5.0  # m and m/s, of a change of height that is the estimator's alone


class CrazyflieLink(Link):
    """On closing, it lands a vehicle that it took off, and leaves any other holding its place."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._radio = connection, connection.radio
        vehicle, options = connection.vehicle, connection.options
        connection.wait(1.0, lambda: connection.reading and connection.delay > 0)
        settings = Settings.load(options.settings)
        settings = with_rate_lag(settings, vehicle, connection.device, connection.parameters)
        controller = warm_controller(vehicle, options, "rates", settings, connection.delay)
        super().__init__(connection, controller, vehicle)
        self.each_period.append(self._press_hand_back)
        self.full_thrust = math.nan
        """[N] at the firmware's full scale, once `weigh` has measured it."""
        self._ground: float | None = None  # m, where Gustline took off
        self._jumped = 0.0  # m, by which the estimated height has since
        self._last: Reading | None = None
        self._sent: deque[int] = deque(maxlen=round(options.rate))
        self._obeyed = self._rests = False
        self._obeys_by = self._hand_back_due = 0
        self._hand_back_until: int | None = None
        # M1 is at the front right, and the others follow clockwise.
        bearings = [math.atan2(-r.position[1], r.position[0]) % math.tau for r in vehicle.rotors]
        self._motors = np.argsort(np.argsort(bearings))

    @property
    def mode(self) -> str:
        if (reading := self.connection.reading) is None:
            return "SILENT"
        for flag in (Info.LOCKED, Info.TUMBLED, Info.CRASHED):
            if flag in reading.info:
                return str(flag.name)
        if reading.asked_thrust:
            return "PILOT" if self.overruled else "RATES"
        if Info.PLANNER_ACTIVE in reading.info:
            return "HIGH_LEVEL"
        return "ARMED" if Info.ARMED in reading.info else "DISARMED"

    @exclusive
    def take_off(self, height: float) -> None:
        """Arm, and have the firmware climb by `height` [m]."""
        if not 0 < height <= 30:
            raise LinkError(f"the height is {height}; give up to 30 metres above the ground.")
        self._require_ready()
        if self._reading.aloft:
            raise LinkError("the vehicle is in the air already.")
        arming = packets.arm(True, self.connection.protocol)
        self._have_it("arm", [arming], lambda: Info.CAN_FLY in self._reading.info, 3.0)
        ground = self._ground = float(self._reading.state.position[2])
        self._jumped, duration = 0.0, max(height / _CLIMB, 1.5)
        climb = [packets.take_off(ground + height, duration), packets.RELEASE]
        self._have_it("take off", climb, self._planner_flies, 2.0)
        self.wait(duration, lambda: not self._planner_flies())

        def has_risen() -> bool:
            return self._hovers() and self._reading.state.position[2] > ground + height / 2

        self._have_it("climb", [], has_risen, 5.0)

    @exclusive
    def weigh(self) -> None:
        """Measure `full_thrust` while the firmware hovers. `engage` does so if need be."""
        self._require_ready()
        if not (self._reading.aloft and self._planner_flies()):
            raise LinkError("the high-level commander does not hold the vehicle. Take off first.")
        self._have_it("hover", [], self._hovers, 10.0)
        hover: dict[int, Reading] = {}
        self.wait(_WEIGHING, lambda: hover.update({self._reading.stamp: self._reading}))
        if len(hover) < _WEIGHING * self.options.rate / 2 or not self._planner_flies():
            raise LinkError("the hover was interrupted, so the thrust is not known.")
        vehicle = self.connection.vehicle
        full_thrust = measured_full_thrust(list(hover.values()), vehicle.mass)
        findings = list(hover_findings(vehicle, self.connection.device, full_thrust))
        if any(finding.refuses for finding in findings):
            raise NotReady(findings)
        for finding in findings:
            _log.warning("%s", finding)
        self.full_thrust = full_thrust

    @exclusive
    def engage(self) -> None:
        """Take over from the high-level commander's hover, and return once in charge."""
        if self.engaged:
            return
        self.wait(until=lambda: self._hand_back_until is None)
        self.weigh()
        self.ending, self._obeyed, self._rests = None, False, False
        self._obeys_by = self.now() + _OBEYS_WITHIN
        self._sent.clear()
        self.supervisor.enable(True)
        self.wait(1.0, lambda: self._obeyed or not self.supervisor.enabled)
        if not (self._obeyed and self.engaged):
            self.hand_back()
            raise LinkError(f"Gustline could not take charge. {self.ending or ''}".strip())

    @exclusive
    def land(self) -> None:
        """Have the firmware land, at the take-off's height or else at z = 0, and disarm."""
        self.hand_back()
        self.wait(until=lambda: self._hand_back_until is None)
        # The motors stop where the plan ends, so of two grounds the lower is the safe one.
        ground, self._ground = (self._ground or 0.0) + min(self._jumped, 0.0), None
        if self.supervisor.stale and self._reading.aloft and not self.overruled:
            self._land_unheard(ground)
        if self._planner_flies():
            self.wait(3.0, self._hovers)
            descent, duration = self._descent(ground)
            # The firmware ignores a landing during one, but would begin another after it.
            self._have_it("begin to land", [descent], self._follows_a_plan, 2.0)
            self._have_it("land", [], lambda: not self._reading.aloft, duration + 3.0)
        if self._reading.aloft or self.overruled:
            raise LinkError(
                "the high-level commander does not hold the vehicle, so cannot land it."
            )
        if Info.ARMS_ITSELF not in self._reading.info:
            disarming = [packets.arm(False, self.connection.protocol)]
            self._have_it("disarm", disarming, lambda: Info.ARMED not in self._reading.info, 2.0)

    def _descent(self, ground: float) -> tuple[bytes, float]:
        duration = max((self._reading.state.position[2] - ground) / _DESCENT, 1.5)
        return packets.land(ground - _PAST_THE_GROUND, duration), duration

    def _land_unheard(self, ground: float) -> None:
        """A second without the radio ends the firmware's log blocks, though it still listens."""
        for _ in range(5):
            self._radio.write(self._descent(ground)[0])
            self.wait(0.1)
        raise LinkError("the Crazyflie sends no state. It was told to land, and has not confirmed.")

    @property
    def _reading(self) -> Reading:
        if self.connection.reading is None:
            raise LinkError("the Crazyflie sends no state.")
        return self.connection.reading

    def _planner_flies(self) -> bool:
        reading = self._reading
        return Info.PLANNER_ACTIVE in reading.info and reading.thrust > 0 == reading.asked_thrust

    def _follows_a_plan(self) -> bool:
        return Info.PLAN_FINISHED not in self._reading.info

    def _hovers(self) -> bool:
        is_still = math.hypot(*self._reading.state.velocity) < _STILL
        return self._planner_flies() and not self._follows_a_plan() and is_still

    def _check(self, patience: float) -> list[Finding]:
        return check(self.connection, patience)

    def _receive(self, timeout: float) -> None:
        if (reading := self.connection.poll(timeout)) is None:
            return
        self._note_jump(reading)
        if self.engaged or self._hand_back_until is not None:
            self._follow_command(reading)
        self._observe(reading.stamp, reading.state, Info.CAN_FLY in reading.info)

    def _note_jump(self, reading: Reading) -> None:
        last, self._last = self._last or reading, reading
        rise = reading.state.position[2] - last.state.position[2]
        if abs(rise) > _JUMP + _FASTEST * abs(reading.stamp - last.stamp) / SECOND:
            self._jumped += rise

    def _follow_command(self, reading: Reading) -> None:
        """The thrust of the set-point that counts shows whose it is."""
        if Info.CAN_FLY not in reading.info:
            self._hand_back_until = None
            self._yield(f"The firmware stopped the motors: it is {self.mode.lower()}.")
        elif reading.asked_thrust in self._sent:
            self._obeyed = True
        elif reading.asked_thrust or (self._obeyed and self.engaged):
            self.overruled, self._hand_back_until = True, None
            self._yield("Another source of set-points took over.")
        elif self.engaged and self.now() > self._obeys_by:
            self.hand_back("The firmware does not follow Gustline's set-points.")

    def _send(self, command: Command, stamp: int) -> None:
        # Any set-point ends the planner's plan.
        if not (self.engaged or self._was_engaged):
            return
        self._rests = self.supervisor.on_ground
        self._sent.append(thrust := thrust_value(command.collective_thrust, self.full_thrust))
        attitude = self._reading.state.quaternion_wxyz
        self._radio.write(packets.rates(command.body_rates, attitude, thrust))

    def _sent_throttles(self) -> Array | None:
        throttles = self._reading.throttles
        return None if throttles is None else throttles[self._motors]

    def _release(self) -> None:
        self._hand_back_until, self._hand_back_due = self.now() + _HAND_BACK_FOR, 0
        self._press_hand_back(first=True)

    def _press_hand_back(self, first: bool = False) -> None:
        now, reading = self.now(), self.connection.reading
        if self._hand_back_until is None or now < self._hand_back_due or reading is None:
            return
        is_fresh = not first and not self.supervisor.stale
        if is_fresh and (not reading.asked_thrust if self._rests else self._planner_flies()):
            self._hand_back_until = None
            return
        if now > self._hand_back_until:
            self._hand_back_until = None
            _log.error("The Crazyflie has not confirmed the hand-back.")
            return
        self._hand_back_due = now + _REPEAT
        # The plan goes first, and twice: without one, the release would stop the motors. It is not
        # repeated blindly, since each would put off the braking.
        lacks_plan = first or (is_fresh and Info.PLANNER_ACTIVE not in reading.info)
        if lacks_plan and not self._rests:
            velocity = reading.state.velocity * (1, 1, 0)
            duration = max(math.hypot(*velocity) / _BRAKING, 1.0)
            for _ in range(2):
                self._radio.write(packets.move_by(velocity * duration / 3, duration))
        self._radio.write(packets.RELEASE)

    def _disconnect(self) -> None:
        try:
            self.wait(until=lambda: self._hand_back_until is None)
            if self._ground is not None and not self.overruled:
                self.land()
        except LinkError as error:
            self.ending = self.ending or f"It was not landed: {error}"
            _log.error("error: %s", error)
        finally:
            self._radio.close()

    def _have_it(
        self, purpose: str, requests: list[bytes], done: Callable[[], bool], patience: float
    ) -> None:
        end, self.connection.said = self.now() + patience * SECOND, ""
        while self.now() < end:
            if self._reading.asked_thrust:
                self.overruled = True
                raise LinkError("another source of set-points flies the vehicle, and that stands.")
            for request in requests:
                self._radio.write(request)
            if self.wait(0.3, done):
                return
        said = f" It said: {self.connection.said}" if self.connection.said else ""
        raise LinkError(f"the Crazyflie did not {purpose} in {patience:g} s.{said}")

    def _require_ready(self) -> None:
        if self.overruled:
            raise LinkError("another source of set-points took over, and that stands.")
        super()._require_ready()
