"""Runs a Gazebo world for `GazeboPlant`, as a script under the Python of Gazebo's environment.

It therefore imports nothing of Gustline's. Its arguments are a JSON file and a socket's number.
Requests and replies are rows of doubles:

    request: steps, wind (3), rotor speeds (n)
    reply:   position (3), quaternion (4), velocity (3), body rates (3), specific force (3),
             rotor speeds (n)

The first reply is unasked, and says that the vehicle is at its start with its rotors turning.
"""

import json
import os
import socket
import sys
import traceback
from array import array
from pathlib import Path
from typing import Any

from gz.math import Pose3d, Quaterniond, Vector3d  # before gz.sim, which needs its types
from gz.msgs.actuators_pb2 import Actuators
from gz.msgs.wind_pb2 import Wind
from gz.sim import Joint, Link, Model, TestFixture, World, world_entity
from gz.transport import Node


class Lockstep:
    """One vehicle in a world that moves only when asked."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._config = config
        self._body: Any = None
        self._pinned = True
        self._steps_left = 0
        self._velocity_before = Vector3d()
        self.reply: list[float] = []

        self._fixture = TestFixture(config["world"])
        self._fixture.on_pre_update(self._before_step)
        self._fixture.on_post_update(self._after_step)
        self._fixture.finalize()
        self._node = Node()
        self._motors = self._node.advertise(f"/{config['model']}/command/motor_speed", Actuators)
        self._air = self._node.advertise("/world/gustline/wind", Wind)

        # Rotors start stopped, so the vehicle is pinned to its start until they are up to speed.
        self.advance(config["spin_up_steps"], config["wind"], config["rotor_speeds"])
        self._pinned = False

    def advance(self, steps: int, wind: Any, rotor_speeds: Any) -> None:
        self._wind, self._steps_left = Vector3d(*wind), steps
        x, y, z = wind
        self._air.publish(Wind(linear_velocity={"x": x, "y": y, "z": z}, enable_wind=True))
        self._motors.publish(Actuators(velocity=rotor_speeds))
        if not self._fixture.server().run(True, steps, False) or self._steps_left:
            raise RuntimeError("the world did not run")

    def _before_step(self, _: Any, ecm: Any) -> None:
        if self._body is None:
            self._find_parts(ecm)
        if self._pinned:
            self._pin(ecm)
        elif any(self._config["linear_drag"]) or any(self._config["quadratic_drag"]):
            self._add_body_drag(ecm)

    def _after_step(self, _: Any, ecm: Any) -> None:
        self._steps_left -= 1
        if self._steps_left > 1:
            return
        velocity = self._body.world_linear_velocity(ecm)
        if self._steps_left == 0:
            pose = self._body.world_pose(ecm)
            attitude = pose.rot()
            pull = (velocity - self._velocity_before) / self._config["step"]
            pull += Vector3d(0, 0, self._config["gravity"])
            self.reply = [
                *_numbers(pose.pos()),
                attitude.w(),
                *_numbers(attitude),
                *_numbers(velocity),
                *_numbers(attitude.rotate_vector_reverse(self._body.world_angular_velocity(ecm))),
                *_numbers(attitude.rotate_vector_reverse(pull)),
                *(abs(joint.velocity(ecm)[0]) * self._config["slowdown"] for joint in self._joints),
            ]
        self._velocity_before = velocity

    def _find_parts(self, ecm: Any) -> None:
        self._model = Model(World(world_entity(ecm)).model_by_name(ecm, self._config["model"]))
        self._body = Link(self._model.link_by_name(ecm, "body"))
        self._body.enable_velocity_checks(ecm, True)
        count = len(self._config["rotor_speeds"])
        names = (f"rotor_{index}_joint" for index in range(count))
        self._joints = [Joint(self._model.joint_by_name(ecm, name)) for name in names]

    def _pin(self, ecm: Any) -> None:
        config = self._config
        attitude = Quaterniond(*config["quaternion"])
        self._model.set_world_pose_cmd(ecm, Pose3d(Vector3d(*config["position"]), attitude))
        velocity = attitude.rotate_vector_reverse(Vector3d(*config["velocity"]))
        self._body.set_linear_velocity(ecm, velocity)
        self._body.set_angular_velocity(ecm, Vector3d(*config["body_rates"]))

    def _add_body_drag(self, ecm: Any) -> None:
        """Gazebo has no such drag that feels the wind."""
        attitude = self._body.world_pose(ecm).rot()
        air = attitude.rotate_vector_reverse(self._body.world_linear_velocity(ecm) - self._wind)
        linear, quadratic = (Vector3d(*self._config[f"{k}_drag"]) for k in ("linear", "quadratic"))
        force = -(linear + quadratic * air.length()) * air
        self._body.add_world_force(ecm, attitude.rotate_vector(force))


def _numbers(vector: Any) -> tuple[float, float, float]:
    return vector.x(), vector.y(), vector.z()


def main() -> None:
    config = json.loads(Path(sys.argv[1]).read_text())
    parent = socket.socket(fileno=int(sys.argv[2]))
    world = Lockstep(config)
    size = 8 * (4 + len(config["rotor_speeds"]))
    while True:
        parent.sendall(array("d", world.reply))
        if len(request := parent.recv(size, socket.MSG_WAITALL)) < size:
            return
        steps, *values = array("d", request)
        world.advance(int(steps), values[:3], values[3:])


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc()
    os._exit(1)  # without waiting on Gazebo's threads, since the parent may be gone
