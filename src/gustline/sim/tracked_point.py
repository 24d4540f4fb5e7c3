"""The point whose motion is measured: a marker, an antenna or the autopilot's own place."""

from functools import cache

import casadi as ca

from gustline.jit import compile_function
from gustline.sim.avionics.symbols import Symbols
from gustline.vehicle import Array
from gustline.vehicle.attitudes import to_world
from gustline.vehicle.dynamics import POSITION, QUATERNION, VELOCITY, unpack
from gustline.vehicle.rotations import rotation_matrix


class TrackedPoint:
    """`state` is the plant's `truth`, with the position and velocity of that point.

    It starts where the centre of mass does, as an estimator's origin lies where it was started.
    """

    def __init__(self, offset: Array, truth: Array) -> None:
        self._truth, self.state = truth, truth
        self._move = compile_function(_moved(len(truth))) if offset.any() else None
        if self._move:
            self._move["offset"][:] = offset
            self._move["origin"][:] = to_world(truth[QUATERNION], offset)
            self.state = self._move["state"]
            self.update()

    def update(self) -> None:
        if self._move:
            self._move["truth"][:] = self._truth
            self._move()


@cache
def _moved(length: int) -> ca.Function:
    s = Symbols(truth=length, offset=3, origin=3)
    body, state = unpack(s.truth), ca.SX(s.truth)
    R = rotation_matrix(body.quaternion_wxyz)
    state[POSITION] += R @ s.offset - s.origin
    state[VELOCITY] += R @ ca.cross(body.body_rates, s.offset)
    return s.function("tracked_point", state=state)
