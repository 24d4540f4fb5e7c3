"""Fly the excitation, identify from its log, and fly with the result."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec

from benchmarks.mixed_flights import truth
from gustline import Controller, Trajectory, Vehicle
from gustline.identify import identify
from gustline.identify.flights.pooling import frame_from_logs
from gustline.logs import read_logs
from gustline.sim import Scenario, fly
from gustline.sim.scenario_tables import Battery, Noise
from gustline.trajectory.excitation import excitation
from gustline.vehicle import Frame
from tests.logs.writers.dataflash import write_dataflash
from tests.logs.writers.ulog import write_ulog

NAMES = (
    "thrust_coefficient",
    "inertia_xx",
    "inertia_yy",
    "inertia_zz",
    "time_constant",
    "max_thrust",
)
NOISY = Scenario(noise=Noise())
MOST_RATIO = 1.5


def recorded(vehicle, scenario, sim, folder, duration=40.0):
    """The log of an excitation flight that was planned from the frame alone."""
    path = excitation(Frame(mass=vehicle.mass, rotors=vehicle.rotors), duration=duration)
    fly(vehicle, path, Controller(vehicle, path), scenario, sim=sim).save(folder / "flight.parquet")
    return read_logs(folder / "flight.parquet")[0]


def with_battery(vehicle):
    """The vehicle with a 16 V thrust curve, and a scenario in which its battery sags."""
    motor = msgspec.structs.replace(vehicle.motor, thrust_curve=(0.0, 0.3, 0.7), voltage=16.0)
    battery = Battery(voltage=16.8, drain=0.12, duration=40.0, sag=0.08)
    return msgspec.structs.replace(vehicle, motor=motor), Scenario(noise=Noise(), battery=battery)


def through_autopilot(log, vehicle, write, path):
    """Identify from an autopilot's file that holds no rotor speeds, by mass and arm alone."""
    order = write(path, replace(log, rotor_speeds=None), vehicle.rotors)
    logs = read_logs(path)
    result = identify(logs, frame_from_logs(logs, None, vehicle.mass, vehicle.arm))
    rotors = vehicle.rotors if order is None else tuple(vehicle.rotors[i] for i in order)
    return result, msgspec.structs.replace(vehicle, rotors=rotors)


def rmse(plant, believed, scenario, sim, learner="adaptive", duration=20.0):
    path = Trajectory.lemniscate(radius=3.0, speed=4.0, duration=duration)
    flight = fly(plant, path, Controller(believed, path, learner), scenario, sim=sim)
    return float("inf") if flight.crash else flight.rmse


def report(label, result, plant, scenario, sim, most_error):
    true = truth(plant)
    true["max_thrust"] *= plant.motor.thrust_fraction(1.0, result.vehicle.motor.voltage)
    errors = {n: result.parameters[n].value / true[n] - 1 for n in NAMES if n in result.parameters}
    found, exact = (rmse(plant, vehicle, scenario, sim) for vehicle in (result.vehicle, plant))
    cells = [f"{errors[name]:+.1%}" if name in errors else "–" for name in NAMES]
    print(f"| {label} | {' | '.join(cells)} | {1e3 * found:.1f} | {1e3 * exact:.1f} |", flush=True)
    inertia_errors = [abs(errors.get(name, 1)) for name in NAMES[1:4]]
    return max(inertia_errors) <= most_error and found <= MOST_RATIO * exact


def main():
    print("| Log | Thrust coefficient | Ixx | Iyy | Izz | Lag | Full thrust ", end="")
    print("| RMSE, identified [mm] | RMSE, true values [mm] |\n" + "| --- " * 9 + "|")
    met = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for sim in ("rotorpy", "builtin"):
            for vehicle in map(Vehicle.load, ("hummingbird", "crazyflie", "x500")):
                result = identify([recorded(vehicle, NOISY, sim, folder)], vehicle)
                met.append(report(f"{vehicle.name}, {sim}", result, vehicle, NOISY, sim, 0.05))
        vehicle, sagging = with_battery(Vehicle.load("x500"))
        log = recorded(vehicle, sagging, "builtin", folder)
        for label, write in (("ULog", write_ulog), ("DataFlash", write_dataflash)):
            result, plant = through_autopilot(log, vehicle, write, folder / label)
            label = f"x500, commands only, {label}"
            met.append(report(label, result, plant, sagging, "builtin", 0.1))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
