import math

import casadi as ca
import numpy as np
import pytest

from benchmarks import trials
from benchmarks.cases import HUMMINGBIRD
from gustline import Controller, InputError, Trajectory
from gustline.export import export_c


class Fixed:
    parameters = np.zeros(3)

    def __init__(self, expression):
        self._expression = expression

    def residual(self, state, thrust_fractions, parameters):
        return self._expression(state.velocity, parameters)

    def update(self, observation):
        pass


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (lambda v, p: p * math.tanh(v[0]), "not finite in hover"),
        (lambda v, p: -p * ca.norm_2(v) * v, "Smooth each norm"),
    ],
)
def test_a_residual_that_fails_in_hover_is_refused(expression, message):
    with pytest.raises(InputError, match=message):
        Controller(HUMMINGBIRD, (0, 0, 1), Fixed(expression))


def test_a_residual_that_fails_in_flight_does_not_bring_the_vehicle_down():
    learner = Fixed(lambda v, p: [p[0] * ca.sqrt(1 - v[1]), p[1], p[2]])
    flight, _ = trials.fly(Trajectory.circle(radius=3, speed=3, duration=8), learner=learner)
    assert flight.true_velocity[:, 1].max() > 2
    assert flight.max_error < 0.1


def test_it_cannot_be_exported(tmp_path):
    learner = Fixed(lambda v, p: [p[0] * ca.sqrt(1 - v[1]), p[1], p[2]])
    with pytest.raises(InputError, match="cannot export a learner of your own"):
        export_c(Controller(HUMMINGBIRD, (0, 0, 1), learner), tmp_path)
