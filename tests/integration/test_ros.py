"""Each node in its own process, against a real ROS 1 master or real rclpy.

What depends on timing runs on simulated time, in which the plant waits for the controller.
"""

import math
import re
import subprocess
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from integration.ros_rig import (
    LEMNISCATE_TIME,
    PATIENCE,
    ROOT,
    Rig,
    lemniscate_errors,
    trajectory_fields,
)
from scipy.spatial.transform import Rotation

from gustline.logs import read_logs
from gustline.sim import Flight

ODOMETRY, POSE = "nav_msgs/Odometry", "geometry_msgs/PoseStamped"
WEIGHT = 0.716 * 9.81  # N, the Hummingbird's


@pytest.fixture(params=["ros1", "ros2"])
def rig(request, tmp_path):
    with Rig(request.param, tmp_path) as rig:
        yield rig
        print(rig.log.read_text())


def vector(fields, axes="xyz"):
    return np.array([fields[axis] for axis in axes])


def position(odometry):
    return vector(odometry["pose"]["pose"]["position"])


def assert_twist_is_in_the_child_frame(odometry):
    times = np.array([message["header"]["stamp"] for message in odometry]) / 1e9
    attitudes = [vector(message["pose"]["pose"]["orientation"], "xyzw") for message in odometry]
    twists = [vector(message["twist"]["twist"]["linear"]) for message in odometry]
    differences = np.gradient([position(message) for message in odometry], times, axis=0)
    assert np.median(np.abs(Rotation.from_quat(attitudes).apply(twists) - differences)) < 0.1
    assert np.abs(twists - differences).max() > 3


@pytest.mark.parametrize("actuation", ["rotors", "rates"])
def test_a_yawing_lemniscate_in_wind_before_and_after_the_plant_restarts(rig, actuation):
    rig.open(simulated=True)
    remap, options = ["odometry:=/mocap/odom"], ["--actuation", actuation]
    odometry = rig.listen("/mocap/odom", ODOMETRY)
    wind = rig.listen("gustline/wind", "geometry_msgs/Vector3Stamped")
    paths = [
        rig.listen(f"gustline/{name}_path", "nav_msgs/Path") for name in ("reference", "predicted")
    ]
    node = rig.controller(*options, remap=remap)
    plant = rig.plant("--scenario", "windy", *options, remap=remap)
    rig.wait_for(mode="disabled")
    rig.send_lemniscate()
    rig.enable()
    rig.wait_for(mode="flying")
    rig.fly_for(odometry, LEMNISCATE_TIME + 0.5)
    assert_twist_is_in_the_child_frame(odometry[:])
    assert np.linalg.norm(vector(wind[-1]["vector"]) - (5, -3, 0)) < 2.5
    for path in paths:
        assert path[-1]["header"]["frame_id"] == "map" and len(path[-1]["poses"]) > 5
        assert vector(path[-1]["poses"][-1]["pose"]["position"]) == pytest.approx(
            (0, 0, 3), abs=0.1
        )

    rig.kill(plant)
    rig.plant("--scenario", "windy", *options, remap=remap)
    rig.wait(lambda: rig.log.read_text().count("The plant is flying") == 2)
    rig.fly_for(odometry, LEMNISCATE_TIME + 0.5)
    rig.interrupt(node)

    flight = rig.recording()
    gaps = np.diff(flight.time)
    (restart,) = np.flatnonzero(gaps > 1) + 1
    assert np.median(gaps) == pytest.approx(0.01) and gaps.min() > 0
    for rows in (slice(restart), slice(restart, None)):
        distance, turn = lemniscate_errors(flight, rows)
        print(f"RMSE {distance * 1000:.1f} mm and {turn:.4f} rad")
        assert distance < 0.03 and turn < 0.1
    assert read_logs(rig.folder / "flight" / "flight.parquet")


def test_on_the_wall_clock_it_waits_to_be_enabled_and_lets_go_when_odometry_stops(rig):
    rig.open(simulated=False)
    odometry = rig.listen("odometry", ODOMETRY)
    commands = rig.listen("gustline/rate_command", "geometry_msgs/TwistStamped")
    options = ["--actuation", "rates"]
    node, plant = rig.controller(*options, "--timeout", 0.5), rig.plant(*options)
    rig.wait_for(mode="disabled", level=0)
    rig.fly_for(odometry, 1)
    assert not commands

    rig.enable()
    rig.wait_for(mode="flying")
    rig.fly_for(odometry, 1)
    rig.kill(plant)
    rig.wait_for(mode="silent", level=2)
    assert "Odometry is stale" in rig.log.read_text()
    time.sleep(1)
    count, last = len(commands), commands[-1]["twist"]
    assert not vector(last["angular"]).any()
    assert last["linear"]["z"] == pytest.approx(0.95 * WEIGHT, rel=0.04)
    time.sleep(1)
    assert len(commands) == count

    rig.plant(*options, "--offset", "5,0,0")
    rig.wait_for(mode="holding")
    rig.fly_for(odometry, 2)
    assert position(odometry[-1]) == pytest.approx((5, 0, 3), abs=0.5)
    assert rig.log.read_text().count("The plant is flying") == 2
    rig.interrupt(node)
    assert len(rig.recording().time) > 100


def test_bad_messages_are_named_and_ignored_in_flight(rig):
    rig.open(simulated=True)
    odometry = rig.listen("odometry", ODOMETRY)
    node, _ = rig.controller("--enable"), rig.plant()
    rig.wait_for(mode="flying")

    def expect(text, send, *arguments, **options):
        """Bad odometry may be replaced by good before it is read, so it may have to be repeated."""

        def is_named():
            send(*arguments, **options)
            time.sleep(1)
            return text in rig.log.read_text()

        rig.wait(is_named)

    nowhere = {"position": {"x": math.nan}, "orientation": {"w": 1.0}}
    expect(
        "odometry: it is not finite", rig.publish, "odometry", ODOMETRY, {"pose": {"pose": nowhere}}
    )
    expect("a position is not finite", rig.publish, "gustline/setpoint", POSE, {"pose": nowhere})
    expect(
        "its frame is 'utm'",
        rig.publish,
        "gustline/setpoint",
        POSE,
        {"header": {"frame_id": "utm"}},
    )
    expect("0 points", rig.send_trajectory, {})
    bare = {"type": "trajectory_msgs/MultiDOFJointTrajectoryPoint"}
    expect("has 0 transforms", rig.send_trajectory, {"points": [bare]})
    expect("sort by time", rig.send_trajectory, trajectory_fields([0, 2, 1], np.eye(3, 4)))
    rig.send_trajectory(trajectory_fields(np.arange(30_000) / 100, np.ones((30_000, 4))))
    rig.wait(lambda: "past the limit of 2 MB" in rig.log.read_text())
    assert position(odometry[-1]) == pytest.approx((0, 0, 3), abs=0.02)

    there = {"position": {"x": 1.0, "z": 4.0}, "orientation": {"z": 1.0, "w": 1.0}}

    def is_taken():
        rig.publish("gustline/setpoint", POSE, {"pose": there}, best_effort=True)
        return rig.diagnostics()["references"] == "1"

    rig.wait(is_taken)
    rig.fly_for(odometry, 4)
    assert position(odometry[-1]) == pytest.approx((1, 0, 4), abs=0.02)
    attitude = Rotation.from_quat(vector(odometry[-1]["pose"]["pose"]["orientation"], "xyzw"))
    assert attitude.apply((1, 0, 0)) == pytest.approx((0, 1, 0), abs=0.03)
    rig.interrupt(node)


def test_it_takes_off_follows_a_velocity_stops_and_lands(rig):
    (rig.folder / "ground.toml").write_text("ground = true")
    rig.open(simulated=True)
    odometry = rig.listen("odometry", ODOMETRY)
    node = rig.controller("--enable")
    rig.plant("--scenario", "ground.toml", "--trajectory", "hover:z=0")
    rig.wait_for(mode="flying")

    def ask(topic, kind, fields, seconds):
        count = int(rig.diagnostics()["references"])
        rig.publish(f"gustline/{topic}", kind, fields)
        rig.wait_for(references=str(count + 1))
        rig.fly_for(odometry, seconds)
        return position(odometry[-1])

    rig.publish("gustline/tuning", "std_msgs/String", {"data": "limits = {box_max = [9, 9, 1]}"})
    assert ask("take_off", "std_msgs/Float64", {"data": 2.0}, 3)[2] == pytest.approx(1, abs=0.05)
    ahead = {"twist": {"linear": {"x": 1.0}}}
    assert 0.2 < ask("velocity", "geometry_msgs/TwistStamped", ahead, 2)[0] < 1
    far = {"pose": {"position": {"x": -500.0, "z": 1.0}}}
    rig.publish("gustline/tuning", "std_msgs/String", {"data": "limits = {speed = 1}"})
    ask("setpoint", POSE, far, 0.5)
    stopped = ask("stop", "std_msgs/Empty", {}, 2)
    rig.fly_for(odometry, 1)
    assert position(odometry[-1]) == pytest.approx(stopped, abs=0.02)
    landed = ask("land", "geometry_msgs/Vector3", {}, 6)  # 1 m, at 0.22 m/s
    assert landed == pytest.approx((stopped[0], 0, 0), abs=0.05)
    rig.wait_for(status="contact")
    rig.interrupt(node)


@pytest.mark.parametrize("rig", ["ros2"], indirect=True)
def test_gazebo_flies_behind_the_topics(rig):
    rig.open(simulated=True)
    rig.environment["GUSTLINE_GAZEBO"] = str(ROOT / ".gazebo")
    odometry = rig.listen("odometry", ODOMETRY)
    rig.controller("--enable", "--trajectory", "hover:x=1,z=3")
    plant = rig.plant(plant="gazebo")
    rig.wait_for(mode="flying")
    rig.fly_for(odometry, 3)
    assert position(odometry[-1]) == pytest.approx((1, 0, 3), abs=0.02)
    rig.interrupt(plant)


# Debian, PyPI and conda-forge have no mavros_msgs, so its two types are generated here. ROS 1
# identifies a type by a checksum over its constants and fields, and this is the real message's.
ATTITUDE_TARGET_CHECKSUM = "456f3af666b22ccd0222ea053a86b548"
IGNORABLE = {"ROLL_RATE": 1, "PITCH_RATE": 2, "YAW_RATE": 4, "THRUST": 64, "ATTITUDE": 128}
MAVROS_TYPES = {
    "AttitudeTarget": [
        *(f"uint8 IGNORE_{name}={bit}" for name, bit in IGNORABLE.items()),
        *("std_msgs/Header header", "uint8 type_mask", "geometry_msgs/Quaternion orientation"),
        *("geometry_msgs/Vector3 body_rate", "float32 thrust"),
    ],
    "State": ["bool connected", "bool armed", "string mode"],
}


def generate_mavros_msgs(rig):
    package = rig.folder / "mavros_msgs"
    package.mkdir()
    for name, lines in MAVROS_TYPES.items():
        (package / f"{name}.msg").write_text("\n".join(lines))
    script = """if True:
        import glob, genpy.generator, genpy.generate_initpy
        search = {name: [f"/usr/share/{name}/msg"] for name in ("std_msgs", "geometry_msgs")}
        generator = genpy.generator.MsgGenerator()
        assert not generator.generate_messages("mavros_msgs", glob.glob("*.msg"), "msg", search)
        genpy.generate_initpy.write_modules("msg")
    """
    subprocess.run([rig.bin / "python", "-c", script], cwd=package, check=True)
    assert ATTITUDE_TARGET_CHECKSUM in (package / "msg" / "_AttitudeTarget.py").read_text()
    others = rig.environment.get("PYTHONPATH")
    rig.environment["PYTHONPATH"] = f"{rig.folder}:{others}" if others else str(rig.folder)


@pytest.mark.parametrize("rig", ["ros1"], indirect=True)
def test_attitude_targets_fly_the_lemniscate_once_the_autopilot_is_offboard(rig):
    generate_mavros_msgs(rig)
    rig.open(simulated=True)
    odometry = rig.listen("odometry", ODOMETRY)
    targets = rig.listen("mavros/setpoint_raw/attitude", "mavros_msgs/AttitudeTarget")
    node = rig.controller("--mavros", "--enable")
    rig.plant("--actuation", "rates", "--scenario", "windy")
    rig.wait_for(mode="standing_by")
    assert "thrust curve is not known" in rig.diagnostics()["message"] and not targets
    rig.hold_parameters("mavros/param", {"THR_MDL_FAC": 1.0, "MPC_THR_HOVER": 0.3})
    rig.send_lemniscate()
    rig.publish("mavros/state", "mavros_msgs/State", {"connected": True, "mode": "OFFBOARD"})
    rig.fly_for(targets, 1)
    assert rig.diagnostics()["mode"] == "standing_by"

    def autopilot(target):
        """With THR_MDL_FAC at 1, PX4 makes the Hummingbird's thrust linear."""
        newtons = 4 * 8.54858e-6 * 838**2 * target["thrust"]
        twist = {"linear": {"z": newtons}, "angular": target["body_rate"]}
        fields = {"header": target["header"], "twist": twist}
        rig.publish("gustline/rate_command", "geometry_msgs/TwistStamped", fields)

    rig.reactions["mavros/setpoint_raw/attitude"] = autopilot
    rig.wait(lambda: "The plant is flying" in rig.log.read_text())
    offboard = {"connected": True, "armed": True, "mode": "OFFBOARD"}
    rig.publish("mavros/state", "mavros_msgs/State", offboard)
    rig.wait_for(mode="flying")
    rig.fly_for(odometry, LEMNISCATE_TIME + 0.5)
    rig.interrupt(node)
    assert {target["type_mask"] for target in targets} == {128}
    distance, turn = lemniscate_errors(rig.recording(), slice(None))
    print(f"RMSE {distance * 1000:.1f} mm and {turn:.4f} rad")
    assert distance < 0.03 and turn < 0.1


@pytest.mark.parametrize("rig", ["ros2"], indirect=True)
def test_mavros_parameters_are_read_over_ros2(rig):
    """Without the node, since no `mavros_msgs` is at hand for ROS 2."""
    rig.open(simulated=False)
    rig.hold_parameters("mavros/param", {"THR_MDL_FAC": 0.25, "BAT1_N_CELLS": 4})
    script = """if True:
        from gustline.link.ros.ros2 import Connection
        bus, answers = Connection("asker", ()), []
        while not answers:
            names = ["ABSENT", "THR_MDL_FAC", "BAT1_N_CELLS"]
            bus.ask_parameters("mavros/param", names, answers.append)
            bus.wait(0.5)
        print(answers[0], flush=True)
        while bus.wait(1):
            pass
    """
    rig.start(rig.bin / "python", "-c", script)
    rig.wait(lambda: "{'THR_MDL_FAC': 0.25, 'BAT1_N_CELLS': 4}" in rig.log.read_text())


@pytest.mark.parametrize("rig", ["ros1"], indirect=True)
def test_the_roslaunch_example_flies_and_records(rig):
    rig.open(simulated=True)
    examples, odometry = ROOT / "examples" / "ros", rig.listen("odometry", ODOMETRY)
    rig.environment["ROS_PACKAGE_PATH"] = str(examples)
    launch = rig.start("roslaunch", "-p", rig.port, examples / "ros1.launch", "rviz:=false")
    rig.wait_for(mode="flying")
    rig.fly_for(odometry, 3)
    rig.interrupt(launch)
    (recording,) = rig.folder.glob("ros/out/ros/*/flight.parquet")
    assert Flight.load(recording).rmse < 0.03


@pytest.mark.parametrize("rig", ["ros2"], indirect=True)
def test_the_commands_of_the_ros2_launch_example_fly_and_record(rig):
    """The test environment has no `ros2 launch`, so this fills in the arguments itself."""
    rig.open(simulated=True)
    odometry = rig.listen("odometry", ODOMETRY)
    launch = ElementTree.parse(ROOT / "examples" / "ros" / "ros2.launch.xml")
    defaults = {arg.get("name"): arg.get("default") for arg in launch.iter("arg")}
    lines = [entry.get("cmd") for entry in launch.iter("executable") if not entry.get("if")]
    _, node = (
        rig.start(*re.sub(r"\$\(var (\w+)\)", lambda match: defaults[match[1]], line).split())
        for line in lines
    )
    rig.wait_for(mode="flying")
    rig.fly_for(odometry, 3)
    rig.interrupt(node)
    (recording,) = rig.folder.glob("out/ros/*/flight.parquet")
    assert Flight.load(recording).rmse < 0.03


def test_a_misspelt_option_is_not_taken_for_a_remapping(rig):
    rig.open(simulated=False)
    assert rig.plant("--senario", "windy").wait(PATIENCE) == 2
    assert "--senario" in rig.log.read_text()
