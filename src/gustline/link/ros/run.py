"""A node's life: read the inputs, compile, connect, run until a signal, and save the flight."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from gustline.link.controllers import warm_controller
from gustline.link.process import make_punctual, stop_signals
from gustline.link.recording import dated_folder, recorded, reserved
from gustline.link.ros.bus import Bus
from gustline.link.ros.node import ControlNode
from gustline.link.ros.options import Options
from gustline.link.ros.plant import PlantNode
from gustline.sim import Scenario, Simulation
from gustline.trajectory import Trajectory
from gustline.trajectory.names import resolve
from gustline.vehicle import State, Vehicle

_log = logging.getLogger(__name__)


Connect = Callable[[str, Sequence[str]], Bus]


def run(connect: Connect, options: Options, ros_arguments: Sequence[str]) -> None:
    """Be the plant or the controller, until Ctrl-C."""
    vehicle, trajectory = Vehicle.load(options.vehicle), None
    if options.trajectory:
        trajectory = resolve(options.trajectory, vehicle=vehicle)
        trajectory = trajectory.shifted(options.offset or (0, 0, 0))
    role = _run_plant if options.plant else _run_controller
    role(lambda name: connect(name, ros_arguments), vehicle, trajectory, options)


def _run_controller(
    connect: Callable[[str], Bus], vehicle: Vehicle, trajectory: Trajectory | None, options: Options
) -> None:
    inputs = (options.vehicle, options.trajectory, options.settings, options.model)
    with reserved(options.out or dated_folder("ros"), inputs) as draft:
        _log.info("Compiling the controller...")
        controller = warm_controller(
            vehicle, options, options.commanded, max_obstacles=options.max_obstacles
        )
        with closing(connect("gustline")) as bus, stop_signals() as received:
            node = ControlNode(bus, controller, vehicle, trajectory, options)
            with recorded(node.supervisor, draft), closing(node):
                _spin(bus, node.poll, received)


def _run_plant(
    connect: Callable[[str], Bus], vehicle: Vehicle, trajectory: Trajectory | None, options: Options
) -> None:
    *position, yaw = (trajectory or Trajectory.hover()).evaluate(0.0)
    start = partial(
        Simulation,
        vehicle,
        Scenario.load(options.scenario or "calm"),
        State.at_rest(position, yaw),
        sim=options.plant or "builtin",
        dt=1 / options.rate,
        actuation=options.commanded,
    )
    with (
        closing(connect("gustline_plant")) as bus,
        closing(PlantNode(bus, start, vehicle, options)) as node,
        stop_signals() as received,
    ):
        _spin(bus, node.poll, received)


def _spin(bus: Bus, poll: Callable[[], float], signals: list[int]) -> None:
    make_punctual()
    while not signals and bus.wait(min(poll(), 0.1)):
        pass
