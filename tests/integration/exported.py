"""Exported C in a process of its own, behind the methods of a `Controller`."""

import subprocess
from pathlib import Path

import numpy as np

from gustline import Command, Setpoint, Status, Trajectory
from gustline.control.given import limit_values, vehicle_values
from gustline.control.signals import SENSORS

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITISED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
ORDERS = (
    *("init", "step", "setpoint", "trajectory", "stop", "take_off", "land", "weights", "limits"),
    *("vehicle", "belief", "obstacles", "included"),
)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def sources(folder):
    return sorted(folder.glob("gustline*.c"))


def build_driver(folder, *flags):
    driver = Path(__file__).with_name("export_driver.c")
    program = folder.parent / f"{folder.name}-driver"
    run("gcc", *STRICT, *flags, "-I", folder, driver, *sources(folder), "-lm", "-o", program)
    return program


def option(value, size=1):
    return np.zeros(size + 1) if value is None else np.r_[1, value]


class Exported:
    """Each request returns its `gustline_result`."""

    def __init__(self, program):
        self._process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ask("init")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=60)
        assert self._process.returncode == 0

    def ask(self, order, *parts):
        numbers = np.concatenate([[ORDERS.index(order)], *map(np.ravel, parts)], dtype=float)
        self._process.stdin.write(np.r_[len(numbers), numbers].tobytes())
        self._process.stdin.flush()
        head = self._process.stdout.read(8)
        assert head, "the C ended; its sanitisers say why on stderr"
        answer = np.frombuffer(self._process.stdout.read(8 * int(np.frombuffer(head)[0])))
        self.answer = answer[1:]
        return int(answer[0])

    def step(self, t, state, applied=None, engaged=True):
        sizes = zip((*SENSORS, "voltage"), (3, 4, 3, 3, 3, 4, 1), strict=True)
        readings = [option(getattr(state, name), size) for name, size in sizes]
        acted = [np.zeros(4) if applied is None else applied, np.full(4, np.nan)]
        if isinstance(applied, Command):
            acted = [applied.thrust_fractions, applied.collective_thrust, applied.body_rates]
        self.ask("step", t, engaged, applied is not None, *readings, *acted)
        status, self.diagnosis_length, *parts = np.split(
            self.answer, np.cumsum([1, 1, 4, 4, 4, 1, 1, 3, 4, 3])
        )
        *fields, attitude, self.reference, prediction = parts
        self.prediction = prediction.reshape(-1, 3)
        fields[3:5] = fields[3].item(), fields[4].item()
        return Command(*fields, list(Status)[int(status.item())], attitude)

    def set_reference(self, goal, start=None):
        if isinstance(goal, Trajectory):
            pieces = len(goal.coefficients)
            return self.ask("trajectory", option(start), pieces, goal.breaks, goal.coefficients)
        point = goal if hasattr(goal, "yaw_rate") else Setpoint(position=goal)
        vectors = (option(v, 3) for v in (point.position, point.velocity, point.acceleration))
        turning = option(point.yaw), option(point.yaw_rate)
        return self.ask("setpoint", option(point.time), *vectors, *turning)

    def stop(self):
        return self.ask("stop")

    def take_off(self, height):
        return self.ask("take_off", height)

    def land(self, velocity=(0, 0)):
        return self.ask("land", velocity)

    def set_weights(self, weights):
        return self.ask("weights", [getattr(weights, name) for name in weights.__struct_fields__])

    def set_limits(self, limits):
        return self.ask("limits", *limit_values(limits).values())

    def set_vehicle(self, vehicle, **changes):
        return self.ask("vehicle", *(vehicle_values(vehicle) | changes).values())

    def set_obstacles(self, obstacles, time=None):
        rows = [
            (*(*o.center, 0)[:3], *(*o.velocity, 0, 0, 0)[:3], o.radius, not o.is_sphere)
            for o in obstacles
        ]
        return self.ask("obstacles", option(time), len(rows), rows)
