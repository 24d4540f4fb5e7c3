"""Fly a vertical loop, 3 m tall. `gustline plan loop --vehicle V` tells whether a vehicle can."""

import numpy as np

from gustline import Controller, Trajectory, Vehicle, sim

vehicle = Vehicle.load("hummingbird")
loop = Trajectory.loop(radius=1.5)
flight = sim.fly(vehicle, loop, Controller(vehicle, loop))

_, x, y, _ = flight.true_quaternion_wxyz.T
tilt = np.degrees(2 * np.arcsin(np.hypot(x, y).clip(max=1))).max()
print(f"Tilted up to {tilt:.0f}°, within {flight.max_error * 100:.1f} cm of the path")
