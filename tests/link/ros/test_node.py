"""The shared core, flying the plant over a bus in memory."""

import math
import sys
from concurrent.futures import wait
from functools import partial

import numpy as np
import pytest
from link.ros.loopback import Loopback, new

from gustline import InputError, State, Trajectory, Vehicle
from gustline.link.clock import SECOND
from gustline.link.controllers import warm_controller
from gustline.link.ros.bus import Encoded
from gustline.link.ros.geometry import set_xyz
from gustline.link.ros.node import ControlNode
from gustline.link.ros.options import Options
from gustline.link.ros.plant import PlantNode
from gustline.link.ros.run import run
from gustline.sim import Battery, Flaw, Flight, Noise, Payload, Scenario, Signals, Simulation, Wall

VEHICLE = Vehicle.load("hummingbird")
ROTORS = "gustline/rotor_command"
CIRCLE = Trajectory.circle(radius=1, speed=1.5, duration=5, yaw="path").shifted((-1, 0, 0))


class Pair:
    """The controller's node and the plant's."""

    def __init__(self, trajectory=None, scenario=None, simulated=False, height=2, **options):
        self.bus, self.options = Loopback(simulated), Options(vehicle="hummingbird", **options)
        self.scenario = scenario or Scenario()
        controller = warm_controller(
            VEHICLE, self.options, self.options.commanded, max_obstacles=self.options.max_obstacles
        )
        self.node = ControlNode(self.bus, controller, VEHICLE, trajectory, self.options)
        self.start_plant((0, 0, height), trajectory.evaluate(0.0)[3] if trajectory else 0.0)

    def start_plant(self, position, yaw=0.0):
        for topic in (ROTORS, "gustline/rate_command", "gustline/attitude_command"):
            self.bus.callbacks[topic].clear()
        actuation = self.options.actuation or "rotors"
        start = partial(
            Simulation, VEHICLE, self.scenario, State.at_rest(position, yaw), actuation=actuation
        )
        self.plant = PlantNode(self.bus, start, VEHICLE, self.options)

    def fly(self, seconds, plant=True):
        for _ in range(round(seconds * 100)):
            self.bus.time += SECOND // 100
            if plant:
                self.plant.tick()
            self.node.tick()

    def fly_blind(self, seconds):
        listeners, self.bus.callbacks["odometry"] = self.bus.callbacks["odometry"], []
        self.fly(seconds)
        self.bus.callbacks["odometry"] = listeners

    def send(self, topic, message):
        self.bus.send(topic, message)
        wait(self.node._inbox._pending)
        self.node.tick()

    @property
    def position(self):
        return self.plant.simulation.truth[:3].copy()

    @property
    def status(self):
        self.node._telemetry._report_due = 0
        self.node._telemetry.report()
        return self.bus.sent["/diagnostics"][-1].status[0]

    def value(self, key):
        return next(pair.value for pair in self.status.values if pair.key == key)


def setpoint(position, frame=""):
    message = new("geometry_msgs/PoseStamped")
    message.header.frame_id = frame
    set_xyz(message.pose.position, position)
    return message


def trajectory(times, positions):
    message = new("trajectory_msgs/MultiDOFJointTrajectory")
    for time, position in zip(times, positions, strict=True):
        point = new("trajectory_msgs/MultiDOFJointTrajectoryPoint")
        point.time_from_start = Loopback().stamp(round(time * SECOND))
        point.transforms = [new("geometry_msgs/Transform")]
        set_xyz(point.transforms[0].translation, position)
        message.points.append(point)
    return message


def test_it_commands_nothing_until_enabled_and_then_holds_its_place():
    pair = Pair()
    assert pair.value("mode") == "waiting"
    pair.fly(0.5)
    assert pair.value("mode") == "disabled" and not pair.bus.sent[ROTORS]
    assert pair.node.supervisor.flight() is None
    pair.bus.send("gustline/enable", True)
    pair.fly(1)
    assert pair.value("mode") == "flying" and len(pair.bus.sent[ROTORS]) == 100
    assert pair.bus.sent[ROTORS][-1].header.stamp == pair.bus.sent["odometry"][-1].header.stamp
    assert pair.position == pytest.approx((0, 0, 2), abs=0.005)

    pair.bus.send("gustline/enable", False)
    pair.fly(1.1)
    assert len(pair.bus.sent[ROTORS]) == 101, "one parting command"
    assert pair.position.tolist() == [0, 0, 2], "the plant has been put back"


def test_the_trajectory_waits_until_something_listens():
    pair = Pair(CIRCLE, enable=True)
    listeners, pair.bus.callbacks[ROTORS] = pair.bus.callbacks[ROTORS], []
    pair.fly(2)
    assert pair.value("mode") == "standing_by"
    pair.bus.callbacks[ROTORS] = listeners
    pair.fly(2.5)
    assert pair.position == pytest.approx(CIRCLE.evaluate(2.49)[:3], abs=0.01)


def test_a_trajectory_message_is_flown_and_recorded_with_the_battery_and_the_imu(tmp_path):
    pair = Pair(scenario=Scenario(battery=Battery(voltage=12)), enable=True)
    pair.fly(0.1)
    times = np.linspace(0, 5, 251)
    pair.send("gustline/trajectory", trajectory(times + 7, CIRCLE.evaluate(times)[:, :3]))
    pair.fly(3)
    assert pair.position == pytest.approx(CIRCLE.evaluate(2.99)[:3], abs=0.01)
    pair.node.supervisor.flight().save(tmp_path / "flight.parquet")
    flight = Flight.load(tmp_path / "flight.parquet")
    assert flight.time == pytest.approx(np.arange(310) / 100)
    assert np.median(flight.accel[:, 2]) == pytest.approx(9.81, abs=0.5)
    assert 11 < flight.voltage.min() < flight.voltage.max() < 12


def test_a_streamed_setpoint_is_taken_once():
    pair = Pair(enable=True)
    for _ in range(30):
        pair.send("gustline/setpoint", setpoint((1, -1, 3), "/map"))
        pair.fly(0.1)
    assert pair.position == pytest.approx((1, -1, 3), abs=0.02)
    assert pair.value("references") == "1"


def test_a_short_loss_of_odometry_is_flown_through():
    pair = Pair(CIRCLE, enable=True)
    pair.fly(2)
    pair.fly_blind(0.3)
    assert pair.value("mode") == "blind" and pair.status.level == pair.status.ERROR
    pair.fly(1.2)
    assert pair.value("mode") == "flying"
    assert pair.position == pytest.approx(CIRCLE.evaluate(3.49)[:3], abs=0.03)


def test_a_long_loss_levels_off_lets_go_and_holds_on_return(caplog):
    pair = Pair(CIRCLE, enable=True)
    pair.fly(2)
    pair.fly_blind(1.45)
    truth = pair.plant.simulation.truth
    assert np.hypot(*truth[4:6]) < math.sin(math.radians(10) / 2) and abs(truth[2] - 2) < 0.3
    pair.fly_blind(0.1)
    commands = pair.bus.sent[ROTORS]
    count = len(commands)
    thrusts = 8.54858e-6 * np.square(commands[-1].velocity)
    assert thrusts == pytest.approx(0.95 * 0.716 * 9.81 / 4, rel=0.02)
    pair.fly(2, plant=False)
    assert len(commands) == count and pair.value("mode") == "silent"
    assert "Odometry is stale" in caplog.text

    pair.start_plant((3, 0, 2))
    pair.fly(2)
    assert pair.value("mode") == "holding"
    assert pair.position == pytest.approx((3, 0, 2), abs=0.03)
    pair.bus.send("gustline/enable", True)
    pair.fly(7)
    assert pair.position == pytest.approx(CIRCLE.evaluate(5.0)[:3], abs=0.02)
    assert (np.diff(pair.node.supervisor.flight().time) > 0).all()


FROZEN = Signals(position=Flaw(stuck="xyz", start=1), attitude=Flaw(stuck="xyz", start=1))


@pytest.mark.parametrize(
    ("actuation", "fault", "status", "patience"),
    [
        ("rates", {"payload": Payload(mass=2.5, pick_up=1)}, "out_of_control", 0),
        ("rotors", {"payload": Payload(mass=2.5, pick_up=1)}, "out_of_control", 1.5),
        ("rates", {"signals": FROZEN}, "state_lost", 1.5),
    ],
)
def test_without_control_it_says_why_lets_go_and_waits_to_be_enabled(
    actuation, fault, status, patience, caplog
):
    pair = Pair(CIRCLE, Scenario(noise=Noise(), **fault), enable=True, actuation=actuation)
    commands = pair.bus.sent[ROTORS if actuation == "rotors" else "gustline/rate_command"]
    pair.fly(4.5)
    flight = pair.node.supervisor.flight()
    told = flight.diagnoses[0]
    assert told.status == status and 1 < told.time < 2.5
    called = flight.time[flight.status == status][0]
    assert flight.time[-1] == pytest.approx(called + patience, abs=0.011)
    assert len(commands) == len(flight.time) + 1, "one parting command"
    assert (pair.value("mode"), pair.value("diagnosis")) == ("given_up", told.text)
    assert pair.status.level == pair.status.ERROR
    assert told.text in pair.status.message and told.text in caplog.text

    pair.scenario = Scenario(noise=Noise())
    pair.start_plant((0, 0, 2))
    pair.send("gustline/setpoint", setpoint((0, 0, 2.5)))
    pair.fly(2)
    assert len(commands) == len(flight.time) + 1
    pair.bus.send("gustline/enable", True)
    pair.fly(4)
    assert (pair.value("mode"), pair.value("diagnosis")) == ("flying", "")
    assert pair.position == pytest.approx((0, 0, 2.5), abs=0.05)


def test_against_a_wall_it_warns_and_parts_with_its_thrust_kept():
    scenario = Scenario(wall=Wall(point=(0.1, 0, 0)), noise=Noise(), seed=1)
    pair = Pair(scenario=scenario, enable=True)
    pair.fly(0.5)
    pair.send("gustline/setpoint", setpoint((0.3, 0, 2)))
    pair.fly(4)
    assert pair.value("status") == "contact" and pair.status.level == pair.status.WARN
    assert "wall" in pair.status.message
    pair.bus.send("gustline/enable", False)
    thrust = 8.54858e-6 * np.square(pair.bus.sent[ROTORS][-1].velocity).sum()
    assert thrust == pytest.approx(0.95 * 0.716 * 9.81, rel=0.1)


def test_on_the_ground_a_loss_stops_the_rotors_at_once():
    pair = Pair(scenario=Scenario(ground=True), height=0.3, enable=True)
    pair.fly(0.5)
    pair.send("gustline/setpoint", setpoint((0, 0, -0.3)))
    pair.fly(3)
    assert pair.value("status") == "contact"
    pair.fly_blind(0.15)
    assert pair.value("mode") == "silent" and not any(pair.bus.sent[ROTORS][-1].velocity)


@pytest.mark.parametrize("fault", ["frozen", "not finite"])
def test_odometry_that_keeps_coming_but_says_nothing_is_stale(fault):
    pair = Pair(enable=True)
    pair.fly(0.5)
    last = pair.bus.sent["odometry"][-1]
    for _ in range(20):
        if fault == "not finite":
            last.header.stamp, last.twist.twist.linear.x = pair.bus.stamp(pair.bus.time), math.inf
        pair.bus.send("odometry", last)
        pair.fly(0.01, plant=False)
    assert pair.value("mode") == "blind" and "Ignored odometry" in pair.status.message
    assert np.isfinite([command.velocity for command in pair.bus.sent[ROTORS]]).all()


def test_a_stall_of_the_node_itself_is_not_a_loss():
    pair = Pair(enable=True)
    pair.fly(0.5)
    pair.bus.time += SECOND // 5
    pair.node.tick()
    assert pair.value("mode") == "flying"


def test_a_restarted_simulation_is_flown_as_the_first_was():
    pair = Pair(CIRCLE, simulated=True, enable=True)
    pair.fly(2)
    first = pair.position
    pair.start_plant((0, 0, 2), CIRCLE.evaluate(0.0)[3])
    pair.fly(2.01)  # one sample shows that the time really went back
    assert pair.position == pytest.approx(first, abs=1e-6)


BAD_REFERENCES = {
    "not finite": ("setpoint", setpoint((math.nan, 0, 0))),
    "past 1": ("setpoint", setpoint((1e300, 0, 0))),
    "its frame is 'odom'": ("setpoint", setpoint((0, 0, 0), "odom")),
    "0 points": ("trajectory", trajectory([], [])),
    "sort by time": ("trajectory", trajectory([0, 0, 0], np.eye(3))),
    "a position is not": ("trajectory", trajectory([0, 1], [(0, 0, 0), (0, math.inf, 0)])),
    "check its times": ("trajectory", trajectory([0, 0.005, 0.01], np.eye(3))),
    "past the limit of 2 MB": ("trajectory", Encoded(10**9, sys.exit)),
    "division by zero": ("trajectory", Encoded(10, lambda: 1 / 0)),
}


def test_bad_references_are_named_and_change_nothing():
    pair = Pair(enable=True)
    pair.fly(0.1)
    for words, (topic, message) in BAD_REFERENCES.items():
        pair.send(f"gustline/{topic}", message)
        pair.fly(0.1)
        assert words in pair.status.message and pair.status.level == pair.status.WARN
    assert pair.value("references") == "0" and pair.value("mode") == "flying"
    assert pair.position == pytest.approx((0, 0, 2), abs=0.005)


def test_odometry_at_another_rate_or_on_another_clock_is_pointed_out():
    pair = Pair(rate=50)
    pair.options = Options(vehicle="hummingbird")
    pair.start_plant((0, 0, 2))
    pair.bus.time += 3 * SECOND
    pair.fly(0.6)
    assert "100 Hz" in pair.status.message and "3.00 s old" in pair.status.message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--system-site-packages"),
        (["--rate", 0], "10 to 1000 Hz"),
        (["--timeout", "nan"], "0.02 to 1 seconds"),
        (["--actuation", "thrust"], "rotors, rates or attitude"),
        (["--mavros", "--plant", "builtin"], "--actuation rates"),
        (["--scenario", "windy"], "--plant"),
    ],
)
@pytest.mark.parametrize("version", ["ros1", "ros2"])
def test_the_command_says_what_is_wrong(gustline, monkeypatch, version, options, words):
    for module in ("rospy", "rclpy"):
        monkeypatch.setitem(sys.modules, module, None)
    code, _, errors = gustline(version, "--vehicle", "hummingbird", *options)
    assert code == 2 and words in errors


def test_a_folder_with_another_result_is_refused_before_the_flight(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match=r"model\.json: exists"):
        run(lambda *_: pytest.fail("it connected"), Options(vehicle="x500", out=tmp_path), ())
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_a_node_s_flight_is_saved_as_a_result_when_it_stops(tmp_path):
    bus, options = Loopback(), Options(vehicle="hummingbird", enable=True, out=tmp_path)
    start = partial(Simulation, VEHICLE, Scenario(), State.at_rest((0, 0, 2)))
    plant, end = PlantNode(bus, start, VEHICLE, options), bus.time + SECOND

    def wait(_):
        bus.time += SECOND // 500
        plant.poll()
        return bus.time < end

    bus.wait = wait
    run(lambda *_: bus, options, ())
    assert len(Flight.load(tmp_path / "flight.parquet").time) > 50
    assert (tmp_path / ".gustline" / "model.json").read_text().split()[1] == "flight"


def test_attitude_commands_fly_the_plant_and_are_recorded_as_such():
    pair = Pair(CIRCLE, enable=True, actuation="attitude")
    pair.fly(4)
    flight = pair.node.supervisor.flight()
    assert flight.setup.actuation == "attitude" and flight.rmse < 0.02
    pair.node.supervisor.enable(False)
    flying, parting = (m.pose.orientation for m in pair.bus.sent["gustline/attitude_command"][-2:])
    assert abs(flying.x) + abs(flying.y) > 0.05 and parting.x == parting.y == 0
    assert abs(parting.w * flying.w + parting.z * flying.z) > 0.99
