"""A vehicle on a state estimate, whose controller is asked for things in flight."""

from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.cases import CRAZYFLIE, HEXAROTOR, HUMMINGBIRD, body_drag
from gustline import Controller, Trajectory, Vehicle, sim
from gustline.sim import Scenario

STATES = ("ideal", "mocap")
VEHICLES = {"hummingbird": HUMMINGBIRD, "crazyflie": CRAZYFLIE, "x500": Vehicle.load("x500")}
VEHICLES["hexarotor"] = HEXAROTOR
HOME = np.array([0.0, 0.0, 10.0])


class Figure(NamedTuple):
    name: str
    value: float
    most: float | None = None
    """The target, if there is one."""

    @property
    def met(self):
        return self.most is None or self.value <= self.most


class Crashed(Exception):
    pass


class Asking:
    def __init__(self, controller, ask):
        self._controller, self._ask = controller, ask

    def __getattr__(self, name):
        return getattr(self._controller, name)

    def step(self, t, state):
        self._ask(self._controller, round(t, 6), state)
        return self._controller.step(t, state)


class Rig(NamedTuple):
    """The ideal state drives the rotors. `mocap` sends thrust and rates, and states its delay."""

    state: str = "ideal"
    name: str = "hummingbird"
    seed: int = 0

    @property
    def vehicle(self):
        return VEHICLES[self.name]

    def fly(self, ask, duration, *, path=None, start=None, limits=None, **changes):
        """`ask(controller, t, state)` runs before each step. `changes` are the scenario's."""
        vehicle, ideal = self.vehicle, self.state == "ideal"
        path = path or Trajectory.hover(HOME if start is None else start.position)
        changes = {"drag": body_drag(vehicle), "crash_distance": 1e4, "seed": self.seed} | changes
        scenario = Scenario.load("calm" if ideal else self.state)
        scenario = msgspec.structs.replace(scenario, **changes)
        actuation = "rotors" if ideal else "rates"
        controller = Controller(
            vehicle, path, delay=scenario.link_delay, actuation=actuation, limits=limits
        )
        pilot = Asking(controller, ask or (lambda *_: None))
        flight = sim.fly(vehicle, path, pilot, scenario, duration=duration, start=start)
        if flight.crash:
            raise Crashed(f"at {flight.crash.time:.1f} s {flight.crash.cause}")
        return flight


def once(when, request):
    """Ask for `request(controller, state)` at the first step from `when` on."""
    pending = [request]

    def ask(controller, t, state):
        if t >= when and pending:
            pending.pop()(controller, state)

    return ask


def streaming(rate, request, lateness=(0.0, 0.0), seed=0):
    """Ask for `request(controller, stamp, state)` at `rate` [Hz], each time a drawn while late."""
    stamps = np.arange(60 * rate) / rate
    arrivals = stamps + np.random.default_rng(seed).uniform(*lateness, len(stamps))
    waiting = sorted(zip(arrivals.round(6).tolist(), stamps.tolist(), strict=True), reverse=True)

    def ask(controller, t, state):
        while waiting[-1][0] <= t:
            request(controller, waiting.pop()[1], state)

    return ask
