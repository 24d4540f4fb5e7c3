"""A motor with its propeller."""

import math
from typing import Any

from gustline.files.documents import Document, require, require_positive


class Motor(Document, frozen=True, kw_only=True):
    """A motor with its propeller. Its speed follows the commanded one as a first-order lag.

    It is known by speed (`thrust_coefficient`, `torque_coefficient`, `max_speed`), or only by its
    command (`max_thrust`, `torque_per_thrust`), and its speed is then the root of its thrust.
    """

    thrust_coefficient: float | None = None
    """Thrust over speed squared [N/(rad/s)²]."""
    torque_coefficient: float | None = None
    """Reaction torque over speed squared [N m/(rad/s)²]."""
    max_speed: float | None = None
    """The most that is commanded [rad/s]."""
    max_thrust: float | None = None
    """Of one rotor [N]."""
    torque_per_thrust: float | None = None
    """Reaction torque over thrust [m]."""
    time_constant: float
    """Of the speed's lag [s], up to 0.5."""
    delay: float = 0.0
    """Dead time before the lag [s], up to 0.5."""
    idle_speed: float = 0.0
    """The least that is commanded [rad/s]. It needs `max_speed`."""
    rotor_inertia: float = 0.0
    """Of what spins, which yaws the body as it speeds up [kg m²]. It needs `max_speed`."""
    thrust_curve: tuple[float, float, float] | None = None
    """c0, c1 and c2: the share of full thrust is c0 + c1 e + c2 e² at throttle e.

    Unset, the speed rises evenly from idle to its maximum.
    """
    voltage: float | None = None
    """At which the curve holds [V]. If given, e is the throttle × the battery's voltage / this."""

    def __post_init__(self) -> None:
        by_speed = ("thrust_coefficient", "torque_coefficient", "max_speed")
        by_command = ("max_thrust", "torque_per_thrust")
        require_positive(self, *by_speed, *by_command, "time_constant", "voltage")
        require_positive(self, "delay", "idle_speed", "rotor_inertia", or_zero=True)
        speed_given = any(getattr(self, name) is not None for name in by_speed)
        require(
            speed_given != any(getattr(self, name) is not None for name in by_command),
            f"give either {', '.join(by_speed)}, or {' and '.join(by_command)}",
        )
        for name in by_speed if speed_given else by_command:
            require(getattr(self, name) is not None, f"add the missing key `{name}`")
        require(
            1e-6 < self.full_thrust < 1e9 and 1e-6 < self.yaw_arm < 10,
            f"these values give {self.full_thrust:.3g} N, and {self.yaw_arm:.3g} N m of torque for "
            "each newton; check the units in [motor]",
        )
        for name in ("time_constant", "delay"):
            value = getattr(self, name)
            require(value <= 0.5, f"`{name}` is {value}, past the limit of 0.5; give it in seconds")
        require(
            speed_given or not (self.idle_speed or self.rotor_inertia),
            "`idle_speed` and `rotor_inertia` need `max_speed`; remove them",
        )
        require(self.idle_fraction < 1, "`idle_speed` must be below `max_speed`")
        c0, c1, c2 = self.curve
        require(
            math.isfinite(c0 + c1 + c2) and c1 + 2 * c2 > 0 and c0 + c1 + c2 > max(c0, 0),
            "`thrust_curve` must rise towards full throttle; give [c0, c1, c2], lowest power first",
        )

    @property
    def full_thrust(self) -> float:
        """The thrust at a fraction of 1 [N]."""
        if self.max_thrust is not None:
            return self.max_thrust
        assert self.thrust_coefficient is not None and self.max_speed is not None
        return self.thrust_coefficient * self.max_speed * self.max_speed

    @property
    def yaw_arm(self) -> float:
        """The reaction torque per unit of thrust [m]."""
        if self.torque_per_thrust is not None:
            return self.torque_per_thrust
        assert self.torque_coefficient is not None and self.thrust_coefficient is not None
        return self.torque_coefficient / self.thrust_coefficient

    @property
    def idle_fraction(self) -> float:
        """The least thrust fraction that may be commanded."""
        return (self.idle_speed / self.max_speed) ** 2 if self.max_speed else 0.0

    @property
    def curve(self) -> tuple[float, float, float]:
        """`thrust_curve`, or else that of a speed which rises evenly from idle to its maximum."""
        idle = math.sqrt(self.idle_fraction)
        return self.thrust_curve or (idle**2, 2 * idle * (1 - idle), (1 - idle) ** 2)

    def supply(self, voltage: Any) -> Any:
        """The battery's voltage as a share of the curve's; 1 where either is unknown."""
        return 1.0 if voltage is None or self.voltage is None else voltage / self.voltage

    def thrust_fraction(self, throttle: Any, voltage: Any = None) -> Any:
        """The steady thrust fraction at a throttle, for numbers or arrays."""
        c0, c1, c2 = self.curve
        drive = throttle * self.supply(voltage)
        fraction = c0 + c1 * drive + c2 * drive * drive
        return (fraction + abs(fraction)) / 2
