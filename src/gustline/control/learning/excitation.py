"""How much the recent motion can teach `adaptive`.

The controller answers noise with small changes of thrust. To the filter these look like evidence,
always of the same bias, so a parameter is learned only from motion that stands out from them.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import followed
from gustline.vehicle.dynamics import RIGID_STATES, unpack

_USUAL_VELOCITY_TIME, _USUAL_YAW_TIME, _USUAL_THRUST_TIME = 3.0, 0.5, 0.3  # s
_EXCITING_SPEED = 0.1  # of the speed scale
_YOUTH = 1.0  # s, in which a wrong mass, delay or rotor is still being found out
_APPRENTICESHIP = 8.0  # s of exciting flight, by which the drag is roughly right


class Motion(jit.Record):
    usual_velocity = jit.field("m/s", 3)
    usual_yaw_rate = jit.field("rad/s")
    usual_thrust = jit.field("sum of the fractions")  # 0 before the first correction
    stirring = jit.field("1")  # the velocity's squared distance from its usual, over exciting
    yawing = jit.field("1")  # the yaw rate's variance, over the gyroscope's
    fastest = jit.field("m/s")  # so far
    maturity = jit.field("1")  # from 0 to 1, with time
    practice = jit.field("s")  # of exciting flight
    inexperience = jit.field("1")  # from 1 to 0, with practice


def update(motion: Motion, moving: ca.SX, elapsed: ca.SX, scale: ca.SX, gyroscope: ca.SX) -> None:
    """From the filtered state and thrusts, the speed scale, and the gyroscope's variance."""
    past, state, thrust = motion.symbols, unpack(moving), ca.sum1(moving[RIGID_STATES:])

    yaw_rate = state.body_rates[2]
    stirring = ca.sumsqr(state.velocity - past.usual_velocity) / (_EXCITING_SPEED * scale) ** 2
    practice = past.practice + elapsed * ca.fmin(stirring, 1) ** 2
    usual_thrust = followed(past.usual_thrust, thrust, elapsed, _USUAL_THRUST_TIME)
    yawing = (yaw_rate - past.usual_yaw_rate) ** 2 / gyroscope
    motion.update(
        usual_velocity=followed(past.usual_velocity, state.velocity, elapsed, _USUAL_VELOCITY_TIME),
        usual_yaw_rate=followed(past.usual_yaw_rate, yaw_rate, elapsed, _USUAL_YAW_TIME),
        usual_thrust=ca.if_else(past.usual_thrust > 0, usual_thrust, thrust),
        stirring=stirring,
        yawing=followed(past.yawing, yawing, elapsed, _USUAL_YAW_TIME),
        fastest=ca.fmax(past.fastest, ca.norm_2(state.velocity)),
        maturity=followed(past.maturity, 1.0, elapsed, _YOUTH),
        practice=practice,
        inexperience=1 / (1 + (practice / _APPRENTICESHIP) ** 4),
    )
