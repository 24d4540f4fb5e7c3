"""An autopilot's inner loop: from thrust, and body rates or an attitude, to the rotors."""

import math
from collections import deque
from functools import cache

import casadi as ca
import numpy as np

from gustline.jit import compile_function
from gustline.sim.avionics.parts import STEP, Autopilot, Imu
from gustline.sim.avionics.symbols import Symbols, small_angles, turn, unit
from gustline.sim.scenario import Scenario
from gustline.vehicle import GRAVITY, Array, Motor, Vehicle
from gustline.vehicle.dynamics import allocate
from gustline.vehicle.rotations import conjugate, multiply, rotation_matrix

_MOST_INTEGRAL = 0.3  # of the torque that the rotors give when half of them stop in hover
_MOST_PHASE_LOSS = 0.5  # rad, to dead time, in the derivative term's loop
_LANDED_SHARE = 0.1  # of the way from the idle thrust to the weight
_MOST_ANGLE_ERROR = math.radians(30)  # past this, the angle loop's target is dragged along


class RateLoop:
    """A loop on the body rates, tuned from the vehicle file: the scenario's PID, or an ideal PD.

    With a lag τₘ, the law α = (1 + d)(ω* − ω)/τ − d ω' gives the response
    ω/ω* = 1 / (τ τₘ s²/(1 + d) + τ s + 1). That trails by τ, and d sets its damping.

    A rotor with inertia yaws the body as it speeds up, which multiplies the yaw torque by 1 + τᵣ s.
    The yaw demand passes through the inverse of that, or the derivative term would be unstable.

    Args:
        fractions: The thrust fractions with which the flight starts.
        rates: The measured body rates [rad/s], which the caller updates in place.
        attitude: The measured quaternion, likewise.
        by_attitude: Whether the set-point is an attitude, whose error gives the rates.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        scenario: Scenario,
        fractions: Array,
        rates: Array,
        attitude: Array,
        by_attitude: bool = False,
    ) -> None:
        motor, autopilot = vehicle.motor, scenario.autopilot
        angle_loop = autopilot.angle_loop if autopilot else None
        self._law = law = compile_function(_law(vehicle.rotor_count, bool(angle_loop), by_attitude))
        law["attitude_gain"][:] = scenario.attitude_gain
        self.delay_steps = int(motor.delay / STEP) if autopilot else 0
        """Of the motors' delay, what lies inside the loop."""
        if autopilot:
            trail, damping = _tuning(autopilot, motor, scenario.imu)
            law["smoothing"][:] = -math.expm1(-math.tau * autopilot.derivative_cutoff * STEP)
            law["integral_gain"][:] = autopilot.integral
            reach = np.abs(vehicle.allocation[1:]) @ vehicle.hover_fractions
            law["most_integral"][:] = _MOST_INTEGRAL * reach / np.diag(vehicle.inertia_matrix)
            if autopilot.integral:
                trim = vehicle.allocation[1:] @ fractions
                law["integral"][:] = np.linalg.solve(vehicle.inertia_matrix, trim)
        else:
            trail = scenario.rate_time_constant
            damping = max(4 * motor.time_constant / trail - 1, 0.0)  # critical
            law["smoothing"][:] = law["decoupling"][:] = 1
        if angle_loop:
            law["angle_gain"][:] = angle_loop.gain
            law["most_change"][:] = np.multiply(angle_loop.max_acceleration, STEP)
        law["gains"][:] = (1 + damping) / trail, damping
        law["yaw_smoothing"][:] = STEP / (STEP + _yaw_lead(vehicle))
        law["inertia"][:] = vehicle.inertia_matrix
        law["mixer"][:] = np.linalg.pinv(vehicle.allocation)
        law["idle"][:] = motor.idle_fraction
        law["smooth_rates"][:] = law["shaped_rates"][:] = rates
        law["target"][:] = attitude
        law["yaw_demand"][:] = law["integral"][2]
        self._first_integral, self._attitude = law["integral"].copy(), attitude
        idle = motor.idle_fraction * vehicle.allocation[0].sum()
        self._landed_thrust = idle + _LANDED_SHARE * (vehicle.mass * GRAVITY - idle)
        self._measured_rates, self._rates = rates, law["rates"]
        self._measured_attitude = attitude if angle_loop or by_attitude else None
        self._set_point, self._fractions = law["set_point"], law["fractions"]
        self._on_the_way = deque([fractions] * self.delay_steps)

    def touch_ground(self, thrust: float) -> None:
        """At a low `thrust` [N] an autopilot finds that it has landed, and lets nothing wind up."""
        if thrust < self._landed_thrust:
            self._law["integral"][:] = self._first_integral
            self._law["target"][:] = self._attitude

    def update(self, set_point: Array) -> Array:
        """The thrust fractions for the next period.

        `set_point` is the thrust [N], and then the rates [rad/s] or the quaternion.
        """
        self._set_point[:] = set_point
        self._rates[:] = self._measured_rates
        if self._measured_attitude is not None:
            self._law["attitude"][:] = self._measured_attitude
        self._law()
        if not self.delay_steps:
            return self._fractions
        self._on_the_way.append(self._fractions.copy())
        return self._on_the_way.popleft()


def _tuning(autopilot: Autopilot, motor: Motor, imu: Imu | None) -> tuple[float, float]:
    """τ [s] and d for a damping ratio of 0.7, or as near to the bandwidth as the delays allow."""
    gyro_lag = math.sqrt(2) / (math.tau * imu.gyro_cutoff) if imu else 0.0
    lag = motor.time_constant + motor.delay + gyro_lag
    dead_time = motor.delay + gyro_lag + 1 / (math.tau * autopilot.derivative_cutoff) + STEP
    # The derivative term closes a loop of its own, which crosses over near d/τₘ.
    most_damping = _MOST_PHASE_LOSS * motor.time_constant / dead_time
    damping = min(max(2 * lag * autopilot.bandwidth - 1, 0.0), most_damping)
    return max(1 / autopilot.bandwidth, 2 * lag / (1 + damping)), damping


def _yaw_lead(vehicle: Vehicle) -> float:
    """τᵣ [s]: in hover, a rotor's inertia over the slope of its drag torque."""
    motor = vehicle.motor
    if not (motor.torque_coefficient and motor.max_speed):
        return 0.0
    speed = motor.max_speed * math.sqrt(vehicle.hover_fractions.mean())
    return motor.rotor_inertia / (2 * motor.torque_coefficient * speed)


@cache
def _law(rotor_count: int, has_angle_loop: bool, by_attitude: bool) -> ca.Function:
    s = Symbols(
        set_point=5 if by_attitude else 4,
        rates=3,
        smooth_rates=3,
        integral=3,
        yaw_demand=1,
        gains=2,
        smoothing=1,
        yaw_smoothing=1,
        integral_gain=1,
        most_integral=3,
        decoupling=1,
        inertia=(3, 3),
        mixer=(rotor_count, 4),
        idle=1,
        attitude=4,
        target=4,
        shaped_rates=3,
        attitude_gain=3,
        angle_gain=1,
        most_change=3,
    )
    asked = s.set_point[1:]
    if by_attitude:
        # As in ArduCopter, an angle loop's own target closes in on the commanded attitude.
        asked = s.attitude_gain * _tilt_and_yaw(s.target if has_angle_loop else s.attitude, asked)
    wanted, memory = _angle_loop(s, asked) if has_angle_loop else (asked, {})
    proportional = s.gains[0] * (wanted - s.rates)
    change = s.smoothing * (s.rates - s.smooth_rates)
    demand = proportional + s.integral - s.gains[1] * change / STEP
    demand[2] = s.yaw_demand + s.yaw_smoothing * (demand[2] - s.yaw_demand)
    torque = s.inertia @ demand + s.decoupling * ca.cross(s.rates, s.inertia @ s.rates)
    fractions = allocate(s.mixer, s.idle, s.set_point[0], torque)
    integral = s.integral + s.integral_gain * proportional * STEP
    return s.function(
        "rate_loop",
        fractions=ca.fmin(ca.fmax(fractions, s.idle), 1),
        next_smooth_rates=s.smooth_rates + change,
        next_integral=_within(integral, s.most_integral),
        next_yaw_demand=demand[2],
        **memory,
    )


def _tilt_and_yaw(start: ca.SX, end: ca.SX) -> ca.SX:
    """The shortest tilt that takes one thrust axis to the other, and the remaining turn [rad]."""
    offset = multiply(conjugate(start), unit(end))
    x, y, z = ca.vertsplit(rotation_matrix(offset)[:, 2])
    sine = ca.sqrt(x * x + y * y + 1e-18)
    side = ca.if_else(offset[0] < 0, -1, 1)
    yaw = 2 * ca.atan2(side * offset[3], side * offset[0])
    return ca.vertcat(ca.atan2(sine, z) / sine * ca.vertcat(-y, x), yaw)


def _angle_loop(s: Symbols, asked: ca.SX) -> tuple[ca.SX, dict[str, ca.SX]]:
    """The rates to follow, and what the loop remembers."""
    shaped = s.shaped_rates + _within(asked - s.shaped_rates, s.most_change)
    target = unit(multiply(s.target, turn(shaped * STEP)))
    offset = multiply(conjugate(s.attitude), target)
    error = small_angles(offset)
    excess = ca.fmax(1 - _MOST_ANGLE_ERROR / (ca.norm_2(error) + 1e-12), 0)
    memory = {"next_shaped_rates": shaped, "next_target": multiply(target, turn(-excess * error))}
    return s.angle_gain * error + rotation_matrix(offset) @ shaped, memory


def _within(value: ca.SX, bound: ca.SX) -> ca.SX:
    return ca.fmin(ca.fmax(value, -bound), bound)
