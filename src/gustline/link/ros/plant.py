"""A simulated vehicle on the other side of the topics."""

import logging
from collections import deque
from collections.abc import Callable
from time import monotonic

from gustline.files import InputError
from gustline.files.documents import require
from gustline.link.clock import SECOND
from gustline.link.complaints import Complaints
from gustline.link.ros import commands, obstacles, topics
from gustline.link.ros.bus import Bus, Message
from gustline.link.ros.geometry import set_xyz, write_odometry
from gustline.link.ros.options import Options
from gustline.sim import Simulation
from gustline.vehicle import Command, State, Vehicle

_log = logging.getLogger(__name__)

_WORLD, _BODY = "map", "base_link"
_PATIENCE = 2.0  # s of wall time that simulated time waits for a command
_ABANDONED_AFTER = SECOND
_MOST_LAG = SECOND // 4


class PlantNode:
    """The vehicle is held at its start until it is commanded, and put back when commands end.

    Under simulated time it is the clock, and waits for the answer to each odometry message.
    """

    def __init__(
        self, bus: Bus, start: Callable[[], Simulation], vehicle: Vehicle, options: Options
    ) -> None:
        self._bus, self._start, self._vehicle = bus, start, vehicle
        self._period = round(SECOND / options.rate)
        self._read = commands.READERS[options.commanded]
        self.simulation = start()
        link, signals = self.simulation.scenario.link, self.simulation.scenario.signals
        for name in ("velocity", "body_rates"):
            flaw = getattr(signals, name, None)
            require(
                not (flaw and flaw.absent),
                f"odometry cannot leave out its {name}. Remove the scenario's "
                f"`signals.{name}.absent`, or use `gustline fly`.",
            )
        # States are held back for whole periods. The simulation adds the rest of the link's delay.
        self._periods_held = round(link.state_delay * SECOND) // self._period if link else 0
        self._on_the_way: deque[tuple[int, State, State]] = deque()
        self._age = 0  # ns, of the last state when it was published
        self._complaints = Complaints()
        self._command: Command | None = None
        self._voltage: float | None = None
        # Time 0 means "unset" in ROS.
        self._stamp = self._commanded = SECOND if bus.simulated else bus.now()
        self._due = self._wait_until = 0.0

        self._clock = bus.publisher(topics.CLOCK) if bus.simulated else None
        self._odometry, self._imu, self._battery = (
            bus.publisher(topic, best_effort=True)
            for topic in (topics.ODOMETRY, topics.IMU, topics.BATTERY)
        )
        self._obstacles = None
        if self.simulation.scenario.obstacles:
            self._obstacles = bus.publisher(topics.OBSTACLES, best_effort=True)
        topic = commands.FORMATS[options.commanded].topic
        bus.subscribe(topic, self._on_command)
        _log.info("The plant is held at its start until a command comes on %s.", topic.name)

    def poll(self) -> float:
        """Do what is due, and return the wall time until more is [s]."""
        if self._bus.simulated:
            if (early := max(self._due, self._wait_until) - monotonic()) > 0:
                return early
            self._due = max(self._due + self._period / SECOND, monotonic())
            self.tick()
            return 0.0
        now = self._bus.now()
        if abs(now - self._stamp) > _MOST_LAG:
            if self._command:
                _log.warning("The plant fell behind the clock. Simulated time would wait for it.")
            self._stamp = self._commanded = now - self._period
        if (early := self._stamp + self._period - now) > 0:
            return early / SECOND
        while self._stamp + 2 * self._period <= now:
            self._advance()
        self.tick()
        return 0.0

    def tick(self) -> None:
        """Move on one period, and publish the sensors."""
        answered = self._commanded == self._stamp
        self._advance()
        self._publish()
        self._wait_until = monotonic() + _PATIENCE if answered and self._command else 0.0

    def close(self) -> None:
        self.simulation.close()

    def _on_command(self, message: Message) -> None:
        try:
            command = self._read(message, self._vehicle, self._voltage)
        except InputError as error:
            self._complaints.add("a command", error)
            return
        if self._command is None:
            _log.info("The plant is flying.")
        self._command, self._commanded = command, self._stamp
        is_late = 0 < self._bus.nanoseconds(message.header.stamp) < self._stamp - self._age
        self._wait_until = monotonic() + _PATIENCE if is_late else 0.0

    def _advance(self) -> None:
        world = self.simulation
        if self._command is None:
            self._stamp += self._period
            return
        before = world.time
        world.advance(self._command, self._age / SECOND)
        self._stamp += round((world.time - before) * SECOND) or self._period
        if world.crash or self._stamp - self._commanded > _ABANDONED_AFTER:
            cause = f"The plant crashed: {world.crash.cause}" if world.crash else "Commands ended"
            _log.warning("%s. The plant is back at its start.", cause)
            world.close()
            self.simulation, self._command = self._start(), None

    def _publish(self) -> None:
        bus, world = self._bus, self.simulation
        if self._clock:
            clock = bus.new(topics.CLOCK.kind)
            clock.clock = bus.stamp(self._stamp)
            self._clock.publish(clock)
        if self._obstacles:
            cloud = bus.stamped(topics.OBSTACLES.kind, self._stamp, _WORLD)
            obstacles.write(bus, cloud, world.sense_obstacles())
            self._obstacles.publish(cloud)
        self._on_the_way.append((self._stamp, world.sense(), world.reading))
        if len(self._on_the_way) <= self._periods_held:
            return
        stamp, state, reading = self._on_the_way.popleft()
        self._age = self._stamp - stamp
        imu = bus.stamped(topics.IMU.kind, stamp, _BODY)
        imu.orientation_covariance = [-1.0, *[0.0] * 8]  # says that there is no orientation
        set_xyz(imu.angular_velocity, state.body_rates)
        set_xyz(imu.linear_acceleration, reading.specific_force)
        self._imu.publish(imu)
        if state.voltage is not None:
            battery = bus.stamped(topics.BATTERY.kind, stamp, _BODY)
            battery.voltage = self._voltage = float(state.voltage)
            battery.present = True
            self._battery.publish(battery)
        odometry = bus.stamped(topics.ODOMETRY.kind, stamp, _WORLD)
        odometry.child_frame_id = _BODY
        write_odometry(odometry, state)
        self._odometry.publish(odometry)
