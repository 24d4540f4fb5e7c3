"""The exported C, in gcc and clang, against the Python controller."""

import math
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from control.test_guard import HOME, LEVEL, WILD_STEPS, assert_sound, vectors
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from integration.export_cases import (
    AWKWARD,
    CIRCLE,
    FLIP,
    HEAVIER,
    HUMMINGBIRD,
    SCRIPTS,
    WILD_REQUESTS,
    WILD_VEHICLES,
    lists,
)
from integration.exported import SANITISED, STRICT, Exported, build_driver, run, sources

from gustline import Controller, Limits, Obstacle, Setpoint, Status, Trajectory, Vehicle
from gustline.control import Constraint, Network, Weights
from gustline.export import export_c
from gustline.export.checks import Result
from gustline.sim import Noise, Scenario, Simulation

WINDY = Scenario(wind=(2.0, -1.0, 0.0), noise=Noise())
ROOM = 2
# Shrinking a failure would take many minutes under the sanitisers.
SEEDED = settings(derandomize=True, database=None, deadline=None, phases=[Phase.generate])
GUSTLINE = sys.executable, "-m", "gustline"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The default controller, with all that an export can have."""
    folder = tmp_path_factory.mktemp("export") / "whole"
    controller = Controller(HUMMINGBIRD, HOME, max_obstacles=ROOM)
    project = export_c(controller, folder, trajectories={"flip": FLIP, AWKWARD: CIRCLE})
    return SimpleNamespace(folder=folder, project=project)


@pytest.fixture(scope="module")
def driver(whole):
    return build_driver(whole.folder, "-O0", *SANITISED)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Another export, from the command line, and its build by CMake."""
    folder = tmp_path_factory.mktemp("export") / "small"
    flags = "--to C --settings compact --actuation rates --single --name small --delay 0.02"
    arguments = ["export", "crazyflie", *flags.split(), "--trajectory", "circle:radius=1,speed=1"]
    assert "bytes of RAM" in run(*GUSTLINE, *arguments, "--out", folder)
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_C_FLAGS=-O1 {' '.join(STRICT)}")
    run("cmake", "--build", folder / "build")
    return folder


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_it_compiles_without_a_warning(compiler, whole, small):
    for folder in (whole.folder, small):
        run(compiler, *STRICT, "-fsyntax-only", *folder.glob("*.c"))


def test_the_example_builds_with_cmake_and_flies(small):
    printed = run(small / "build" / "example")
    errors = [float(error) for error in re.findall(r"([\d.]+) mm off +ok", printed)]
    assert len(errors) == 9
    assert max(errors[3:]) < 30, printed
    learned, stated = map(float, re.findall(r"([\d.]+) kg", printed))
    assert learned / stated == pytest.approx(1.05, abs=0.02)


def test_it_has_no_mutable_globals_and_needs_only_libm(small):
    rows = [line.split()[-2:] for line in run("nm", *small.glob("build/*.a")).splitlines()]
    symbols = [row for row in rows if len(row) == 2]
    sections = run("size", "-A", *small.glob("build/*.a"))
    mutable = re.findall(r"^\.t?(?:data|bss)(?!\.rel\.ro)\S*\s+(\d+)", sections, re.M)
    assert mutable
    assert not any(map(int, mutable))
    assert all(name.startswith("small_") for kind, name in symbols if kind in "TDR")
    needed = {name.removesuffix("f") for kind, name in symbols if kind == "U"}
    assert needed
    assert needed - set(dir(math)) <= {
        "memcmp",
        "memcpy",
        "memset",
        "sincos",
        "fmin",
        "fmax",
        "nearbyint",
    }


def test_two_exports_and_several_controllers_share_a_cpp_program(whole, small, tmp_path):
    (tmp_path / "both.cpp").write_text("""
        #include <cstdio>
        #include "gustline.h"
        #include "gustline_small.h"
        static gustline_controller first, second;
        static small_controller third;
        template <class State> State at(double z) {
          State state{};
          state.position[2] = z, state.quaternion_wxyz[0] = 1;
          state.has_position = state.has_quaternion_wxyz = state.has_velocity = true;
          return state;
        }
        int main() {
          gustline_command a, b;
          small_command c;
          const auto state = at<gustline_state>(1);
          const auto other = at<small_state>(1);
          gustline_init(&first), small_init(&third);
          second = first;
          gustline_take_off(&second, 1);
          for (int i = 0; i < 12; ++i) {
            gustline_step(&first, i * GUSTLINE_PERIOD, &state, &a);
            gustline_step(&second, i * GUSTLINE_PERIOD, &state, &b);
            small_step(&third, 1.8e9 + i * SMALL_PERIOD, &other, &c);
          }
          std::printf("%zu %f %f %f %s %s", sizeof first, a.collective_thrust, b.collective_thrust,
                      c.collective_thrust, small_status_name(c.status), GUSTLINE_VEHICLE_NAME);
        }
    """)
    run("clang", *STRICT, "-O0", "-fPIC", "-c", *sources(whole.folder), cwd=tmp_path)
    parts = "both.cpp", *tmp_path.glob("*.o"), *small.glob("build/*.a")
    run("g++", "-std=c++11", *STRICT[1:], "-I", whole.folder, "-I", small, *parts, cwd=tmp_path)
    size, *thrusts, status, name = run(tmp_path / "a.out").split(" ", 5)
    holding, rising, tiny = map(float, thrusts)
    assert (int(size), status, name) == (whole.project.state_bytes, "ok", AWKWARD)
    assert holding == pytest.approx(9.81 * HUMMINGBIRD.mass, rel=0.01)
    assert rising > 1.02 * holding
    assert tiny == pytest.approx(9.81 * Vehicle.load("crazyflie").mass, rel=0.01)


def test_names_stay_text(whole):
    for file in whole.project.files:
        text = file.read_text("ascii")
        assert not re.search(r'\?\?/|\\\n|^#error "\$', text, re.M), file
    assert "${x}" not in (whole.folder / "CMakeLists.txt").read_text()


def test_an_edited_file_is_never_replaced(small):
    example = small / "example.c"
    original = example.read_text()
    example.write_text(edited := original + "/* mine */\n")
    flags = "--to c --settings compact --actuation rates --single --name small --out"
    command = [*GUSTLINE, "export", "crazyflie", *flags.split(), small]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "example.c: has been edited" in done.stderr
    assert example.read_text() == edited
    example.write_text(original)


def replay(python, program, script, steps=150, **world):
    """Python flies, and the C is shown the same. Returns it, and the largest difference."""
    worst, applied, inverted = 0.0, None, False
    with Exported(program) as c, Simulation(HUMMINGBIRD, WINDY, LEVEL, **world) as flown:
        assert c.set_reference(HOME) == Result.ACCEPTED
        for step in range(steps):
            if step in script:
                script[step](python)
                assert script[step](c) == Result.ACCEPTED
            now, state = flown.time, flown.sense()
            ours, theirs = (each.step(now, state, applied) for each in (c, python))
            assert ours.status is theirs.status
            assert c.diagnosis_length == len(python.diagnosis or "")
            pairs = [(c.reference, python.reference), (c.prediction, python.prediction)]
            pairs += [(ours.rotor_speeds / 838, theirs.rotor_speeds / 838)]
            for name in set(ours.__slots__) - {"status", "rotor_speeds"}:
                pairs.append((getattr(ours, name), getattr(theirs, name)))
            worst = max(worst, *(np.abs(a - b).max() for a, b in pairs))
            # Now and then, and through a long flip, it is told what acted.
            applied = theirs if step % 40 == 39 or steps > 150 else None
            inverted |= np.hypot(*state.quaternion_wxyz[1:3]) > 0.9
            flown.advance(theirs)
        assert inverted == (script is SCRIPTS["flip"])
        if python.max_obstacles:
            c.ask("belief")
    print(f"largest difference {worst:.1e}")
    return c, worst


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_repeats_the_python_controllers_commands(driver, name):
    python = Controller(HUMMINGBIRD, HOME, max_obstacles=ROOM)
    steps = round(100 * FLIP.duration) if name == "flip" else 150
    c, worst = replay(python, driver, SCRIPTS[name], steps)
    assert worst < 1e-6
    belief, nominal = python.belief, HEAVIER.mass / HUMMINGBIRD.mass if name == "changes" else 1
    scaled = (nominal * each for each in (belief.mass, belief.force, belief.torque))
    mass, force, torque = scaled
    expected = np.r_[belief.wind, mass, belief.rotor_health, force, torque]
    np.testing.assert_allclose(c.answer, expected, atol=1e-6)


def test_so_does_the_recursive_gp_behind_an_attitude_loop_with_a_users_terms(tmp_path):
    draw = np.random.default_rng(0).normal
    layers = [(draw(0, 0.2, (8, 7)), draw(0, 0.2, 8)), (draw(0, 0.2, (3, 8)), np.zeros(3))]
    added = {
        "residual": [Network(layers), lambda state, _: -0.05 * state.velocity],
        "terms": lambda node: Constraint(AWKWARD, node.state.position[0] - node.parameters.x, 1e4),
        "parameters": {"x": 0.5},
    }
    python = Controller(HUMMINGBIRD, HOME, "rgp", delay=0.01, actuation="attitude", **added)
    export_c(python, tmp_path / "rgp")
    program = build_driver(tmp_path / "rgp", "-O0")
    _, worst = replay(python, program, SCRIPTS["changes"], actuation="attitude")
    assert worst < 1e-6
    assert np.abs(python.belief.drag(0, [0.0, 1.0])[0]).max() > 0.01


@pytest.mark.parametrize(
    ("changes", "result"),
    [
        ({"mass": 0.6}, Result.ACCEPTED),
        ({"mass": math.nan}, Result.BAD_VALUE),
        ({"mass": 5.0}, Result.CANNOT_HOVER),
        ({"max_thrust": 1e4}, Result.CANNOT_HOVER),
        ({"rotor_spins": (1, 1, 1, 1)}, Result.BAD_ROTORS),
        ({"rotor_spins": (1, 0, 1, -1)}, Result.BAD_ROTORS),
        ({"rotor_positions": np.zeros((4, 3))}, Result.BAD_ROTORS),
        ({"rotor_positions": np.outer((1, 2, -1, -2), (0.1, 0.1, 0))}, Result.BAD_ROTORS),
        ({"inertia": np.diag((1e-3, 1e-3, 3e-3))}, Result.BAD_INERTIA),
        ({"inertia": np.diag((-1e-3, 3e-3, 2e-3))}, Result.BAD_INERTIA),
        ({"inertia": np.eye(3)}, Result.BAD_INERTIA),
        ({"inertia": 1e-9 * np.eye(3)}, Result.BAD_INERTIA),
        ({"inertia": 3e-3 * np.eye(3) + 1e-4 * np.eye(3, k=1)}, Result.BAD_INERTIA),
        ({"inertia": np.full((3, 3), math.nan)}, Result.BAD_INERTIA),
        ({"time_constant": 0.0}, Result.BAD_VALUE),
        ({"idle_speed": 900.0}, Result.BAD_VALUE),
        ({"thrust_curve": (1, -1, 0)}, Result.BAD_VALUE),
        ({"voltage": math.inf}, Result.BAD_VALUE),
    ],
)
def test_a_bad_vehicle_is_refused_and_changes_nothing(driver, changes, result):
    with Exported(driver) as c, Exported(driver) as untouched:
        assert c.set_vehicle(HUMMINGBIRD, **changes) == result
        commands = [each.step(0.0, LEVEL).throttles for each in (c, untouched)]
        assert np.array_equal(*commands) == (result != Result.ACCEPTED)


def is_made(make):
    try:
        make()
    except ValueError:
        return False
    return True


@settings(SEEDED, max_examples=150)
@given(weights=lists(7), limits=lists(3), low=vectors(3), point=lists(7))
def test_it_refuses_what_python_refuses(asked, weights, limits, low, point):
    python, c = asked
    named = dict(zip(Weights.__struct_fields__, weights, strict=True))
    accepted = is_made(lambda: python.set_weights(Weights(**named)))
    assert (c.ask("weights", weights) == 0) == (accepted and max(weights) <= 1e30)
    speed, tilt, rate = (None if each == math.inf else each for each in limits)
    box = {"box_min": tuple(low), "box_max": (2, 2, math.inf)}
    accepted = is_made(lambda: Limits(speed=speed, tilt=tilt, body_rate=rate, **box))
    assert (c.ask("limits", limits, *box.values()) == 0) == accepted
    fields = {"time": point[0], "position": point[1:4], "yaw": point[4], "yaw_rate": point[5]}
    wild = SimpleNamespace(**fields, velocity=low, acceleration=None)
    assert (c.set_reference(wild) == 0) == is_made(lambda: Setpoint(**vars(wild)))
    assert (c.take_off(point[6]) == 0) == is_made(lambda: python.take_off(point[6]))
    accepted = is_made(lambda: Obstacle(low, point[6]))
    assert (c.ask("obstacles", 0, 0, 1, low, 0, 0, 0, point[6], 0) == 0) == accepted
    assert c.set_obstacles([Obstacle((9, 9), 1)] * (ROOM + 1)) == Result.NO_ROOM


@pytest.fixture(scope="module")
def asked(driver):
    with Exported(driver) as c:
        yield Controller(HUMMINGBIRD, HOME, max_obstacles=ROOM), c


@settings(SEEDED, max_examples=12)
@given(
    steps=st.lists(
        st.tuples(WILD_STEPS, st.lists(WILD_REQUESTS, max_size=4), WILD_VEHICLES),
        min_size=3,
        max_size=15,
    )
)
def test_no_floats_give_a_bad_command_and_tracking_returns(driver, steps):
    with Exported(driver) as c:
        now = 0.0
        for (stamp, state, applied, engaged, repeats), requests, changes in steps:
            for request in requests:
                c.ask(*request)
            c.set_vehicle(HUMMINGBIRD, **changes)
            for _ in range(repeats):
                now += 0.01
                command = c.step(now if stamp is None else stamp, state, applied, engaged)
                assert_sound(command)
                assert np.linalg.norm(command.quaternion_wxyz) == pytest.approx(1)
                assert c.diagnosis_length or command.status in (Status.OK, Status.DISENGAGED)
        mended = c.set_vehicle(HUMMINGBIRD), c.set_weights(Weights()), c.set_limits(None)
        assert not any((*mended, c.set_obstacles([]), c.set_reference(Trajectory.hover(HOME))))
        with Simulation(HUMMINGBIRD, Scenario(), LEVEL) as world:
            while world.time < 20:
                assert_sound(command := c.step(world.time, world.sense()))
                world.advance(command)
            assert command.status is Status.OK
            np.testing.assert_allclose(world.sense().position, HOME, atol=0.02)
