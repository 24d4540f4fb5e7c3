"""A plant as its controller meets it: through sensors, a clock, a delay and an autopilot."""

import math
from collections import deque
from collections.abc import Iterator
from importlib import import_module
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from gustline.files.documents import require
from gustline.sim.avionics.link import command_delays
from gustline.sim.avionics.onboard import Onboard
from gustline.sim.avionics.parts import PERIOD, STEP
from gustline.sim.avionics.rate_loop import RateLoop
from gustline.sim.commands import actuation_of, completed
from gustline.sim.conditions import Conditions
from gustline.sim.flight import Crash
from gustline.sim.obstacles import Field
from gustline.sim.plant import MASS, SPINS, Physics, Plant, PlantFactory, off_center
from gustline.sim.power import Powertrain
from gustline.sim.scenario import Scenario
from gustline.sim.sensors import Sensors
from gustline.sim.tracked_point import TrackedPoint
from gustline.vehicle import GRAVITY, Array, Command, Obstacle, State, Vehicle
from gustline.vehicle.dynamics import BODY_RATES, POSITION, QUATERNION, RIGID_STATES, VELOCITY

_PLANTS = {"builtin": "BuiltinPlant", "rotorpy": "RotorPyPlant", "gazebo": "GazeboPlant"}
SIMULATORS = tuple(_PLANTS)
ACTUATIONS = ("rotors", "rates", "attitude")

_BLOCK = 512  # samples planned at once
_TOUCHING = 0.01  # m, the height below which the vehicle is on the ground
_HARD_LANDING = 2.0  # m/s
_TIPPED_OVER = math.cos(math.radians(60))


class Simulation:
    """Alternate `sense` and `advance`, until `crash` is set. Close it, or use `with`.

    Args:
        vehicle: The plant's rigid body and motors, before the scenario changes them.
        scenario: What the plant knows and the controller does not.
        start: The true state at time 0.
        sim: The plant: "builtin", "rotorpy" or "gazebo".
        dt: The time between samples [s], from 0.001 to 0.1.
        actuation: "rotors", "rates" or "attitude". By default, the first of those for which the
            first command is whole.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        scenario: Scenario,
        start: State,
        *,
        sim: str | PlantFactory = "builtin",
        dt: float = 0.01,
        actuation: str | None = None,
    ) -> None:
        require(
            0.001 <= dt <= 0.1, f"the control period is {dt:g} s; give a rate of 10 to 1000 Hz."
        )
        require(
            actuation in (*ACTUATIONS, None),
            f"the actuation is {actuation!r}; choose rotors, rates or attitude.",
        )
        self.actuation = actuation
        streams = np.random.default_rng(scenario.seed).spawn(6)
        weather, sensing, timing, onboard, linking, spotting = streams
        self._vehicle, self.scenario = vehicle, scenario
        self._conditions = Conditions(vehicle, scenario, weather)
        self._sensors = Sensors(vehicle, scenario, sensing)

        self.time = 0.0
        """Of the present sample [s]."""
        self.conditions: Array = self._conditions.at(np.zeros(1))[0]
        """The true wind, mass and rotor health."""
        self.crash: Crash | None = None
        """Why the flight has ended, or None."""
        self.reading = start
        """What every sensor read at the last `sense`."""
        self.sent_throttles: Array | None = None
        """Unless the rotors are commanded, the inner loop's mean throttles over the last period."""

        true_vehicle = off_center(vehicle, scenario)
        carried = scenario.slung_load.mass if scenario.slung_load else 0.0
        first = _first_state(true_vehicle, scenario, start, self.conditions[MASS] + carried)
        self._field = Field(scenario, spotting) if scenario.obstacles else None
        inside = self._field.touched(0.0, first[POSITION]) if self._field else None
        require(inside is None, f"the flight starts inside obstacle {inside}. Move one of them.")
        self._plant: Plant = _factory(sim)(true_vehicle, scenario, first)
        self.truth: Array = self._plant.state
        """The plant's true state, updated in place."""
        self._point = TrackedPoint(np.multiply(scenario.tracked_point, vehicle.arm), self.truth)
        self.tracked: Array = self._point.state
        """The same, with the position and velocity of the scenario's `tracked_point`."""
        self.load_position: Array | None = (
            getattr(self._plant, "load_position", None) if carried else None
        )
        """That of a slung load, likewise."""

        self._power = Powertrain(vehicle, scenario)
        self._power.update(0.0, first[SPINS], _clearance(scenario, 0.0, first))
        self._held = self._inner = self._power.commanded_for(first[SPINS] ** 2)
        self._onboard = None
        if scenario.imu or scenario.estimator:
            self._onboard = Onboard(scenario, Physics.of(vehicle, scenario), self.tracked, onboard)
        self._first_attitude, self._linking = first[QUATERNION].copy(), linking
        if actuation:
            self._connect(actuation)

        self._now = 0  # µs
        self._in_transit: deque[tuple[int, Array]] = deque()
        self._plans = self._plan_samples(dt, timing)
        self._samples: deque[tuple[int, Array]] = deque()

    def _connect(self, actuation: str) -> None:
        motor, scenario = self._vehicle.motor, self.scenario
        self.actuation, self._by_attitude = actuation, actuation == "attitude"
        self._rate_loop = None if actuation == "rotors" else self._tuned_rate_loop()
        delay = scenario.delay + motor.delay
        if self._rate_loop:
            still = self._first_attitude if self._by_attitude else np.zeros(3)
            self._held = np.r_[self._inner.sum() * motor.full_thrust, still]
            delay -= self._rate_loop.delay_steps * STEP
        self._delays = command_delays(scenario.link, delay, self._plant.tick, self._linking)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the plant, and any process of its own."""
        self._plant.close()

    def coming_times(self) -> Array:
        """The time of the present sample, and of those after it that are already planned [s]."""
        return np.array([self._now, *(time for time, _ in self._samples)]) / 1e6

    def sense(self) -> State:
        """Read the sensors, and return what the controller gets."""
        known = self._onboard.publish(self._now % PERIOD > 0) if self._onboard else self.tracked
        self.reading = reading = self._sensors.read(self.time, known, self._power.voltage)
        if self.scenario.ground and reading.rotor_speeds is not None:
            # A plant makes the ground's extra thrust with faster rotors; real ones need not.
            reading.rotor_speeds /= math.sqrt(self._power.ground_gain)
        return self._sensors.given(self.time, reading)

    def sense_obstacles(self) -> list[Obstacle]:
        """The scenario's obstacles as they are reported now, with their noise and lateness."""
        return self._field.reported(self.time) if self._field else []

    def complete(self, command: Command) -> Command:
        """The command with all that is flown and recorded of it."""
        actuation = self.actuation or actuation_of(command)
        if not self.actuation:
            self._connect(actuation)
        return completed(command, actuation, self._vehicle, self._power.voltage)

    def advance(self, command: Command, waited: float = 0.0) -> None:
        """Send `command`, and move on to the next sample that arrives.

        A caller that itself hands states over late gives as `waited` the age of the one that this
        command answers [s]. That much of the delay has then passed.
        """
        request = self._request(self.complete(command))
        if not math.isfinite(request.dot(request)):
            self.crash = Crash(time=self.time, cause="the command is not finite")
            return
        while not self._samples:
            self._samples = next(self._plans)
        end, conditions = self._samples.popleft()
        sinking = self._sinking() if self.scenario.ground else 0.0

        in_transit, tick = self._in_transit, self._plant.tick
        if (delay := next(self._delays)) is not None:
            in_transit.append((self._now + delay - round(waited * 1e6 / tick) * tick, request))
        while in_transit and in_transit[0][0] < end:
            arrival, request = in_transit.popleft()
            if arrival > self._now:
                self._hold_until(arrival)
            self._held = request
        self._hold_until(end)

        self.time, self.conditions = end / 1e6, conditions
        if self._rate_loop:
            self.sent_throttles = self._power.take_mean_throttles()
        if self.scenario.battery or self.scenario.ground:
            height = _clearance(self.scenario, self.time, self.truth)
            self._power.update(self.time, self.truth[SPINS], height)
            if self._rate_loop and self.scenario.ground and height < _TOUCHING:
                self._rate_loop.touch_ground(self._held[0])
        if not math.isfinite(self.truth.dot(self.truth)):
            self.crash = Crash(time=self.time, cause="the state is not finite")
        elif self.scenario.ground:
            self._check_ground(sinking)
        if (
            self._field
            and (hit := self._field.touched(self.time, self.truth[POSITION])) is not None
        ):
            self.crash = Crash(time=self.time, cause=f"it touched obstacle {hit}")

    def _request(self, command: Command) -> Array:
        """What the command asks for, were the battery at its nominal voltage."""
        motor = self._vehicle.motor
        if self._rate_loop:
            thrust = command.collective_thrust
            if self.scenario.battery:
                share = motor.thrust_fraction(command.collective_throttle)
                thrust = share * motor.full_thrust * self._vehicle.rotor_count
            turning: Any = command.quaternion_wxyz if self._by_attitude else command.body_rates
            return np.array([thrust, *turning])
        if self.scenario.battery:
            return motor.thrust_fraction(np.asarray(command.throttles))
        return np.array(command.thrust_fractions, dtype=float)

    def _tuned_rate_loop(self) -> RateLoop:
        vehicle, truth, onboard = self._vehicle, self.truth, self._onboard
        if not getattr(self._plant, "has_rotor_inertia", True):
            vehicle = replace(vehicle, motor=replace(vehicle.motor, rotor_inertia=0.0))
        rates, attitude = truth[BODY_RATES], truth[QUATERNION]
        if onboard and self.scenario.autopilot:
            rates, attitude = onboard.rates, onboard.attitude
        return RateLoop(vehicle, self.scenario, self._inner, rates, attitude, self._by_attitude)

    def _hold_until(self, end: int) -> None:
        rate_loop, onboard = self._rate_loop, self._onboard
        if not rate_loop:
            self._inner = self._held
        while (now := self._now) < end:
            phase = now % PERIOD
            duration = min(PERIOD - phase, end - now) if rate_loop or onboard else end - now
            if rate_loop and phase == 0:
                self._inner = rate_loop.update(self._held)
            self._plant.advance(
                duration, self._power.deliver(self._inner, duration), self.conditions
            )
            self._point.update()
            self._now = now + duration
            if onboard and phase + duration == PERIOD:
                onboard.update()

    def _plan_samples(
        self, dt: float, random: np.random.Generator
    ) -> Iterator[deque[tuple[int, Array]]]:
        """In blocks, the time [µs] of each sample that arrives, and the conditions from then on."""
        scenario, tick, clock = self.scenario, self._plant.tick, 0.0
        loss = scenario.link.loss if scenario.link else 0.0
        lost = scenario.dropouts + (1 - scenario.dropouts) * loss
        while True:
            periods = dt * 1e6 * (1 + scenario.jitter * random.uniform(-1, 1, _BLOCK))
            clocks = clock + np.cumsum(np.maximum(periods, tick))
            clock = clocks[-1]
            times = np.floor(clocks / tick + 0.5).astype(np.int64) * tick
            times = times[random.random(_BLOCK) >= lost]
            yield deque(zip(times.tolist(), self._conditions.at(times / 1e6), strict=True))

    def _sinking(self) -> float:
        """The speed towards the ground [m/s]."""
        deck, velocity = self.scenario.deck, self.truth[VELOCITY]
        closing = (deck.velocity_at(self.time) - velocity) @ deck.normal if deck else -velocity[2]
        return float(closing)

    def _check_ground(self, sinking: float) -> None:
        height = _clearance(self.scenario, self.time, self.truth)
        _, x, y, _ = self.truth[QUATERNION]
        sinking = max(sinking, self._sinking())
        if height < _TOUCHING and sinking > _HARD_LANDING:
            self.crash = Crash(time=self.time, cause=f"it hit the ground at {sinking:.1f} m/s")
        elif height < self._vehicle.arm / 2 and 1 - 2 * (x * x + y * y) < _TIPPED_OVER:
            self.crash = Crash(time=self.time, cause="it tipped over on the ground")


def _clearance(scenario: Scenario, time: float, truth: Array) -> float:
    deck = scenario.deck
    return deck.clearance(time, truth[POSITION]) if deck else truth[POSITION][2]


def _factory(sim: str | PlantFactory) -> PlantFactory:
    if not isinstance(sim, str):
        return sim
    require(sim in _PLANTS, f"the simulator is {sim!r}; choose from {', '.join(SIMULATORS)}.")
    return getattr(import_module(f"gustline.sim.{sim}"), _PLANTS[sim])


def _first_state(vehicle: Vehicle, scenario: Scenario, start: State, mass: float) -> Array:
    """The rotors turn as `start` says; otherwise they idle on the ground and hover in the air."""
    motor = vehicle.motor
    motion = [np.zeros(3) if part is None else part for part in (start.velocity, start.body_rates)]
    rigid = np.r_[start.position, start.quaternion_wxyz, *motion]
    require(
        rigid.shape == (RIGID_STATES,) and np.isfinite(rigid).all() and rigid[QUATERNION].any(),
        "the start state needs a finite position, quaternion, velocity and body rates.",
    )
    height = _clearance(scenario, 0.0, rigid)
    require(
        not scenario.ground or height > -_TOUCHING,
        f"the flight starts {-height:.2f} m below the ground. Raise the path with --offset.",
    )
    if wall := scenario.wall:
        behind = np.dot(wall.point - rigid[POSITION], wall.normal) / math.hypot(*wall.normal)
        require(
            behind < _TOUCHING,
            f"the flight starts {behind:.2f} m behind the `wall`. Move it, or turn its `normal`.",
        )
    fractions = np.minimum(vehicle.hover_fractions * mass / vehicle.mass, 1)
    if start.rotor_speeds is not None and motor.max_speed:
        fractions[:] = (np.asarray(start.rotor_speeds) / motor.max_speed) ** 2
    elif scenario.ground and height < _TOUCHING:
        fractions[:] = motor.idle_fraction
    first = np.r_[rigid, 0, 0, GRAVITY, np.sqrt(fractions)]
    first[QUATERNION] /= np.linalg.norm(first[QUATERNION])
    return first
