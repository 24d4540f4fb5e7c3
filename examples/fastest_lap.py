"""Pass seven gates within a corridor, and then as fast as the vehicle can."""

from gustline import Controller, Trajectory, Vehicle
from gustline.sim import fly

gates = [
    *((-6, 3, 1), (-1, -2, 4), (8, 7, 1), (8, -5, 1.2)),
    *((-4, -7, 3.6), (-4, -7, 0.8), (5, -1, 1), (-3, 6, 1.2)),
]
vehicle = Vehicle.load("hummingbird")

tour = Trajectory.through(gates, corridor=0.3)
print(f"Within 0.3 m of the straight legs: {tour.duration:.1f} s")

lap = Trajectory.fastest(gates, vehicle)
flight = fly(vehicle, lap, Controller(vehicle, lap))
print(f"The fastest: {lap.duration:.1f} s, flown within {100 * flight.max_error:.1f} cm")
