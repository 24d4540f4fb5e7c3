"""Hamilton quaternions (wxyz, body to world) as CasADi expressions."""

import casadi as ca


def multiply(a: ca.SX, b: ca.SX) -> ca.SX:
    """a ⊗ b."""
    return ca.vertcat(
        a[0] * b[0] - ca.dot(a[1:], b[1:]), a[0] * b[1:] + b[0] * a[1:] + ca.cross(a[1:], b[1:])
    )


def conjugate(q: ca.SX) -> ca.SX:
    return ca.vertcat(q[0], -q[1:])


def rotation_matrix(q: ca.SX) -> ca.SX:
    """The matrix that takes body vectors to the world frame, for a unit `wxyz` quaternion `q`."""
    w, x, y, z = ca.vertsplit(q)
    return ca.blockcat(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def aligned(q: ca.SX, near: ca.SX) -> ca.SX:
    """Whichever of q and −q is closer to `near`."""
    return ca.if_else(ca.dot(q, near) < 0, -1, 1) * q


def heading(q: ca.SX) -> ca.SX:
    """The Z-Y-X yaw [rad]."""
    rotation = rotation_matrix(q)
    return ca.atan2(rotation[1, 0], rotation[0, 0])


def from_rotation_vector(turn: ca.SX) -> ca.SX:
    """The quaternion that turns by |turn| [rad] about it."""
    angle = ca.sqrt(ca.sumsqr(turn) + 1e-18)
    return ca.vertcat(ca.cos(angle / 2), ca.sin(angle / 2) / angle * turn)


def to_rotation_vector(q: ca.SX) -> ca.SX:
    """Of the shorter way round, for a unit quaternion."""
    q = aligned(q, ca.DM([1, 0, 0, 0]))
    sine = ca.sqrt(ca.sumsqr(q[1:]) + 1e-18)
    return 2 * ca.atan2(sine, q[0]) / sine * q[1:]
