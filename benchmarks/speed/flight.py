"""A built-in closed-loop flight, against RotorPy under its own controller."""

from time import process_time

import numpy as np

from benchmarks.speed.workloads import CASE
from benchmarks.table import Table
from gustline.files import import_extra

_ROUNDS = 3
_ROTORPY_DURATION = 10.0  # s
_TARGET = 15


def _gustline():
    controller = CASE.controller()
    began = process_time()
    flight = CASE.fly(controller)
    return len(flight.time) / (process_time() - began), flight.rmse


def _rotorpy():
    """Its Hummingbird and SE(3) controller on its circle, at 100 Hz, with no plots."""
    import_extra("rotorpy", "rotorpy")
    from rotorpy.controllers.quadrotor_control import SE3Control
    from rotorpy.environments import Environment
    from rotorpy.trajectories.circular_traj import ThreeDCircularTraj
    from rotorpy.vehicles.hummingbird_params import quad_params
    from rotorpy.vehicles.multirotor import Multirotor

    circle = ThreeDCircularTraj(radius=np.array([1.0, 1.0, 0.0]))
    world = Environment(Multirotor(quad_params), SE3Control(quad_params), circle, sim_rate=100)
    world.vehicle.initial_state = world.vehicle.initial_state | {"x": circle.update(0)["x"]}
    began = process_time()
    result = world.run(t_final=_ROTORPY_DURATION)
    rate = len(result["time"]) / (process_time() - began)
    errors = result["state"]["x"] - result["flat"]["x"]
    return rate, np.sqrt(np.mean(np.sum(errors**2, axis=1)))


def steps_a_second():
    table = Table("A closed-loop flight", "Simulator and controller", "Steps a second", "Ours ÷ it")
    rounds = [(_gustline(), _rotorpy()) for _ in range(_ROUNDS)]
    (ours, our_rmse), (theirs, their_rmse) = np.median(rounds, axis=0)
    table.add("Built-in, default controller", f"{ours:,.0f}", "")
    table.add("RotorPy, its SE(3) controller", f"{theirs:,.0f}", f"{ours / theirs:.1f}")
    table.require(ours >= _TARGET * theirs, f"{ours / theirs:.1f} times RotorPy, under {_TARGET}")
    table.require(max(our_rmse, their_rmse) < 0.5, "a flight did not follow its path")
    return table
