"""Fly a straight path that a pillar stands on, while a ball that is seen in flight crosses it."""

from gustline import Controller, Obstacle, State, Trajectory, Vehicle
from gustline.sim import Scenario, Simulation

vehicle = Vehicle.load("hummingbird")
path = Trajectory.through([(0, 0, 2), (12, 0, 2)], speed=4)
controller = Controller(vehicle, path, max_obstacles=10)
pillar = Obstacle(center=(4, 0), radius=0.8)  # two numbers make an upright cylinder

flown = []
with Simulation(vehicle, Scenario(wind=(0, 3, 0)), State.at_rest((0, 0, 2))) as world:
    while (t := world.time) < path.duration + 2:
        ball = Obstacle(center=(9, t - 0.6 * path.duration, 2), radius=0.5, velocity=(0, 1, 0))
        controller.set_obstacles([pillar, ball])
        state = world.sense()
        world.advance(controller.step(t, state))
        flown.append(min(pillar.clearance(state.position), ball.clearance(state.position)))

print(f"Passed {min(flown):.2f} m clear, and ended at {state.position.round(2)} m")
