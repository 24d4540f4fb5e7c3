"""The controller's node, on either bus: messages in, the supervisor, messages out."""

from dataclasses import replace
from time import monotonic

from gustline.control import Controller
from gustline.control.arguments import is_plausible
from gustline.files.documents import require
from gustline.link.clock import SECOND
from gustline.link.complaints import Complaints
from gustline.link.controllers import is_credible
from gustline.link.ros import commands, obstacles, topics
from gustline.link.ros.bus import Bus, Encoded, Message
from gustline.link.ros.geometry import read_odometry, read_pose, xyz
from gustline.link.ros.mavros import Mavros
from gustline.link.ros.options import Options
from gustline.link.ros.references import Inbox
from gustline.link.ros.telemetry import Telemetry
from gustline.link.ros.tuning import retune
from gustline.link.supervisor import Supervisor
from gustline.trajectory import Trajectory
from gustline.vehicle import Array, Command, State, Vehicle


class ControlNode:
    """Each odometry message is answered with one command."""

    def __init__(
        self,
        bus: Bus,
        controller: Controller,
        vehicle: Vehicle,
        trajectory: Trajectory | None,
        options: Options,
    ) -> None:
        self._bus, self._period = bus, 1 / options.rate
        self.supervisor = Supervisor(controller, vehicle, trajectory, options, self._send)
        self.supervisor.enabled = options.enable
        self._complaints, self._inbox = Complaints(), Inbox(bus)
        self._mavros = Mavros(bus, vehicle) if options.mavros else None
        self._telemetry = Telemetry(bus, self.supervisor, self._complaints, options)
        self._frame = self._body_frame = ""
        self._pose: tuple[object, ...] | None = None
        self._has_odometry = False
        self._obstacles: Encoded | None = None
        self._voltage: float | None = None
        self._specific_force: Array | None = None
        self._specific_force_until = self._watch_due = 0.0

        formats = commands.MAVROS_FORMATS if options.mavros else commands.FORMATS
        self._format = formats[options.commanded]
        self._commands = bus.publisher(self._format.topic)
        bus.subscribe(topics.IMU, self._on_imu)
        bus.subscribe(topics.BATTERY, self._on_battery)
        bus.subscribe(topics.ODOMETRY, self._on_odometry)
        bus.subscribe(topics.POSE, self._on_pose)
        bus.subscribe_encoded(topics.OBSTACLES, self._on_obstacles)
        bus.subscribe_encoded(topics.TUNING, self._on_tuning)
        bus.serve_switch(topics.ENABLE, self.supervisor.enable)

    def poll(self) -> float:
        """Do what is due, and return the wall time until more is [s]."""
        if (early := self._watch_due - monotonic()) > 0:
            return early
        self.tick()
        self._watch_due = monotonic() + self._period
        return self._period

    def tick(self) -> None:
        self.supervisor.watch(self._bus.now())
        self._take_obstacles()
        # Until there is odometry, there is no frame or clock to check a goal against.
        while self.supervisor.state is not None and self._inbox.ready:
            self._take_goal()
        if self._mavros:
            self._mavros.tick()
        self._telemetry.report(self._mavros.findings if self._mavros else ())

    def close(self) -> None:
        self.supervisor.let_go()
        self._inbox.close()

    def _on_odometry(self, odometry: Message) -> None:
        self._has_odometry, self._body_frame = True, odometry.child_frame_id
        self._answer(odometry.header, read_odometry(odometry))

    def _on_pose(self, message: Message) -> None:
        if self._has_odometry:
            self._complaints.add("a pose", "odometry has come, which is used instead")
        else:
            self._answer(message.header, read_pose(message.pose))

    def _answer(self, header: Message, state: State) -> None:
        bus = self._bus
        if not (now := bus.now()):
            self._complaints.add("odometry", "time is simulated, and /clock has not been heard")
            return
        if not is_plausible(state):
            self._complaints.add("odometry", "it is not finite, or no vehicle could move so")
            return
        self._frame = header.frame_id
        state.voltage = self._voltage
        if now <= self._specific_force_until:
            state.specific_force = self._specific_force
        stamp = bus.nanoseconds(header.stamp) or now
        obeyed = (not self._mavros or self._mavros.obeys) and self._commands.listeners() > 0
        if self.supervisor.observe(now, stamp, state, obeyed, bus.simulated):
            self._telemetry.note_step(stamp, self._frame)
        else:
            self._complaints.add("odometry", "its stamp does not follow the last one")

    def _on_imu(self, imu: Message) -> None:
        self._specific_force = xyz(imu.linear_acceleration)
        self._specific_force_until = self._bus.now() + 3 * self._period * SECOND

    def _on_battery(self, battery: Message) -> None:
        voltage = float(battery.voltage)
        if is_credible(voltage, self.supervisor.vehicle):
            self._voltage = voltage
        else:
            self._complaints.add("the battery", "its voltage is far from the vehicle file's")

    def _on_tuning(self, encoded: Encoded) -> None:
        try:
            retune(self.supervisor.controller, encoded)
        except Exception as error:  # whatever a message does to a decoder, fly on
            self._complaints.add("a tuning", error)

    def _on_obstacles(self, encoded: Encoded) -> None:
        self._obstacles = encoded
        self._take_obstacles()

    def _take_obstacles(self) -> None:
        """Until there is odometry, there is no frame or clock to check them against."""
        supervisor, encoded = self.supervisor, self._obstacles
        if encoded is None or supervisor.state is None:
            return
        self._obstacles = None
        try:
            cloud = obstacles.decode(encoded)
            self._require_frame(cloud.header.frame_id)
            listed = obstacles.read(cloud, supervisor.controller.max_obstacles)
            supervisor.avoid(listed, self._bus.nanoseconds(cloud.header.stamp) or None)
        except Exception as error:  # whatever a message does to a decoder, fly on
            self._complaints.add("a list of obstacles", error)

    def _require_frame(self, frame: str) -> None:
        require(
            not (frame and self._frame) or frame.strip("/") == self._frame.strip("/"),
            f"its frame is {frame!r}; send it in the odometry's, {self._frame!r}",
        )

    def _take_goal(self) -> None:
        try:
            goal = self._inbox.take().checked(self.supervisor.stamp)
            self._require_frame(goal.frame)
        except Exception as error:  # whatever a message does to a decoder or a fit, fly on
            self._complaints.add("a reference", error)
            return
        if goal.pose is None or goal.pose != self._pose or self.supervisor.interrupted:
            self.supervisor.follow(goal)
        self._pose = goal.pose

    def _send(self, command: Command, stamp: int) -> None:
        if mavros := self._mavros:
            if not mavros.ready or (state := self.supervisor.state) is None:
                return
            command = replace(command, collective_throttle=mavros.thrust(command, state))
        message = self._bus.stamped(self._format.topic.kind, stamp, self._body_frame)
        self._format.write(message, command)
        self._commands.publish(message)
