"""Put the controller in a loop of your own. Here the "vehicle" is Gustline's built-in plant."""

from gustline import Controller, State, Status, Trajectory, Vehicle
from gustline.sim import Scenario, Simulation

vehicle = Vehicle.load("hummingbird")
controller = Controller(vehicle, Trajectory.lemniscate(radius=5, speed=4, duration=15))

start = State.at_rest((0, 0, 2))
with Simulation(vehicle, Scenario(wind=(4, 0, 0)), start) as world:
    while world.time < 20:
        if world.time > 15:
            controller.set_reference((1, 2, 3))
        command = controller.step(world.time, world.sense())
        if command.status is not Status.OK:
            print(f"{world.time:.2f} s: {command.status.value}")
        world.advance(command)
    position = world.sense().position

print(f"Ended at {position.round(3)} m, in a wind of {controller.belief.wind.round(1)} m/s")
controller.belief.save("model.json")
