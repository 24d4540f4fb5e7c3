"""Requests as exported code posts them, the trajectories that are kept, and a stream's trend."""

import gc
import math
import weakref

import numpy as np
import pytest

from benchmarks.cases import HUMMINGBIRD
from benchmarks.rig import HOME, Rig, once
from gustline import Controller, Setpoint, State, Trajectory, jit
from gustline.control import given
from gustline.control.reference.mailbox import Kind, Mailbox, Request
from gustline.control.reference.trend import Trend


def line(start, velocity, duration=2.0):
    coefficients = np.zeros((1, 4, 8))
    coefficients[0, :3, 0], coefficients[0, :3, 1] = start, velocity
    return Trajectory([0, duration], coefficients)


@pytest.mark.parametrize(
    ("fields", "breaks", "term", "refused"),
    [
        ({"kind": Kind.STOP, "position": math.nan, "has_position": 1}, (0, 1), 0, False),
        ({"kind": Kind.SETPOINT, "velocity": math.nan}, (0, 1), 0, False),
        ({"kind": Kind.TRAJECTORY, "pieces": 1}, (0, 1), 0, False),
        ({"kind": 7}, (0, 1), 0, True),
        ({"kind": Kind.SETPOINT, "velocity": math.nan, "has_velocity": 1}, (0, 1), 0, True),
        ({"kind": Kind.SETPOINT, "yaw_rate": 360, "has_yaw_rate": 1}, (0, 1), 0, True),
        ({"kind": Kind.SETPOINT, "time": math.inf, "has_time": 1}, (0, 1), 0, True),
        ({"kind": Kind.TAKE_OFF, "height": -1}, (0, 1), 0, True),
        ({"kind": Kind.LAND, "deck_velocity": math.nan}, (0, 1), 0, True),
        ({"kind": Kind.TRAJECTORY, "pieces": 0}, (0, 1), 0, True),
        ({"kind": Kind.TRAJECTORY, "pieces": 1}, (0, -1), 0, True),
        ({"kind": Kind.TRAJECTORY, "pieces": 1}, (0, 1), math.nan, True),
    ],
)
def test_posting_refuses_wild_numbers_that_count(fields, breaks, term, refused):
    controller = Controller(HUMMINGBIRD, HOME)
    routine, coefficients = controller._routine, np.zeros((1, 4, 8))
    coefficients[0, 3, 7] = term
    given.write(routine.record(Request), {"has_position": 0} | fields)
    routine.procedure("post", np.array(breaks, float), coefficients)()
    box = routine.record(Mailbox)
    assert (box.refused, box.count) == (refused, 2 - refused)


def test_a_due_trajectory_is_flown_while_one_that_was_given_with_it_waits():
    def both(controller, _):
        controller.set_reference(line(HOME, (1, 0, 0)))
        controller.set_reference(line(HOME + np.array([2, 0, 0]), (0, 1, 0)), start=2.5)

    position = Rig().fly(once(0.5, both), 4.4).true_position - HOME
    np.testing.assert_allclose(position[[240, -1]], [(1.9, 0, 0), (2, 1.9, 0)], atol=0.1)


def test_of_a_burst_of_requests_the_last_is_flown():
    def burst(controller, _):
        for k in range(100):
            controller.set_reference(line(HOME + k, (1, 0, 0)))
            controller.set_reference(Setpoint(velocity=(0, k / 10, 0)))
        controller.set_reference(Trajectory.hover(HOME + 1))

    position = Rig().fly(once(0.2, burst), 3.0).true_position
    np.testing.assert_allclose(position[-1], HOME + 1, atol=0.02)


def test_a_trajectory_is_kept_only_while_it_may_be_flown():
    controller, kept = Controller(HUMMINGBIRD, HOME), []
    for k in range(5):
        path = Trajectory.hover(HOME + k)
        kept.append(weakref.ref(path.coefficients))
        controller.set_reference(path)
        controller.step(k / 100, State.at_rest(HOME))
    gc.collect(0)
    assert [each() is not None for each in kept] == [False, False, False, True, True]


def record_trend(program):
    trend, elapsed = Trend(program), program.array("elapsed")

    @program.procedure
    def main():
        trend.add(elapsed[()])


def plain_trend(times, values):
    """A cubic by QR, with each power's part shrunk by its significance."""
    shapes, triangle = np.linalg.qr(np.vander(times - times[-1], 4, increasing=True))
    amounts = shapes.T @ values
    noise = np.sum((values - shapes @ amounts) ** 2) / (len(times) - 4)
    amounts[1:] *= (1 - 1.5**2 * noise / np.sum(amounts[1:] ** 2, axis=1)).clip(0)[:, None]
    return np.linalg.solve(triangle, amounts).T


@pytest.mark.parametrize(("single", "tolerance"), [(False, 1e-9), (True, 2e-3)])
def test_the_trend_is_that_of_least_squares(single, tolerance):
    routine = jit.Routine(jit.compiled(record_trend, target=jit.Target(single=single)))
    random = np.random.default_rng(3)
    times = np.cumsum(random.uniform(0.01, 0.03, 80))
    values = 50 + np.sin(times[:, None] * (1, 2, 3, 2)) + random.normal(0, 0.003, (80, 4))
    values = values.astype(routine.target.real).astype(float)
    for elapsed, value in zip(np.diff(times, prepend=0), values, strict=True):
        routine["elapsed"][:], routine["trend_terms"][:, 0] = elapsed, value
        routine()
    recent = times > times[-1] - 0.6
    expected = [plain_trend(times[recent], part) for part in np.hsplit(values[recent], [3])]
    np.testing.assert_allclose(routine["trend_terms"], np.vstack(expected), atol=tolerance)
